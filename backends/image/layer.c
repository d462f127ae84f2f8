/*
 * libarchive reads the tar, but does not write it out: it works from the process's folder, and
 * cannot follow an image's own links as if they were under its root.
 */
#include "backends/image/rootfs.h"

#include <archive.h>
#include <archive_entry.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/c_locale.h"
#include "base/os/file.h"

#define BLOCK_SIZE 65536
#define WHITEOUT ".wh."
#define OPAQUE WHITEOUT WHITEOUT ".opq"
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY)
#define MAX_DEPTH 256
/* The kernel gives up on a path with ".." in it whenever anything on the machine is renamed. */
#define RESOLVE_TRIES 100

typedef struct archive tar_reader;
typedef struct archive_entry tar_header;
HW_DEFINE_CLEANUP(tar_reader, archive_read_free)

typedef struct layer {
    tar_reader *bytes; /* undoes the compression */
    tar_reader *tar;
    hw_hasher *hasher;
    int root_fd;
    hw_json *written; /* the set of its paths so far, and their parents, which no whiteout hides */
    char block[BLOCK_SIZE];
} layer;

int hw_open_in_root(int root_fd, const char *path, int flags)
{
    struct open_how how = {
        .flags = (uint64_t)(flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY),
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };
    for (int tries = 1;; tries++) {
        int fd = (int)syscall(SYS_openat2, root_fd, *path ? path : ".", &how, sizeof how);
        if (fd >= 0 || errno != EAGAIN || tries == RESOLVE_TRIES)
            return fd;
    }
}

static la_ssize_t read_block(tar_reader *tar, void *context, const void **data)
{
    layer *l = context;
    la_ssize_t size = archive_read_data(l->bytes, l->block, sizeof l->block);
    if (size < 0)
        archive_copy_error(tar, l->bytes);
    else
        hw_hasher_add(l->hasher, l->block, (size_t)size);
    *data = l->block;
    return size;
}

static int fail_tar(tar_reader *tar, hw_error *err)
{
    const char *cause = archive_error_string(tar);
    return hw_fail(err, archive_errno(tar) == ENOSPC ? -ENOSPC : -EIO, "%s",
                   archive_errno(tar) == ENOSPC ? "the disk is full" : cause ?: "it is damaged");
}

/* As "/a/b", or "" for the root. NULL, with errno, if it has "..", or is too deep. */
static char *normalize(const char *name)
{
    HW_AUTO_BUF hw_buf path = { 0 };
    for (size_t size, depth = 0; name && *name; name += size + (name[size] == '/')) {
        size = strcspn(name, "/");
        if (size == 0 || (size == 1 && *name == '.'))
            continue;
        if ((size == 2 && strncmp(name, "..", 2) == 0) || ++depth > MAX_DEPTH) {
            errno = EINVAL;
            return NULL;
        }
        hw_buf_printf(&path, "/%.*s", (int)size, name);
    }
    return path.failed ? NULL : strdup(hw_buf_text(&path));
}

/* Opens the folder that is to hold `path`, and makes those that the archive has left out. */
static int open_parent(int root_fd, const char *path)
{
    HW_AUTO_FREE char *parent = strndup(path, (size_t)(strrchr(path, '/') - path));
    int fd = parent ? hw_open_in_root(root_fd, parent, FOLDER_FLAGS) : -1;
    if (fd >= 0 || errno != ENOENT || !parent || !*parent)
        return fd;
    HW_AUTO_FD int above_fd = open_parent(root_fd, parent);
    const char *name = strrchr(parent, '/') + 1;
    if (above_fd < 0 || mkdirat(above_fd, name, 0755) < 0 || fchmodat(above_fd, name, 0755, 0) < 0)
        return -1;
    return hw_open_in_root(root_fd, parent, FOLDER_FLAGS);
}

static void note_written(layer *l, char *path)
{
    for (char *end = path + strlen(path); end > path; end = strrchr(path, '/')) {
        *end = '\0';
        if (hw_json_get(l->written, path))
            break;
        hw_json_add(l->written, path, hw_json_new_null());
    }
}

