#include "sandbox/transport/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "backends/common/hardening.h"
#include "base/digest.h"
#include "base/fork.h"
#include "base/os/file.h"
#include "base/os/spares.h"
#include "sandbox/transport/transport.h"

/* runsc pins about a thousand unlinked files on each mount. */
#define SPARE_INODES 4096
#define BYTES_PER_INODE 4096
#define REQUESTS_IN_FLIGHT 4
#define SPARE_REQUEST_BYTES (64 << 20)

static const char *const part_names[] = {
    [HW_FOLDER_WORKSPACE] = "workspace", [HW_FOLDER_HATCH] = "hatch",
    [HW_FOLDER_REQUESTS] = "requests",   [HW_FOLDER_HOSTS] = "hosts",
    [HW_FOLDER_INPUT] = "input",
};

const char *hw_folder_parent(void)
{
    const char *path = getenv("HATCHWAY_RUNTIME_DIR");
    return path && *path ? path : "/dev/shm";
}

int hw_folder_fail_full(hw_error *err)
{
    return hw_fail(
        err, -ENOSPC,
        "the host's %s is full; free some of it, or set HATCHWAY_RUNTIME_DIR to another tmpfs",
        hw_folder_parent());
}

int hw_folder_check_room(const hw_folder *folder, hw_error *err)
{
    struct statfs room;
    if (fstatfs(folder->fd, &room) < 0)
        return 0;
    bool is_full = (room.f_blocks && !room.f_bavail) || (room.f_files && !room.f_ffree);
    return is_full ? hw_folder_fail_full(err) : 0;
}

static int create_locked(hw_folder *folder, const char *name, hw_error *err)
{
    HW_AUTO_FREE char *parent = realpath(hw_folder_parent(), NULL);
    struct statfs filesystem;
    if (!parent || statfs(parent, &filesystem) < 0)
        return hw_fail_errno(err, "cannot keep workspaces in %s (set HATCHWAY_RUNTIME_DIR)",
                             hw_folder_parent());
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
            int rc = hw_fail_errno(err, "cannot open %s", folder->path);
            (void)rmdir(folder->path);
            return rc;
        }
        if (TEMP_FAILURE_RETRY(flock(folder->fd, LOCK_EX)) < 0 || fstat(folder->fd, &status) < 0)
            return hw_fail_errno(err, "cannot lock %s", folder->path);
    }
    return 0;
}

/* The mode holds whatever the umask. */
static bool make_folder(int parent_fd, const char *name, mode_t mode)
{
    return mkdirat(parent_fd, name, mode) == 0 && fchmodat(parent_fd, name, mode, 0) == 0;
}

static int make_guest_folder(hw_folder *folder, hw_folder_part part, int64_t size, hw_error *err)
{
    const char *path = folder->parts[part];
    HW_AUTO_FREE char *options = hw_format("size=%" PRId64 ",nr_inodes=%" PRId64 ",mode=755", size,
                                           size / BYTES_PER_INODE + SPARE_INODES);
    if (!options)
        return hw_fail_memory(err);
    if (!make_folder(folder->fd, part_names[part], 0755))
        return hw_fail_errno(err, "cannot create %s", path);
    folder->has_own_size = mount("hatchway", path, "tmpfs", MS_NOSUID | MS_NODEV, options) == 0;
    if (!folder->has_own_size && errno != EPERM && errno != EACCES)
        return hw_fail_errno(err, "cannot mount a tmpfs on %s", path);
    if (chown(path, folder->uid, folder->gid) < 0)
        return hw_fail_errno(err, "cannot give %s to the guest", path);
    return 0;
}

static int furnish(const hw_folder *folder, hw_error *err)
{
    /* Mount points that the engine had to make would be root's, and not ours to remove. */
    static const char *const folders[] = { "workspace/.hatch", "hatch",           "hatch/requests",
                                           "hatch/responses",  "workspace/input", "input" };
    for (size_t i = 0; i < HW_COUNT(folders); i++)
        if (!make_folder(folder->fd, folders[i], 0755))
            return hw_fail_errno(err, "cannot create %s/%s", folder->path, folders[i]);

    /* With its network disabled the engine leaves /etc/hosts empty. */
    static const char hosts[] = HW_GUEST_HOSTS;
    HW_AUTO_FD int fd =
        openat(folder->fd, part_names[HW_FOLDER_HOSTS], O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0 || fchmod(fd, 0644) < 0 || hw_fd_write_all(fd, hosts, strlen(hosts)) < 0)
        return hw_fail_errno(err, "cannot write in %s", folder->path);
    return 0;
}

