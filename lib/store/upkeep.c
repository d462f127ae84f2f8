#include "store/upkeep.h"

#include <sys/stat.h>

#include "base/os/file.h"

#define LEASE_WAIT_MS 30000

int hw_upkeep_check_owner(const char *dir, hw_error *err)
{
    struct stat status;
    if (stat(dir, &status) < 0 || status.st_uid == geteuid())
        return 0;
    return hw_fail(err, -EINVAL,
                   "%s belongs to the user %u, who could not read what this one writes; run it as "
                   "that user",
                   dir, status.st_uid);
}

int hw_upkeep_begin(hw_store *store, hw_lease *lease, hw_error *err)
{
    HW_AUTO_FREE char *left = hw_path_join(store->dir, HW_BACKUP_FOLDER);
    int rc = left ? hw_store_use(store, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    rc = hw_lease_await(lease, store->dir, "upkeep", LEASE_WAIT_MS, err);
    if (rc == -EBUSY)
        return hw_fail(err, rc, "a backup, prune or erasure of %s is under way; try again",
                       store->dir);
    if (rc < 0)
        return rc;
    errno = -hw_tree_remove(AT_FDCWD, left);
    return errno ? hw_fail_errno(err, "cannot remove %s", left) : 0;
}
