#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/digest.h"
#include "base/os/file.h"
#include "sandbox/files/sink.h"

#define EXISTS "the output has one of that name already; --overwrite replaces it"

typedef struct folder_sink {
    hw_sink base;
    int fd;
    hw_folder_policy policy;
} folder_sink;

const char *hw_keep_out_find(const hw_keep_out *keep_out, int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return "an unknown folder";
    for (size_t i = 0; i < HW_COUNT(keep_out->folders); i++)
        if (keep_out->folders[i].name && keep_out->folders[i].device == status.st_dev &&
            keep_out->folders[i].inode == status.st_ino)
            return keep_out->folders[i].name;
    return NULL;
}

int hw_draft_open(hw_draft *draft, int folder_fd, mode_t mode, hw_error *err)
{
    hw_id id;
    int rc = hw_id_new(&id, err);
    if (rc < 0)
        return rc;
    draft->folder_fd = folder_fd;
    (void)snprintf(draft->name, sizeof draft->name, ".hatchway-%s", id.text);
    draft->fd = openat(folder_fd, draft->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (draft->fd >= 0)
        return 0;
    draft->name[0] = '\0';
    return hw_fail_errno(err, "it cannot be created");
}

int hw_draft_publish(hw_draft *draft, const char *name, bool overwrite, hw_error *err)
{
    int at = draft->folder_fd;
    if (close(hw_fd_take(&draft->fd)) < 0)
        return hw_fail_errno(err, "it cannot be written");
    if (renameat2(at, draft->name, at, name, overwrite ? 0 : RENAME_NOREPLACE) == 0) {
        draft->name[0] = '\0';
        return 0;
    }
    /* NFS knows no RENAME_NOREPLACE. */
    if (errno == EINVAL && !overwrite && linkat(at, draft->name, at, name, 0) == 0)
        return 0;
    if (errno == EISDIR)
        return hw_fail(err, -EEXIST, "the output has a folder of that name");
    return errno == EEXIST ? hw_fail(err, -EEXIST, EXISTS)
                           : hw_fail_errno(err, "it cannot be created");
}

void hw_draft_clear(hw_draft *draft)
{
    hw_fd_close(&draft->fd);
    if (draft->name[0])
        (void)unlinkat(draft->folder_fd, draft->name, 0);
    draft->name[0] = '\0';
}

/* Replaces `*fd` with its subfolder, which is made if need be. */
static int enter(const folder_sink *self, int *fd, const char *name, hw_error *err)
{
    bool made = mkdirat(*fd, name, 0755) == 0;
    if (!made && errno != EEXIST)
        return hw_fail_errno(err, "its folder cannot be created");
    HW_AUTO_FD int parent_fd = *fd;
    *fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (*fd < 0 && (errno == ENOTDIR || errno == ELOOP))
        return hw_fail(err, -EEXIST, "the output has a file or link where it needs a folder");
    if (*fd < 0 || (made && self->policy.mirror && fchmod(*fd, 0755) < 0))
        return hw_fail_errno(err, "its folder cannot be opened");
    const char *kept = hw_keep_out_find(&self->policy.keep_out, *fd);
    return kept ? hw_fail(err, -EEXIST, "it would be written into %s", kept) : 0;
}

static int write_file(const folder_sink *self, int folder_fd, const char *name,
                      const hw_entry *entry, hw_error *err)
{
    __attribute__((cleanup(hw_draft_clear))) hw_draft draft = { .fd = -1 };
    mode_t mode = hw_entry_permissions(entry);
    int rc = hw_draft_open(&draft, folder_fd, mode, err);
    if (rc == 0 && self->policy.mirror && fchmod(draft.fd, mode) < 0)
        rc = hw_fail_errno(err, "it cannot be created");
    if (rc == 0)
        rc = hw_entry_copy(entry, hw_write_descriptor, &draft.fd, err);
    return rc < 0 ? rc : hw_draft_publish(&draft, name, self->policy.overwrite, err);
}

/* SQLite would apply the log of an old database to the one that takes its place. */
static void remove_old(int fd, const char *name)
{
    char other[NAME_MAX + sizeof "-shm"];
    if (fstatat(fd, name, &(struct stat){ 0 }, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    (void)hw_tree_remove(fd, name);
    (void)snprintf(other, sizeof other, "%s-shm", name);
    if (unlinkat(fd, other, 0) < 0)
        return;
    (void)snprintf(other, sizeof other, "%s-wal", name);
    (void)unlinkat(fd, other, 0);
}

static int add(hw_sink *sink, const hw_entry *entry, hw_error *err)
{
    const folder_sink *self = (folder_sink *)sink;
    HW_AUTO_FREE char *path = strdup(entry->path);
    if (!path)
        return hw_fail_memory(err);
    HW_AUTO_FD int fd = fcntl(self->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return hw_fail_errno(err, "its folder cannot be opened");
    for (char *rest = path;;) {
        const char *name = strsep(&rest, "/");
        if (!rest && self->policy.mirror)
            remove_old(fd, name);
        if (!rest && !S_ISDIR(entry->mode))
            return write_file(self, fd, name, entry, err);
        int rc = enter(self, &fd, name, err);
        if (rc < 0 || !rest)
            return rc;
    }
}

static void destroy(hw_sink *sink)
{
    free(sink);
}

int hw_sink_new_folder(int fd, const hw_folder_policy *policy, hw_sink **out, hw_error *err)
{
    folder_sink *self = malloc(sizeof *self);
    if (!self)
        return hw_fail_memory(err);
    *self = (folder_sink){ { .add = add, .destroy = destroy }, fd, *policy };
    *out = &self->base;
    return 0;
}