static int hide_contents(const layer *l, int parent_fd, const char *name, const char *path);

/* Removes what the lower layers put at `name` in the folder `parent`. 0 or a negative errno. */
static int hide(const layer *l, int parent_fd, const char *parent, const char *name)
{
    HW_AUTO_FREE char *path = hw_format("%s/%s", parent, name);
    if (!path)
        return -ENOMEM;
    return hw_json_get(l->written, path) ? hide_contents(l, parent_fd, name, path)
                                         : hw_tree_remove(parent_fd, name);
}

static int hide_contents(const layer *l, int parent_fd, const char *name, const char *path)
{
    HW_AUTO(DIR) *folder = hw_tree_open(parent_fd, name);
    if (!folder)
        return errno == ENOTDIR || errno == ELOOP ? 0 : -errno;
    int rc = 0;
    for (const char *child; rc == 0 && (child = hw_tree_next(folder));)
        rc = hide(l, dirfd(folder), path, child);
    return rc;
}

static int apply_whiteout(const layer *l, int parent_fd, const char *path, const char *name)
{
    HW_AUTO_FREE char *parent = strndup(path, (size_t)(name - 1 - path));
    const char *hidden = name + strlen(WHITEOUT);
    if (!parent)
        return -ENOMEM;
    if (strcmp(name, OPAQUE) == 0)
        return hide_contents(l, parent_fd, ".", parent);
    if (!*hidden || strcmp(hidden, ".") == 0 || strcmp(hidden, "..") == 0)
        return -EPERM;
    return hide(l, parent_fd, parent, hidden);
}

/* The owner can always read it, and empty a folder. 0 or a negative errno. */
static int set_attributes(int fd, tar_header *header, mode_t own_mode)
{
    /* Python trusts most bytecode only while its source has the same time. */
    const struct timespec times[] = { { 0, UTIME_OMIT }, { archive_entry_mtime(header), 0 } };
    /* Root in a user namespace lacks most ids, and keeps such files as its own. */
    if (geteuid() == 0 &&
        fchown(fd, (uid_t)archive_entry_uid(header), (gid_t)archive_entry_gid(header)) < 0 &&
        errno != EINVAL)
        return -errno;
    mode_t mode = (archive_entry_perm(header) & (S_ISVTX | ACCESSPERMS)) | own_mode;
    return fchmod(fd, mode) < 0 || futimens(fd, times) < 0 ? -errno : 0;
}

