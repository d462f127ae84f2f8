#include "backends/image/stage.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>

#include "base/os/file.h"

#define MAX_FILE_SIZE ((size_t)1 << 30)
/* 2000-01-01 for everything: the same in every build, and not too early for a zip file. */
#define MTIME 946684800

typedef struct archive tar_writer;
typedef struct archive_entry tar_header;
HW_DEFINE_CLEANUP(tar_writer, archive_write_free)
HW_DEFINE_CLEANUP(tar_header, archive_entry_free)

struct member {
    const char *path;
    mode_t mode;      /* with its type, which a hard link lacks */
    const char *data; /* a file's contents, or a link's target */
    size_t size;
};

static int fail_tar(tar_writer *tar, hw_error *err)
{
    errno = archive_errno(tar);
    if (errno > 0)
        return hw_fail_errno(err, "cannot write the image");
    const char *cause = archive_error_string(tar);
    return hw_fail(err, -EIO, "cannot write the image: %s", cause ? cause : "libarchive failed");
}

static int write_member(tar_writer *tar, const struct member *member, hw_error *err)
{
    HW_AUTO(tar_header) *header = archive_entry_new();
    if (!header)
        return hw_fail_memory(err);
    size_t size = S_ISREG(member->mode) ? member->size : 0;
    archive_entry_set_pathname(header, member->path);
    archive_entry_set_mode(header, member->mode);
    archive_entry_set_mtime(header, MTIME, 0);
    archive_entry_set_size(header, (la_int64_t)size);
    if (S_ISLNK(member->mode))
        archive_entry_set_symlink(header, member->data);
    else if (!(member->mode & S_IFMT))
        archive_entry_set_hardlink(header, member->data);

    if (archive_write_header(tar, header) != ARCHIVE_OK ||
        (size > 0 && archive_write_data(tar, member->data, size) != (la_ssize_t)size))
        return fail_tar(tar, err);
    return 0;
}

static void hash_member(hw_hasher *hasher, const struct member *member)
{
    const uint64_t numbers[] = { member->mode, member->size };
    hw_hasher_add(hasher, member->path, strlen(member->path) + 1);
    hw_hasher_add(hasher, numbers, sizeof numbers);
    hw_hasher_add(hasher, member->data, member->size);
}

static void apply_patch(hw_buf *contents, const hw_json *pair)
{
    const char *old = hw_json_text(hw_json_first(pair));
    const char *new = hw_json_text(hw_json_next(hw_json_first(pair)));
    size_t size = old && new ? strlen(old) : 0;
    if (size == 0 || strlen(new) != size)
        return;
    char *end = contents->data + contents->size;
    for (char *at = contents->data; (at = memmem(at, (size_t)(end - at), old, size)); at += size)
        memcpy(at, new, size);
}

static int read_source(const hw_json *manifest, const hw_json *entry, hw_buf *contents,
                       hw_error *err)
{
    int rc = hw_file_read(hw_json_get_text(entry, "source", ""), MAX_FILE_SIZE, contents, err);
    if (rc == 0 && hw_json_is_true(hw_json_get(entry, "patch")))
        HW_JSON_EACH (pair, hw_json_get(manifest, "patches"))
            apply_patch(contents, pair);
    return rc;
}

/* The member borrows from `entry` and from `contents`. */
static int read_member(const hw_json *manifest, const hw_json *entry, hw_buf *contents,
                       struct member *out, hw_error *err)
{
    const char *path = hw_json_get_text(entry, "path", "");
    const char *target = hw_json_get_text(entry, "target", NULL);
    const char *same_as = hw_json_get_text(entry, "same_as", NULL);
    const char *text = hw_json_get_text(entry, "text", NULL);
    mode_t mode = (mode_t)hw_json_int(hw_json_get(entry, "mode"), 0) & (S_ISVTX | ACCESSPERMS);
    if (target) {
        *out = (struct member){ path, S_IFLNK | ACCESSPERMS, target, strlen(target) };
    } else if (same_as) {
        *out = (struct member){ path, mode, same_as, strlen(same_as) };
    } else if (text) {
        *out = (struct member){ path, S_IFREG | mode, text, strlen(text) };
    } else if (hw_json_get(entry, "source")) {
        int rc = read_source(manifest, entry, contents, err);
        if (rc < 0)
            return rc;
        *out = (struct member){ path, S_IFREG | mode, hw_buf_text(contents), contents->size };
    } else {
        *out = (struct member){ path, S_IFDIR | mode, "", 0 };
    }
    return 0;
}

