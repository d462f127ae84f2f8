#include "store/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

#include "base/os/file.h"
#include "journal/replace.h"

#define MANIFEST "hatchway-backup.json"
#define DIGEST "hatchway-backup.sha256"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define LONGEST_NAME 2048
#define LARGEST_MANIFEST 4096
#define BLOCK_BYTES 65536

typedef struct archive archive;
typedef struct archive_entry member;
HW_DEFINE_CLEANUP(archive, archive_free)
HW_DEFINE_CLEANUP(member, archive_entry_free)

static void hash_header(hw_hasher *hasher, const char *name, mode_t mode, int64_t size)
{
    char text[48];
    int length = snprintf(text, sizeof text, "%o %" PRId64 "\n", mode & 0777, size);
    hw_hasher_add(hasher, name, strlen(name) + 1);
    hw_hasher_add(hasher, text, (size_t)length);
}

/* Relative, with no step upwards, and of nothing but what a state folder holds. */
static bool is_member_name(const char *name)
{
    char top[LONGEST_NAME];
    if (strlen(name) >= sizeof top)
        return false;
    /* A suspended run's inputs, and the files of its calls, have their users' names. */
    bool has_any_names = strncmp(name, "runs/", strlen("runs/")) == 0;
    for (const char *part = name;; part++) {
        size_t size = has_any_names ? strcspn(part, "/") : strspn(part, NAME_LETTERS);
        if (size == 0 || (*part == '.' && (!has_any_names || strncmp(part, "..", size) == 0)))
            return false;
        part += size;
        if (*part == '/')
            continue;
        (void)snprintf(top, sizeof top, "%.*s", (int)strcspn(name, "/"), name);
        return !*part && hw_folder_replaces(top);
    }
}

/* ---- Writing ---- */

struct hw_backup_writer {
    char *path;
    char *staged; /* its name meanwhile, where a file cannot be made without one */
    int folder_fd, fd;
    archive *tar;
    hw_hasher *hasher;
    char block[BLOCK_BYTES];
};

void hw_backup_writer_free(hw_backup_writer *writer)
{
    if (!writer)
        return;
    if (writer->tar)
        (void)archive_write_free(writer->tar);
    if (writer->staged)
        (void)unlink(writer->staged);
    hw_fd_close(&writer->fd);
    hw_fd_close(&writer->folder_fd);
    hw_hasher_free(writer->hasher);
    free(writer->staged);
    free(writer->path);
    free(writer);
}

static int fail_write(const hw_backup_writer *writer, hw_error *err)
{
    int cause = archive_errno(writer->tar);
    return hw_fail(err, cause == ENOSPC ? -ENOSPC : -EIO, "cannot write %s: %s", writer->path,
                   cause > 0 ? strerrordesc_np(cause) : archive_error_string(writer->tar) ?: "libarchive failed");
}

static int refuse_path(const char *path, hw_error *err)
{
    return hw_fail(err, -EEXIST, "%s already exists; a backup needs a new file", path);
}

