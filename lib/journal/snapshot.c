#include "journal/snapshot.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#define STEP_BYTES 4096

#define HEAD_BYTES 384

hw_boot_id hw_boot_id_now(void)
{
    hw_boot_id boot = { "" };
    HW_AUTO_FD int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, boot.text, sizeof boot.text - 1) != sizeof boot.text - 1)
        return (hw_boot_id){ "" };
    return boot;
}

static void add_link(hw_buf *out, const hw_link *link)
{
    hw_buf_printf(out, "{\"v\":%d,\"seq\":%" PRId64 ",\"hash\":\"%s\"", HW_JOURNAL_VERSION,
                  link->seq, link->hash.hex);
}

int hw_head_format(const hw_head *head, const hw_keys *keys, hw_buf *out, hw_error *err)
{
    (void)hw_buf_reserve(out, HEAD_BYTES);
    add_link(out, &head->last);
    hw_buf_printf(out,
                  ",\"synced\":%" PRId64 ",\"owed\":%" PRId64 ",\"boot\":\"%s\",\"mac_key\":\"%s\"",
                  head->synced_seq, head->owed_bytes, head->boot.text, hw_keys_mac_id(keys));
    int rc = hw_text_add_mac(out, keys, err);
    if (rc < 0)
        return rc;
    hw_buf_printf(out, "%-*s\n", (int)(HEAD_BYTES - out->size - 1), "}");
    return out->failed ? hw_fail_memory(err) : 0;
}

int hw_head_format_signed(const hw_link *last, const hw_keys *keys, hw_buf *out, hw_error *err)
{
    add_link(out, last);
    hw_buf_printf(out, ",\"key\":\"%s\"", hw_keys_signing_id(keys));
    int rc = hw_text_add_seal(out, keys, err);
    hw_buf_add_text(out, "}\n");
    return rc == 0 && out->failed ? hw_fail_memory(err) : rc;
}

static bool copy_text(const hw_json *object, const char *key, char *out, size_t size)
{
    return (size_t)snprintf(out, size, "%s", hw_json_get_text(object, key, "")) == size - 1;
}

/* Only what the proof covers is parsed, so nothing can be slipped in after it. */
static bool parse_covered(const char *text, size_t size, hw_head *head)
{
    HW_AUTO_FREE char *closed = hw_format("%.*s}", (int)size, text);
    HW_AUTO(hw_json) *json = NULL;
    if (!closed || hw_json_parse_text(closed, &json, NULL) < 0)
        return false;
    head->last.seq = hw_json_int(hw_json_get(json, "seq"), -1);
    head->synced_seq = hw_json_int(hw_json_get(json, "synced"), head->last.seq);
    head->owed_bytes = hw_json_int(hw_json_get(json, "owed"), 0);
    (void)copy_text(json, "boot", head->boot.text, sizeof head->boot.text);
    return hw_json_int(hw_json_get(json, "v"), 0) == HW_JOURNAL_VERSION && head->last.seq >= 0 &&
           copy_text(json, "hash", head->last.hash.hex, sizeof head->last.hash.hex) &&
           copy_text(json, head->is_signed ? "key" : "mac_key", head->key.hex,
                     sizeof head->key.hex);
}

/* No proof covers what follows it, so that must be just as it is written. */
static bool is_ending(const char *text, size_t size, const char *ending, bool is_signed)
{
    if (strlen(text) != size || strncmp(ending, "\"}", 2) != 0)
        return false;
    size_t padding = strspn(ending + 2, " ");
    return strcmp(ending + 2 + padding, "\n") == 0 && (is_signed ? !padding : size == HEAD_BYTES);
}

static hw_proof parse(const char *text, size_t size, const hw_keys *keys, hw_head *head)
{
    const char *seal = strstr(text, HW_SIG_OPENING);
    const char *member = seal ? seal : strstr(text, HW_MAC_OPENING);
    head->is_signed = seal != NULL;
    if (!member || !parse_covered(text, (size_t)(member - text), head))
        return HW_PROOF_BAD;
    size_t covered = (size_t)(member - text);
    const char *hex = member + strlen(seal ? HW_SIG_OPENING : HW_MAC_OPENING);
    size_t digits = (seal ? sizeof(hw_signature) : sizeof(hw_digest)) - 1;
    if (strcspn(hex, "\"") != digits || !is_ending(text, size, hex + digits, head->is_signed))
        return HW_PROOF_BAD;
    return seal ? hw_keys_check_signature(keys, head->key.hex, text, covered, hex)
                : hw_keys_check_mac(keys, head->key.hex, text, covered, hex);
}

int hw_head_read(const hw_journal_dir *folder, const hw_keys *keys, hw_head *out, hw_error *err)
{
    HW_AUTO_FD int fd = -1;
    int rc = hw_journal_dir_open_file(folder, HW_HEAD_FILE, O_RDONLY, &fd, err);
    if (rc < 0 && rc != -ENOENT)
        return rc;
    char text[HEAD_BYTES + 2] = "";
    ssize_t size = rc == 0 ? read(fd, text, HEAD_BYTES + 1) : 0;
    if (size < 0)
        return hw_fail_errno(err, "cannot read %s/" HW_HEAD_FILE, folder->path);
    *out = (hw_head){ .present = rc == 0, .last = hw_link_origin() };
    if (out->present)
        out->proof = parse(text, (size_t)size, keys, out);
    return 0;
}

