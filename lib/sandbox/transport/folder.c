#include "sandbox/transport/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "backends/common/hardening.h"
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

int hw_folder_check_room(const hw_folder *folder, hw_error *err)
{
    struct statfs room;
    if (fstatfs(folder->live.fd, &room) < 0)
        return 0;
    bool is_full = (room.f_blocks && !room.f_bavail) || (room.f_files && !room.f_ffree);
    return is_full ? hw_live_folder_fail_full(err) : 0;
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
    if (!make_folder(folder->live.fd, part_names[part], 0755))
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
        if (!make_folder(folder->live.fd, folders[i], 0755))
            return hw_fail_errno(err, "cannot create %s/%s", folder->live.path, folders[i]);

    /* With its network disabled the engine leaves /etc/hosts empty. */
    static const char hosts[] = HW_GUEST_HOSTS;
    HW_AUTO_FD int fd =
        openat(folder->live.fd, part_names[HW_FOLDER_HOSTS], O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0 || fchmod(fd, 0644) < 0 || hw_fd_write_all(fd, hosts, strlen(hosts)) < 0)
        return hw_fail_errno(err, "cannot write in %s", folder->live.path);
    return 0;
}

int hw_folder_create(hw_folder *folder, const char *name, const hw_sandbox_config *config,
                     hw_error *err)
{
    /* Anyone but root can clean up only after a guest that had their own uid. */
    bool root = geteuid() == 0;
    *folder = (hw_folder){
        .live.fd = -1,
        .uid = root ? HW_GUEST_ID : geteuid(),
        .gid = root ? HW_GUEST_ID : getegid(),
    };
    HW_AUTO_SPARES hw_spares spares = { 0 };
    int rc = hw_spares_fill(&spares, err);
    if (rc == 0)
        rc = hw_live_folder_create(&folder->live, name, err);
    for (size_t i = 0; rc == 0 && i < HW_FOLDER_PART_COUNT; i++) {
        folder->parts[i] = hw_path_join(folder->live.path, part_names[i]);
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
    return rc == -ENOSPC ? hw_live_folder_fail_full(err) : rc;
}

static int unmount(const hw_live_folder *folder, hw_error *err)
{
    static const hw_folder_part mounted[] = { HW_FOLDER_WORKSPACE, HW_FOLDER_REQUESTS };
    for (size_t i = 0; i < HW_COUNT(mounted); i++) {
        HW_AUTO_FREE char *point = hw_path_join(folder->path, part_names[mounted[i]]);
        if (!point)
            return hw_fail_memory(err);
        (void)umount2(point, MNT_DETACH | UMOUNT_NOFOLLOW);
    }
    return 0;
}

int hw_folder_remove(hw_folder *folder, hw_error *err)
{
    int rc = hw_live_folder_remove(&folder->live, unmount, err);
    for (size_t i = 0; i < HW_FOLDER_PART_COUNT; i++)
        free(HW_TAKE(folder->parts[i]));
    return rc;
}

int hw_folder_sweep(int64_t *removed, hw_error *err)
{
    return hw_live_folder_sweep(HW_SANDBOX_PREFIX, unmount, removed, err);
}