/* Hashes every entry, and writes it too unless `tar` is NULL. */
static int pass_entries(const hw_json *manifest, tar_writer *tar, hw_deadline deadline,
                        hw_digest *out, hw_error *err)
{
    HW_AUTO(hw_hasher) *hasher = NULL;
    int rc = hw_hasher_new(&hasher, err);
    if (rc < 0)
        return rc;
    HW_JSON_EACH (entry, hw_json_get(manifest, "entries")) {
        HW_AUTO_BUF hw_buf contents = { 0 };
        struct member member;
        rc = hw_deadline_check(deadline);
        if (rc < 0)
            return hw_fail(err, rc, "the image was not finished: %s",
                           rc == -ETIMEDOUT ? "time ran out" : "cancelled");
        rc = read_member(manifest, entry, &contents, &member, err);
        if (rc == 0 && tar)
            rc = write_member(tar, &member, err);
        if (rc < 0)
            return rc;
        hash_member(hasher, &member);
    }
    return hw_hasher_finish(hasher, out, err);
}

/* Returns the size of the record at `data`, or 0 if it is not whole. */
static size_t read_record(const char *data, size_t available, struct member *out)
{
    struct {
        uint32_t path;
        uint32_t contents;
    } sizes;
    if (available < sizeof sizes)
        return 0;
    memcpy(&sizes, data, sizeof sizes);
    const char *path = data + sizeof sizes;
    uint64_t total = sizeof sizes + (uint64_t)sizes.path + sizes.contents;
    if (total > available || !memchr(path, '\0', sizes.path))
        return 0;
    mode_t mode = sizes.contents > 0 ? S_IFREG | 0644 : S_IFDIR | 0755;
    *out = (struct member){ path, mode, path + sizes.path, sizes.contents };
    return total;
}

static int write_bytecode(tar_writer *tar, const hw_buf *records, hw_error *err)
{
    int rc = 0;
    for (size_t at = 0, size = 0; rc == 0 && at < records->size; at += size) {
        struct member member;
        size = read_record(records->data + at, records->size - at, &member);
        if (size == 0)
            return hw_fail(err, -EPROTO, "the image's bytecode was cut short");
        rc = write_member(tar, &member, err);
    }
    return rc;
}

int hw_tar_digest(const hw_json *manifest, hw_deadline deadline, hw_digest *out, hw_error *err)
{
    return pass_entries(manifest, NULL, deadline, out, err);
}

int hw_tar_write(const hw_json *manifest, const hw_buf *bytecode, int fd, hw_deadline deadline,
                 hw_digest *out, hw_error *err)
{
    HW_AUTO(tar_writer) *tar = archive_write_new();
    if (!tar)
        return hw_fail_memory(err);
    /* GNU's format takes long names as plain bytes; pax would convert them by the locale. */
    if (archive_write_set_format_gnutar(tar) != ARCHIVE_OK ||
        archive_write_open_fd(tar, fd) != ARCHIVE_OK)
        return fail_tar(tar, err);

    int rc = pass_entries(manifest, tar, deadline, out, err);
    if (rc == 0)
        rc = write_bytecode(tar, bytecode, err);
    if (rc == 0 && archive_write_close(tar) != ARCHIVE_OK)
        return fail_tar(tar, err);
    return rc;
}