bool hw_head_excuses(const hw_head *head, int64_t seq)
{
    /* Within one boot, the page cache keeps every write, whatever became of its process. */
    hw_boot_id boot = hw_boot_id_now();
    return head->proof == HW_PROOF_GOOD && seq >= head->synced_seq && *head->boot.text &&
           *boot.text && strcmp(boot.text, head->boot.text) != 0;
}

hw_file_name hw_rotated_name(int64_t last_seq)
{
    hw_file_name name;
    snprintf(name.text, sizeof name.text, "journal.%012" PRId64 ".jsonl", last_seq);
    return name;
}

static int read_at(int fd, char *out, int64_t size, int64_t offset, hw_error *err)
{
    ssize_t got = TEMP_FAILURE_RETRY(pread(fd, out, (size_t)size, offset));
    if (got < 0)
        return hw_fail_errno(err, "cannot read the journal");
    return got == size ? 0 : hw_fail(err, -EIO, "the journal shrank while it was being read");
}

static int read_range(int fd, int64_t start, int64_t end, hw_buf *out, hw_error *err)
{
    char *room = hw_buf_reserve(out, (size_t)(end - start));
    int rc = room ? read_at(fd, room, end - start, start, err) : hw_fail_memory(err);
    if (rc == 0)
        hw_buf_resize(out, (size_t)(end - start));
    return rc;
}

/* The start of the line that reaches to `end`; `end` itself if that is too long for a record. */
static int find_line_start(int fd, int64_t end, int64_t *out, hw_error *err)
{
    int64_t start = end;
    const char *newline = NULL;
    char block[STEP_BYTES];
    while (!newline && start > 0 && end - start <= HW_MAX_LINE_BYTES) {
        int64_t size = MIN(start, STEP_BYTES);
        start -= size;
        int rc = read_at(fd, block, size, start, err);
        if (rc < 0)
            return rc;
        newline = memrchr(block, '\n', (size_t)size);
    }
    if (newline)
        start += newline + 1 - block;
    *out = end - start > HW_MAX_LINE_BYTES ? end : start;
    return 0;
}

static int open_live(hw_snapshot *snapshot, int access, hw_error *err)
{
    int rc =
        hw_journal_dir_open_file(snapshot->folder, HW_LIVE_FILE, access, &snapshot->live_fd, err);
    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    struct stat status;
    if (fstat(snapshot->live_fd, &status) < 0)
        return hw_fail_errno(err, "cannot read the journal");
    snapshot->live_inode = status.st_ino;
    rc = find_line_start(snapshot->live_fd, status.st_size, &snapshot->whole_bytes, err);
    snapshot->torn_bytes = status.st_size - snapshot->whole_bytes;
    return rc;
}

int hw_snapshot_take(hw_snapshot *snapshot, const hw_journal_dir *folder, const hw_keys *keys,
                     int access, hw_error *err)
{
    hw_snapshot_clear(snapshot);
    snapshot->folder = folder;
    int rc = hw_head_read(folder, keys, &snapshot->head, err);
    if (rc == 0)
        rc = open_live(snapshot, access, err);
    return rc == 0 && snapshot->whole_bytes == 0 ? hw_snapshot_list_rotated(snapshot, err) : rc;
}

static int add_if_rotated(void *context, const char *name, hw_error *err)
{
    hw_snapshot *snapshot = context;
    char digits[19];
    if (sscanf(name, "journal.%18[0-9]", digits) != 1)
        return 0;
    int64_t last_seq = strtoll(digits, NULL, 10);
    if (strcmp(name, hw_rotated_name(last_seq).text) != 0)
        return 0;
    int64_t *rotated =
        reallocarray(snapshot->rotated, snapshot->rotated_count + 1, sizeof *rotated);
    if (!rotated)
        return hw_fail_memory(err);
    rotated[snapshot->rotated_count++] = last_seq;
    snapshot->rotated = rotated;
    return 0;
}

static int compare_seq(const void *a, const void *b)
{
    const int64_t *left = a;
    const int64_t *right = b;
    return (*left > *right) - (*left < *right);
}

int hw_snapshot_list_rotated(hw_snapshot *snapshot, hw_error *err)
{
    snapshot->rotated_count = 0;
    int rc = hw_journal_dir_each(snapshot->folder, add_if_rotated, snapshot, err);
    if (snapshot->rotated)
        qsort(snapshot->rotated, snapshot->rotated_count, sizeof *snapshot->rotated, compare_seq);
    return rc;
}

void hw_snapshot_clear(hw_snapshot *snapshot)
{
    hw_fd_close(&snapshot->live_fd);
    free(snapshot->rotated);
    *snapshot = HW_SNAPSHOT_INIT;
}

