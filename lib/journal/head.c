#include "journal/head.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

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
