#include "base/os/file.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/os/deadline.h"

/* Only a guest that has outlived its removal could keep a tree from ever being empty. */
#define TIMEOUT_MS 60000

DIR *hw_tree_open(int parent_fd, const char *name)
{
    HW_AUTO_FD int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (folder)
        (void)hw_fd_take(&fd);
    return folder;
}

const char *hw_tree_next(DIR *folder)
{
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    return NULL;
}

/* -ENOTEMPTY for a folder with contents, which is then open to us. */
static int remove_entry(int parent_fd, const char *name)
{
    if (unlinkat(parent_fd, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno == EISDIR && unlinkat(parent_fd, name, AT_REMOVEDIR) == 0)
        return 0;
    if (errno == ENOTEMPTY && fchmodat(parent_fd, name, 0700, AT_SYMLINK_NOFOLLOW) == 0)
        return -ENOTEMPTY;
    return -errno;
}

static int hoist(int parent_fd, const char *name, int root_fd, unsigned long *serial)
{
    for (;;) {
        char fresh[32];
        (void)snprintf(fresh, sizeof fresh, "%lu", (*serial)++);
        if (renameat2(parent_fd, name, root_fd, fresh, RENAME_NOREPLACE) == 0)
            return 0;
        if (errno != EEXIST)
            return -errno;
    }
}

/* Moving subfolders up to the root needs no stack, no long path, and no step through "..". */
static int flatten(int root_fd, const char *name, unsigned long *serial)
{
    HW_AUTO(DIR) *folder = hw_tree_open(root_fd, name);
    if (!folder)
        return -errno;
    for (const char *child = hw_tree_next(folder); child; child = hw_tree_next(folder)) {
        int rc = remove_entry(dirfd(folder), child);
        if (rc == -ENOTEMPTY)
            rc = hoist(dirfd(folder), child, root_fd, serial);
        if (rc < 0)
            return rc;
    }
    return 0;
}

int hw_tree_empty(int fd)
{
    unsigned long serial = 0;
    hw_deadline deadline = hw_deadline_in(TIMEOUT_MS, -1);
    for (bool found = true; found;) {
        if (hw_deadline_check(deadline) < 0)
            return -ETIMEDOUT;
        HW_AUTO(DIR) *root = hw_tree_open(fd, ".");
        if (!root)
            return -errno;
        found = false;
        for (const char *name = hw_tree_next(root); name; name = hw_tree_next(root)) {
            found = true;
            int rc = remove_entry(fd, name);
            if (rc == -ENOTEMPTY)
                rc = flatten(fd, name, &serial);
            if (rc < 0)
                return rc;
        }
    }
    return 0;
}

int hw_tree_remove(int parent_fd, const char *name)
{
    int rc = remove_entry(parent_fd, name);
    if (rc != -ENOTEMPTY)
        return rc;
    HW_AUTO(DIR) *folder = hw_tree_open(parent_fd, name);
    rc = folder ? hw_tree_empty(dirfd(folder)) : -errno;
    return rc < 0 ? rc : remove_entry(parent_fd, name);
}