int hw_snapshot_read_torn(const hw_snapshot *snapshot, hw_buf *out, hw_error *err)
{
    return read_range(snapshot->live_fd, snapshot->whole_bytes,
                      snapshot->whole_bytes + snapshot->torn_bytes, out, err);
}

/* ---- The end of the chain ---- */

static int read_line_before(int fd, int64_t end, hw_buf *line, hw_error *err)
{
    int64_t newline = MAX(end - 1, 0);
    int64_t start = 0;
    int rc = find_line_start(fd, newline, &start, err);
    return rc < 0 ? rc : read_range(fd, start, newline, line, err);
}

int hw_snapshot_read_last(const hw_snapshot *snapshot, hw_buf *line, hw_error *err)
{
    if (snapshot->whole_bytes > 0)
        return read_line_before(snapshot->live_fd, snapshot->whole_bytes, line, err);
    hw_file_name name = hw_rotated_name(snapshot->rotated[snapshot->rotated_count - 1]);
    HW_AUTO_FD int fd = -1;
    int rc = hw_journal_dir_open_file(snapshot->folder, name.text, O_RDONLY, &fd, err);
    return rc < 0 ? rc : read_line_before(fd, lseek(fd, 0, SEEK_END), line, err);
}

static int refuse(const hw_snapshot *snapshot, const char *why, hw_error *err)
{
    return hw_fail(
        err, -EBADMSG,
        "the journal in %s cannot be trusted: %s. `hatchway audit verify` names the "
        "fault; restore the journal from a copy, or move journal*.jsonl and " HW_HEAD_FILE
        " elsewhere to begin a new one",
        snapshot->folder->path, why);
}

/* After a change of MAC key, a seal still vouches for the record. */
static int check_under_other_key(const hw_snapshot *snapshot, const hw_record *record,
                                 hw_error *err)
{
    HW_AUTO(hw_keys) *known = NULL;
    int rc = hw_keys_new(&known, err);
    if (rc == 0)
        rc = hw_keys_load_public(known, snapshot->folder->path, err);
    if (rc < 0 || hw_record_check_seal(record, known) == HW_PROOF_GOOD)
        return rc;
    return refuse(snapshot,
                  "its last record has no good seal, and names another MAC key (if the key was "
                  "changed, give the old one's path in HATCHWAY_PREVIOUS_MAC_KEY)",
                  err);
}

static int check_record(const hw_snapshot *snapshot, const hw_record *record, const hw_keys *keys,
                        hw_error *err)
{
    hw_proof mac = hw_record_check_mac(record, keys);
    if (mac == HW_PROOF_NO_KEY)
        return hw_keys_mac_id(keys) ? check_under_other_key(snapshot, record, err) : 0;
    if (mac == HW_PROOF_BAD)
        return refuse(snapshot, "its last record was forged or edited", err);
    /* The MAC does not cover the seal. The head's hash does, unless a crash left it behind. */
    if (record->link.seq > snapshot->head.last.seq &&
        hw_record_check_seal(record, keys) == HW_PROOF_BAD)
        return refuse(snapshot, "the seal of its last record was edited", err);
    return 0;
}

/* What is wrong, or NULL. */
static const char *judge_head(const hw_head *head, const hw_record *last)
{
    if (!head->present)
        return last->link.seq > 0 ? "its stored head is missing" : NULL;
    /* A head under a key that we lack is believable only beside a record under the same key. */
    bool strange = head->proof == HW_PROOF_NO_KEY && !head->is_signed && last->link.seq > 0 &&
                   strcmp(head->key.hex, last->mac_key.hex) != 0;
    if (head->proof == HW_PROOF_BAD || strange)
        return "its stored head was forged or edited";
    if (last->link.seq < head->last.seq && !hw_head_excuses(head, last->link.seq))
        return "it ends before its stored head, so its tail was cut";
    if (last->link.seq == head->last.seq && !hw_link_equal(&last->link, &head->last))
        return "its last record is not the one that its stored head names";
    return NULL;
}

int hw_snapshot_find_end(const hw_snapshot *snapshot, const hw_keys *keys, hw_link *out,
                         hw_error *err)
{
    HW_AUTO_BUF hw_buf line = { 0 };
    hw_record last = { .link = hw_link_origin() };
    if (snapshot->whole_bytes > 0 || snapshot->rotated_count > 0) {
        int rc = hw_snapshot_read_last(snapshot, &line, err);
        if (rc == 0)
            rc = hw_record_parse(hw_buf_text(&line), line.size, &last, err);
        if (rc == -EBADMSG)
            return refuse(snapshot, "its last line is not a record of this version", err);
        if (rc == 0)
            rc = check_record(snapshot, &last, keys, err);
        if (rc < 0)
            return rc;
    }
    const char *fault = judge_head(&snapshot->head, &last);
    if (fault)
        return refuse(snapshot, fault, err);
    *out = last.link;
    return 0;
}
