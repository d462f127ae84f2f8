#include "journal/reader.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/os/file.h"

#define SALT_BYTES 16
/* Above any program that sandbox.max_message can allow. */
#define LARGEST_ENTRY (INT64_C(2) << 30)

const char *hw_text_member(const hw_json *start)
{
    return strcmp(hw_json_get_text(start, "kind", ""), "ask") == 0 ? "task" : "program";
}

bool hw_text_place_read(const hw_json *record, hw_text_place *out)
{
    const hw_json *text = hw_json_get(record, "text");
    out->offset = hw_json_int(hw_json_get(text, "offset"), -1);
    out->bytes = hw_json_int(hw_json_get(text, "bytes"), 0);
    (void)snprintf(out->run_id, sizeof out->run_id, "%s", hw_json_get_text(text, "run_id", ""));
    return out->offset >= 0 && out->bytes > 0 && out->bytes <= LARGEST_ENTRY;
}

/* Without the salt, the digest would confirm a guess at what has been masked or erased. */
int hw_text_compose(const char *run_id, const char *text, hw_buf *entry, hw_error *err)
{
    unsigned char salt[SALT_BYTES];
    char digits[2 * SALT_BYTES + 1];
    int rc = hw_random(salt, sizeof salt, err);
    if (rc < 0)
        return rc;
    hw_hex_encode(salt, sizeof salt, digits);
    hw_buf_printf(entry, "%s %s\n", run_id, digits);
    hw_buf_add_text(entry, text);
    hw_buf_add_char(entry, '\n');
    return entry->failed ? hw_fail_memory(err) : 0;
}

char *hw_text_unwrap(hw_buf *entry)
{
    hw_buf_resize(entry, entry->size - 1);
    char *end_of_line = strchrnul(entry->data, '\n');
    return end_of_line + (*end_of_line != '\0');
}

hw_json *hw_text_describe(const hw_text_place *place, const hw_buf *entry)
{
    hw_digest digest;
    if (hw_sha256(entry->data, entry->size, &digest, NULL) < 0)
        return NULL;
    hw_json *text = hw_json_new_object();
    hw_json_put_text(text, "run_id", place->run_id);
    hw_json_put_int(text, "offset", place->offset);
    hw_json_put_int(text, "bytes", place->bytes);
    hw_json_put_text(text, "sha256", digest.hex);
    return text;
}

static int write_at(const hw_journal_dir *folder, int fd, const hw_buf *entry, hw_error *err)
{
    int rc = hw_fd_write_all(fd, entry->data, entry->size);
    errno = -rc;
    return rc < 0 ? hw_fail_errno(err, "cannot write %s/" HW_TEXTS_FILE, folder->path) : 0;
}

int hw_text_append(const hw_journal_dir *folder, const hw_buf *entry, hw_text_place *place,
                   hw_error *err)
{
    HW_AUTO_FD int fd = -1;
    int rc = hw_journal_dir_open_file(folder, HW_TEXTS_FILE, O_WRONLY | O_CREAT, &fd, err);
    if (rc < 0)
        return rc;
    off_t end = lseek(fd, 0, SEEK_END);
    if (end < 0)
        return hw_fail_errno(err, "cannot write %s/" HW_TEXTS_FILE, folder->path);
    rc = write_at(folder, fd, entry, err);
    if (rc < 0 && ftruncate(fd, end) < 0)
        return hw_wrap(err, rc, "a part of the text remains");
    place->offset = end;
    place->bytes = (int64_t)entry->size;
    return rc;
}

int hw_text_overwrite(const hw_journal_dir *folder, const hw_text_place *place, const hw_buf *entry,
                      hw_error *err)
{
    HW_AUTO_FD int fd = -1;
    int rc = hw_journal_dir_open_file(folder, HW_TEXTS_FILE, O_WRONLY | O_CREAT, &fd, err);
    if (rc == 0 && lseek(fd, place->offset, SEEK_SET) < 0)
        return hw_fail_errno(err, "cannot write %s/" HW_TEXTS_FILE, folder->path);
    return rc < 0 ? rc : write_at(folder, fd, entry, err);
}

int hw_texts_erase_before(const hw_journal_dir *folder, int64_t offset, hw_error *err)
{
    static const char zeros[4096];
    HW_AUTO_FD int fd = -1;
    int rc = offset > 0 ? hw_journal_dir_open_file(folder, HW_TEXTS_FILE, O_WRONLY, &fd, err) : 0;
    if (fd < 0)
        return rc == -ENOENT ? 0 : rc;
    if (fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, offset) < 0)
        for (int64_t left = offset; rc == 0 && left > 0; left -= (int64_t)sizeof zeros)
            rc = hw_fd_write_all(fd, zeros, (size_t)MIN(left, (int64_t)sizeof zeros));
    if (rc < 0 || fsync(fd) < 0)
        return hw_fail_errno(err, "cannot write %s/" HW_TEXTS_FILE, folder->path);
    return 0;
}

int hw_texts_sync(const hw_journal_dir *folder, hw_error *err)
{
    HW_AUTO_FD int fd = -1;
    int rc = hw_journal_dir_open_file(folder, HW_TEXTS_FILE, O_WRONLY, &fd, err);
    if (rc == 0 && fdatasync(fd) < 0)
        return hw_fail_errno(err, "cannot write %s/" HW_TEXTS_FILE, folder->path);
    return rc == -ENOENT ? 0 : rc;
}

/* Erasing leaves zeros, as does a power cut. If the file was deleted, this may be another run's. */
static bool is_entry_of(const hw_buf *entry, const hw_text_place *place)
{
    size_t size = strlen(place->run_id);
    return (int64_t)entry->size == place->bytes && strncmp(entry->data, place->run_id, size) == 0 &&
           entry->data[size] == ' ' && strlen(entry->data) == entry->size;
}

int hw_text_load(const hw_journal_dir *folder, const hw_text_place *place, hw_buf *entry,
                 hw_error *err)
{
    HW_AUTO_FD int fd = -1;
    int rc = hw_journal_dir_open_file(folder, HW_TEXTS_FILE, O_RDONLY, &fd, err);
    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    char *room = hw_buf_reserve(entry, (size_t)place->bytes);
    ssize_t got = room ? pread(fd, room, (size_t)place->bytes, place->offset) : -1;
    if (got < 0)
        return hw_fail_errno(err, "cannot read %s/" HW_TEXTS_FILE, folder->path);
    hw_buf_resize(entry, (size_t)got);
    if (!is_entry_of(entry, place))
        hw_buf_clear(entry);
    return 0;
}

hw_json *hw_text_spell_masks(const char *text)
{
    static const char masked[] = { HW_TEXT_MASKED, '\0' };
    HW_AUTO_BUF hw_buf spelt = { 0 };
    for (const char *at = text; *at; at += strspn(at, masked)) {
        size_t size = strcspn(at, masked);
        hw_buf_add(&spelt, at, size);
        at += size;
        hw_buf_add_text(&spelt, *at ? "[redacted]" : "");
    }
    return spelt.failed ? NULL : hw_json_new_text(hw_buf_text(&spelt));
}