static int create_unnamed(hw_backup_writer *writer, hw_error *err)
{
    HW_AUTO_FREE char *copy = strdup(writer->path);
    if (!copy)
        return hw_fail_memory(err);
    const char *folder = dirname(copy);
    writer->folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (writer->folder_fd >= 0)
        writer->fd = openat(writer->folder_fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (writer->fd < 0 && errno == EOPNOTSUPP &&
        (writer->staged = hw_path_join(folder, ".hatchway-backup.XXXXXX")))
        writer->fd = mkostemp(writer->staged, O_CLOEXEC);
    return writer->fd < 0 ? hw_fail_errno(err, "cannot create %s", writer->path) : 0;
}

int hw_backup_writer_new(const char *path, hw_backup_writer **out, hw_error *err)
{
    if (lstat(path, &(struct stat){ 0 }) == 0)
        return refuse_path(path, err);
    HW_AUTO(hw_backup_writer) *writer = calloc(1, sizeof *writer);
    if (!writer)
        return hw_fail_memory(err);
    writer->folder_fd = writer->fd = -1;
    writer->path = strdup(path);
    archive *tar = writer->tar = archive_write_new();
    int rc = writer->path && tar ? hw_hasher_new(&writer->hasher, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = create_unnamed(writer, err);
    if (rc < 0)
        return rc;
    if (archive_write_set_format_gnutar(tar) || archive_write_add_filter_gzip(tar) ||
        archive_write_set_filter_option(tar, NULL, "compression-level", "1") ||
        archive_write_set_bytes_in_last_block(tar, 1) || archive_write_open_fd(tar, writer->fd))
        return fail_write(writer, err);
    *out = HW_TAKE(writer);
    return 0;
}

static int add_header(hw_backup_writer *writer, const char *name, mode_t mode, int64_t size,
                      hw_error *err)
{
    HW_AUTO(member) *header = archive_entry_new();
    if (!header)
        return hw_fail_memory(err);
    archive_entry_set_pathname(header, name);
    archive_entry_set_mode(header, S_IFREG | mode);
    archive_entry_set_mtime(header, time(NULL), 0);
    archive_entry_set_size(header, size);
    if (writer->hasher)
        hash_header(writer->hasher, name, mode, size);
    return archive_write_header(writer->tar, header) ? fail_write(writer, err) : 0;
}

static int add_data(hw_backup_writer *writer, const char *data, size_t size, hw_error *err)
{
    if (writer->hasher)
        hw_hasher_add(writer->hasher, data, size);
    return archive_write_data(writer->tar, data, size) == (la_ssize_t)size
               ? 0
               : fail_write(writer, err);
}

int hw_backup_add_bytes(hw_backup_writer *writer, const char *name, const hw_buf *bytes,
                        hw_error *err)
{
    int rc = bytes->failed ? hw_fail_memory(err)
                           : add_header(writer, name, 0600, (int64_t)bytes->size, err);
    return rc < 0 ? rc : add_data(writer, hw_buf_text(bytes), bytes->size, err);
}

int hw_backup_add_manifest(hw_backup_writer *writer, const hw_json *manifest, hw_error *err)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_json_write(&text, manifest);
    return hw_backup_add_bytes(writer, MANIFEST, &text, err);
}

int hw_backup_add_fd(hw_backup_writer *writer, const char *name, int fd, int64_t size,
                     hw_error *err)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return hw_fail_errno(err, "cannot read %s", name);
    size = size < 0 ? status.st_size : size;
    int rc = add_header(writer, name, 0600 | (status.st_mode & S_IXUSR), size, err);
    for (int64_t done = 0; rc == 0 && done < size;) {
        size_t wanted = (size_t)MIN(size - done, BLOCK_BYTES);
        ssize_t got = TEMP_FAILURE_RETRY(pread(fd, writer->block, wanted, done));
        if (got < 0)
            return hw_fail_errno(err, "cannot read %s", name);
        /* Only the file of a run that is under way shrinks, and a restore ends such a run. */
        if (got == 0) {
            memset(writer->block, 0, wanted);
            got = (ssize_t)wanted;
        }
        rc = add_data(writer, writer->block, (size_t)got, err);
        done += got;
    }
    return rc;
}

