#include "backends/common/live_folder.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/digest.h"
#include "base/fork.h"
#include "base/os/file.h"
#include "base/os/spares.h"

const char *hw_live_folder_parent(void)
{
    const char *path = getenv("HATCHWAY_RUNTIME_DIR");
    return path && *path ? path : "/dev/shm";
}

int hw_live_folder_fail_full(hw_error *err)
{
    return hw_fail(
        err, -ENOSPC,
        "the host's %s is full; free some of it, or set HATCHWAY_RUNTIME_DIR to another tmpfs",
        hw_live_folder_parent());
}

int hw_live_folder_create(hw_live_folder *folder, const char *name, hw_error *err)
{
    /* So that a process which is running out of descriptors can still remove it. */
    HW_AUTO_SPARES hw_spares spares = { 0 };
    int rc = hw_spares_fill(&spares, err);
    if (rc < 0)
        return rc;
    HW_AUTO_FREE char *parent = realpath(hw_live_folder_parent(), NULL);
    struct statfs filesystem;
    if (!parent || statfs(parent, &filesystem) < 0)
        return hw_fail_errno(err, "cannot keep workspaces in %s (set HATCHWAY_RUNTIME_DIR)",
                             hw_live_folder_parent());
    if (filesystem.f_type != TMPFS_MAGIC)
        return hw_fail(err, -ENOTSUP, "%s is not a tmpfs; set HATCHWAY_RUNTIME_DIR to one", parent);
    folder->path = hw_path_join(parent, name);
    if (!folder->path)
        return hw_fail_memory(err);

    /* Until it is locked, a sweep may take the folder for abandoned. */
    for (struct stat status = { 0 }; status.st_nlink == 0;) {
        hw_fd_close_private(&folder->fd);
        if (mkdir(folder->path, 0700) < 0)
            return hw_fail_errno(err, "cannot create %s", folder->path);
        folder->fd =
            hw_fd_open_private(AT_FDCWD, folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
        if (folder->fd < 0 && errno == ENOENT)
            continue;
        if (folder->fd < 0) {
            rc = hw_fail_errno(err, "cannot open %s", folder->path);
            (void)rmdir(folder->path);
            return rc;
        }
        if (TEMP_FAILURE_RETRY(flock(folder->fd, LOCK_EX)) < 0 || fstat(folder->fd, &status) < 0)
            return hw_fail_errno(err, "cannot lock %s", folder->path);
    }
    return 0;
}

static int remove_locked(const hw_live_folder *folder, hw_live_folder_undo_fn *undo, hw_error *err)
{
    int rc = undo ? undo(folder, err) : 0;
    if (rc < 0)
        return rc;
    errno = -hw_tree_empty(folder->fd);
    if (errno || rmdir(folder->path) < 0)
        return hw_fail_errno(err, "cannot remove %s", folder->path);
    return 0;
}

int hw_live_folder_remove(hw_live_folder *folder, hw_live_folder_undo_fn *undo, hw_error *err)
{
    int rc = folder->fd >= 0 ? remove_locked(folder, undo, err) : 0;
    for (int tries = 0; hw_spares_should_retry(rc, &tries);)
        rc = remove_locked(folder, undo, err);
    hw_fd_close_private(&folder->fd);
    free(HW_TAKE(folder->path));
    return rc;
}

static bool is_named(const char *name, const char *prefix)
{
    size_t size = strlen(prefix);
    size_t digits = sizeof(hw_id) - 1;
    return strncmp(name, prefix, size) == 0 && strlen(name) == size + digits &&
           strspn(name + size, "0123456789abcdef") == digits;
}

int hw_live_folder_sweep(const char *prefix, hw_live_folder_undo_fn *undo, int64_t *removed,
                         hw_error *err)
{
    HW_AUTO(DIR) *parent = opendir(hw_live_folder_parent());
    if (!parent)
        return errno == ENOENT ? 0 : hw_fail_errno(err, "cannot read %s", hw_live_folder_parent());
    int rc = 0;
    for (const char *name = hw_tree_next(parent); name; name = hw_tree_next(parent)) {
        if (!is_named(name, prefix))
            continue;
        HW_AUTO_PRIVATE_FD int fd =
            hw_fd_open_private(dirfd(parent), name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
        struct stat status;
        if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != geteuid() ||
            flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0 || status.st_nlink == 0)
            continue;
        HW_AUTO_FREE char *path = hw_path_join(hw_live_folder_parent(), name);
        int failure =
            path ? remove_locked(&(hw_live_folder){ path, fd }, undo, err) : hw_fail_memory(err);
        if (failure < 0)
            rc = failure;
        else
            (*removed)++;
    }
    return rc;
}