int hw_folder_create(hw_folder *folder, const char *name, const hw_sandbox_config *config,
                     hw_error *err)
{
    /* Anyone but root can clean up only after a guest that had their own uid. */
    bool root = geteuid() == 0;
    *folder = (hw_folder){
        .fd = -1,
        .uid = root ? HW_GUEST_ID : geteuid(),
        .gid = root ? HW_GUEST_ID : getegid(),
    };
    HW_AUTO_SPARES hw_spares spares = { 0 };
    int rc = hw_spares_fill(&spares, err);
    if (rc == 0)
        rc = create_locked(folder, name, err);
    for (size_t i = 0; rc == 0 && i < HW_FOLDER_PART_COUNT; i++) {
        folder->parts[i] = hw_path_join(folder->path, part_names[i]);
        rc = folder->parts[i] ? 0 : hw_fail_memory(err);
    }
    /* Requests have a filesystem to themselves, so that tools work when the workspace is full. */
    int64_t requests_size = REQUESTS_IN_FLIGHT * config->max_message_bytes + SPARE_REQUEST_BYTES;
    if (rc == 0)
        rc = make_guest_folder(folder, HW_FOLDER_REQUESTS, requests_size, err);
    if (rc == 0)
        rc = make_guest_folder(folder, HW_FOLDER_WORKSPACE, config->workspace_bytes, err);
    if (rc == 0)
        rc = furnish(folder, err);
    return rc == -ENOSPC ? hw_folder_fail_full(err) : rc;
}

static int remove_locked(const char *path, int fd, hw_error *err)
{
    static const hw_folder_part mounted[] = { HW_FOLDER_WORKSPACE, HW_FOLDER_REQUESTS };
    for (size_t i = 0; i < HW_COUNT(mounted); i++) {
        HW_AUTO_FREE char *point = hw_path_join(path, part_names[mounted[i]]);
        if (point)
            (void)umount2(point, MNT_DETACH | UMOUNT_NOFOLLOW);
    }
    errno = -hw_tree_empty(fd);
    if (errno || rmdir(path) < 0)
        return hw_fail_errno(err, "cannot remove %s", path);
    return 0;
}

int hw_folder_remove(hw_folder *folder, hw_error *err)
{
    int rc = folder->fd >= 0 ? remove_locked(folder->path, folder->fd, err) : 0;
    for (int tries = 0; hw_spares_should_retry(rc, &tries);)
        rc = remove_locked(folder->path, folder->fd, err);
    hw_fd_close_private(&folder->fd);
    for (size_t i = 0; i < HW_FOLDER_PART_COUNT; i++)
        free(folder->parts[i]);
    free(folder->path);
    *folder = (hw_folder){ .fd = -1 };
    return rc;
}

static bool is_sandbox_name(const char *name)
{
    size_t prefix = strlen(HW_SANDBOX_PREFIX);
    size_t digits = sizeof(hw_id) - 1;
    return strncmp(name, HW_SANDBOX_PREFIX, prefix) == 0 && strlen(name) == prefix + digits &&
           strspn(name + prefix, "0123456789abcdef") == digits;
}

int hw_folder_sweep(int64_t *removed, hw_error *err)
{
    HW_AUTO(DIR) *parent = opendir(hw_folder_parent());
    if (!parent)
        return errno == ENOENT ? 0 : hw_fail_errno(err, "cannot read %s", hw_folder_parent());
    int rc = 0;
    for (const char *name = hw_tree_next(parent); name; name = hw_tree_next(parent)) {
        if (!is_sandbox_name(name))
            continue;
        HW_AUTO_PRIVATE_FD int fd =
            hw_fd_open_private(dirfd(parent), name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
        struct stat status;
        if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != geteuid() ||
            flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0 || status.st_nlink == 0)
            continue;
        HW_AUTO_FREE char *path = hw_path_join(hw_folder_parent(), name);
        int failure = path ? remove_locked(path, fd, err) : hw_fail_memory(err);
        if (failure < 0)
            rc = failure;
        else
            (*removed)++;
    }
    return rc;
}