int hw_backup_add_tree(hw_backup_writer *writer, int parent_fd, const char *name, hw_error *err)
{
    if (!is_member_name(name))
        return 0;
    HW_AUTO_FD int fd = openat(parent_fd, name, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return errno == ENOENT ? 0 : hw_fail_errno(err, "cannot read %s of the state folder", name);
    if (!S_ISDIR(status.st_mode))
        return S_ISREG(status.st_mode) ? hw_backup_add_fd(writer, name, fd, -1, err) : 0;
    HW_AUTO(DIR) *folder = hw_tree_open(fd, ".");
    if (!folder)
        return errno == ENOENT ? 0 : hw_fail_errno(err, "cannot list %s of the state folder", name);
    for (const char *child; (child = hw_tree_next(folder));) {
        HW_AUTO_FREE char *path = hw_path_join(name, child);
        int rc = path ? hw_backup_add_tree(writer, parent_fd, path, err) : hw_fail_memory(err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

/* 0, or -1 with errno. Neither way replaces a file. */
static int give_name(hw_backup_writer *writer)
{
    char own[32];
    (void)snprintf(own, sizeof own, "/proc/self/fd/%d", writer->fd);
    if (writer->staged &&
        renameat2(AT_FDCWD, writer->staged, AT_FDCWD, writer->path, RENAME_NOREPLACE) == 0)
        return 0;
    return linkat(AT_FDCWD, writer->staged ?: own, AT_FDCWD, writer->path, AT_SYMLINK_FOLLOW);
}

int hw_backup_writer_finish(hw_backup_writer *writer, int64_t *bytes, hw_error *err)
{
    HW_AUTO(hw_hasher) *hasher = HW_TAKE(writer->hasher);
    hw_digest digest;
    int rc = hw_hasher_finish(hasher, &digest, err);
    if (rc == 0)
        rc = hw_backup_add_bytes(writer, DIGEST,
                                 &(hw_buf){ .data = digest.hex, .size = strlen(digest.hex) }, err);
    if (rc == 0 && archive_write_close(writer->tar))
        rc = fail_write(writer, err);
    if (rc < 0)
        return rc;
    if (fsync(writer->fd) < 0 || give_name(writer) < 0 || fsync(writer->folder_fd) < 0)
        return errno == EEXIST ? refuse_path(writer->path, err)
                               : hw_fail_errno(err, "cannot write %s", writer->path);
    *bytes = lseek(writer->fd, 0, SEEK_END);
    return 0;
}

/* ---- Reading ---- */

typedef struct unpacking {
    const char *path, *folder;
    archive *tar;
    hw_hasher *hasher;
    char *block;
} unpacking;

static int refuse_damaged(const unpacking *u, const char *why, hw_error *err)
{
    return hw_fail(err, -EINVAL, "%s is damaged: %s", u->path, why ?: "it is cut short");
}

/* Whether it is that member, and fits in the block, where it then is as a string. */
static bool read_small(const unpacking *u, member *header, const char *name)
{
    int64_t size = archive_entry_size(header);
    if (strcmp(archive_entry_pathname(header) ?: "", name) != 0 || size < 0 ||
        size > LARGEST_MANIFEST || archive_read_data(u->tar, u->block, (size_t)size) != size)
        return false;
    u->block[size] = '\0';
    return true;
}

static int read_manifest(const unpacking *u, int fd, hw_json **manifest, hw_error *err)
{
    member *header = NULL;
    if (archive_read_support_format_tar(u->tar) || archive_read_support_filter_gzip(u->tar) ||
        archive_read_open_fd(u->tar, fd, BLOCK_BYTES) ||
        archive_read_next_header(u->tar, &header) || !read_small(u, header, MANIFEST) ||
        hw_json_parse_text(u->block, manifest, NULL) < 0)
        return hw_fail(err, -EINVAL,
                       "%s is not a backup that `hatchway backup` made, or is damaged", u->path);
    hash_header(u->hasher, MANIFEST, archive_entry_perm(header), archive_entry_size(header));
    hw_hasher_add(u->hasher, u->block, strlen(u->block));
    return 0;
}

/* Zeros become holes again, as pruning left them among the programs' texts. */
static int copy_data(const unpacking *u, int fd, const char *path, hw_error *err)
{
    for (off_t size = 0;;) {
        la_ssize_t got = archive_read_data(u->tar, u->block, BLOCK_BYTES);
        if (got < 0)
            return refuse_damaged(u, archive_error_string(u->tar), err);
        if (got == 0)
            return ftruncate(fd, size) < 0 ? hw_fail_errno(err, "cannot write %s", path) : 0;
        hw_hasher_add(u->hasher, u->block, (size_t)got);
        size += got;
        bool is_zeros = got == BLOCK_BYTES && !*u->block &&
                        memcmp(u->block, u->block + 1, BLOCK_BYTES - 1) == 0;
        if (is_zeros ? lseek(fd, size, SEEK_SET) < 0
                     : hw_fd_write_all(fd, u->block, (size_t)got) < 0)
            return hw_fail_errno(err, "cannot write %s", path);
    }
}

/* It makes no links, so no later name can lead out of the folder. */
static int unpack_member(const unpacking *u, member *header, hw_error *err)
{
    const char *name = archive_entry_pathname(header) ?: "";
    if (!is_member_name(name) || archive_entry_filetype(header) != AE_IFREG ||
        archive_entry_hardlink(header))
        return refuse_damaged(u, "it has a member that no backup has", err);
    HW_AUTO_FREE char *path = hw_path_join(u->folder, name);
    HW_AUTO_FREE char *parent = path ? strdup(path) : NULL;
    int rc = parent ? hw_dir_create(dirname(parent), err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    mode_t mode = archive_entry_perm(header);
    HW_AUTO_FD int fd =
        open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600 | (mode & S_IXUSR));
    if (fd < 0)
        return errno == EEXIST ? refuse_damaged(u, "it has a member twice", err)
                               : hw_fail_errno(err, "cannot create %s", path);
    hash_header(u->hasher, name, mode, archive_entry_size(header));
    return copy_data(u, fd, path, err);
}

static int unpack_rest(const unpacking *u, hw_error *err)
{
    member *header = NULL;
    for (;;) {
        if (archive_read_next_header(u->tar, &header))
            return refuse_damaged(u, archive_error_string(u->tar), err);
        if (read_small(u, header, DIGEST))
            break;
        int rc = unpack_member(u, header, err);
        if (rc < 0)
            return rc;
    }
    hw_digest digest;
    int rc = hw_hasher_finish(u->hasher, &digest, err);
    if (rc == 0 && (strcmp(digest.hex, u->block) != 0 ||
                    archive_read_next_header(u->tar, &header) != ARCHIVE_EOF))
        return refuse_damaged(u, "its contents do not have the digest that it ends in", err);
    return rc;
}

int hw_backup_unpack(const char *path, const char *folder, hw_json **manifest, hw_error *err)
{
    HW_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return hw_fail(err, -EINVAL, "cannot read %s: %s", path, strerrordesc_np(errno));
    HW_AUTO(archive) *tar = archive_read_new();
    HW_AUTO(hw_hasher) *hasher = NULL;
    HW_AUTO(hw_json) *found = NULL;
    HW_AUTO_FREE char *block = malloc(BLOCK_BYTES);
    int rc = tar && block ? hw_hasher_new(&hasher, err) : hw_fail_memory(err);
    const unpacking u = { path, folder, tar, hasher, block };
    if (rc == 0)
        rc = read_manifest(&u, fd, &found, err);
    if (rc == 0)
        rc = unpack_rest(&u, err);
    if (rc == 0)
        *manifest = HW_TAKE(found);
    return rc;
}