static int make_folder(int parent_fd, const char *name, tar_header *header)
{
    struct stat old;
    if (fstatat(parent_fd, name, &old, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISDIR(old.st_mode))
        (void)unlinkat(parent_fd, name, 0);
    if (mkdirat(parent_fd, name, 0700) < 0 && errno != EEXIST)
        return -errno;
    HW_AUTO_FD int fd = openat(parent_fd, name, FOLDER_FLAGS | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? -errno : set_attributes(fd, header, S_IRWXU);
}

static int make_hard_link(const layer *l, int parent_fd, const char *name, const char *target)
{
    HW_AUTO_FREE char *path = normalize(target);
    if (!path || !*path)
        return -EPERM;
    HW_AUTO_FD int from_fd = open_parent(l->root_fd, path);
    return from_fd < 0 || linkat(from_fd, strrchr(path, '/') + 1, parent_fd, name, 0) < 0 ? -errno
                                                                                          : 0;
}

/* -EPROTO if it is the archive that failed. */
static int make_file(const layer *l, int parent_fd, const char *name, tar_header *header)
{
    HW_AUTO_FD int fd = openat(parent_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    if (archive_read_data_into_fd(l->tar, fd) != ARCHIVE_OK)
        return -EPROTO;
    return set_attributes(fd, header, S_IRUSR);
}

static int make_entry(const layer *l, const char *path, tar_header *header)
{
    const char *name = strrchr(path, '/') + 1;
    HW_AUTO_FD int parent_fd = open_parent(l->root_fd, path);
    mode_t type = archive_entry_filetype(header);
    if (parent_fd < 0)
        return -errno;
    if (strncmp(name, WHITEOUT, strlen(WHITEOUT)) == 0)
        return apply_whiteout(l, parent_fd, path, name);
    if (S_ISDIR(type))
        return make_folder(parent_fd, name, header);
    int rc = hw_tree_remove(parent_fd, name);
    if (rc < 0)
        return rc;
    if (archive_entry_hardlink(header))
        return make_hard_link(l, parent_fd, name, archive_entry_hardlink(header));
    if (S_ISLNK(type))
        return symlinkat(archive_entry_symlink(header) ?: "", parent_fd, name) < 0 ? -errno : 0;
    return S_ISREG(type) ? make_file(l, parent_fd, name, header) : 0;
}

static int apply_entries(layer *l, hw_deadline deadline, hw_error *err)
{
    tar_header *header;
    for (int status; (status = archive_read_next_header(l->tar, &header)) != ARCHIVE_EOF;) {
        /* A warning: a name is not in the locale's encoding, and comes as the bytes that it is. */
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return fail_tar(l->tar, err);
        int rc = hw_deadline_check(deadline);
        if (rc < 0)
            return hw_fail(err, rc, rc == -ETIMEDOUT ? "time ran out" : "cancelled");
        const char *name = archive_entry_pathname(header);
        HW_AUTO_FREE char *path = normalize(name);
        if (!path)
            return errno == EINVAL
                       ? hw_fail(err, -EIO, "the name '%.200s' has .. in it, or is too deep", name)
                       : hw_fail_memory(err);
        rc = *path ? make_entry(l, path, header) : 0;
        if (rc == -EPROTO)
            return fail_tar(l->tar, err);
        errno = -rc;
        if (rc < 0)
            return hw_fail_errno(err, "cannot unpack '%.200s'", name);
        note_written(l, path);
    }
    return hw_json_is_whole(l->written) ? 0 : hw_fail_memory(err);
}

int hw_layer_apply(int fd, int root_fd, hw_deadline deadline, hw_digest *out, hw_error *err)
{
    HW_IN_C_LOCALE; /* in another, libarchive would rewrite names */
    HW_AUTO(hw_hasher) *hasher = NULL;
    int rc = hw_hasher_new(&hasher, err);
    if (rc < 0)
        return rc;
    HW_AUTO_FREE layer *l = malloc(sizeof *l);
    HW_AUTO(hw_json) *written = hw_json_new_object();
    HW_AUTO(tar_reader) *bytes = archive_read_new();
    HW_AUTO(tar_reader) *tar = archive_read_new();
    if (!l || !written || !bytes || !tar)
        return hw_fail_memory(err);
    *l = (layer){
        .bytes = bytes, .tar = tar, .hasher = hasher, .root_fd = root_fd, .written = written
    };
    (void)archive_read_support_filter_gzip(bytes);
    (void)archive_read_support_filter_xz(bytes);
    (void)archive_read_support_filter_zstd(bytes);
    (void)archive_read_support_format_raw(bytes);
    (void)archive_read_support_format_tar(tar);
    if (archive_read_open_fd(bytes, fd, BLOCK_SIZE) != ARCHIVE_OK ||
        archive_read_next_header(bytes, &(tar_header *){ NULL }) != ARCHIVE_OK)
        return fail_tar(bytes, err);
    if (archive_read_open(tar, l, NULL, read_block, NULL) != ARCHIVE_OK)
        return fail_tar(tar, err);
    rc = apply_entries(l, deadline, err);
    if (rc < 0)
        return rc;
    /* The digest covers the padding too. */
    for (la_ssize_t size; (size = read_block(tar, l, &(const void *){ NULL })) != 0;)
        if (size < 0)
            return fail_tar(tar, err);
    return hw_hasher_finish(hasher, out, err);
}
