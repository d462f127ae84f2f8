#include "journal/replace.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/c_locale.h"
#include "base/os/file.h"

/*
 * Renaming STAGING to COMMITTED is the commit. The old contents then move to OLD, NEW is renamed
 * to INCOMING, and its contents move up. The names say how far it got, so anyone can finish.
 */
#define STAGING "restore.tmp"
#define COMMITTED "restore.ready"
#define NEW COMMITTED "/new"
#define INCOMING COMMITTED "/incoming"
#define OLD COMMITTED "/old"

/*
 * A folder takes only shared byte locks, but they can be seen. Each side takes its own byte and
 * then looks for the other's, so two cannot both go on.
 */
#define IN_USE_BYTE 0
#define CLAIMED_BYTE 1

bool hw_folder_replaces(const char *name)
{
    /* Not the files that are only there to be locked, nor any that the user keeps there. */
    static const char *const globs[] = {
        "state.db",     "state.db-*",    "service.db",
        "service.db-*", "journal.jsonl", "journal.*.jsonl",
        ".journal.*",   "head.json",     "checkpoint.json",
        "programs.txt", "pauses.json",   "keys",
        "runs",         "kept",          "open-runs",
        "index",        "backup.tmp",
    };
    for (size_t i = 0; i < HW_COUNT(globs); i++)
        if (hw_fnmatch(globs[i], name, 0) == 0)
            return true;
    return false;
}

static bool has(const hw_journal_dir *folder, const char *name)
{
    return faccessat(folder->fd, name, F_OK, 0) == 0;
}

static hw_replaced_name first_free_name(const hw_journal_dir *folder)
{
    hw_replaced_name name;
    unsigned number = 1;
    do
        (void)snprintf(name.text, sizeof name.text, HW_REPLACED_PREFIX "%u", number++);
    while (has(folder, name.text));
    return name;
}

hw_replaced_name hw_folder_name_replaced(const hw_journal_dir *folder)
{
    HW_AUTO(DIR) *listing = hw_tree_open(folder->fd, ".");
    for (const char *name; listing && (name = hw_tree_next(listing));)
        if (hw_folder_replaces(name))
            return first_free_name(folder);
    return (hw_replaced_name){ "" };
}

/* 0, or -1 with errno. */
static int move_contents(const hw_journal_dir *folder, const char *from, const char *to)
{
    HW_AUTO(DIR) *source = hw_tree_open(folder->fd, from);
    HW_AUTO(DIR) *target = source ? hw_tree_open(folder->fd, to) : NULL;
    if (!target)
        return -1;
    for (const char *name; errno = 0, name = hw_tree_next(source);)
        if (hw_folder_replaces(name) && renameat(dirfd(source), name, dirfd(target), name) < 0)
            return -1;
    return errno || fsync(dirfd(target)) < 0 ? -1 : fsync(dirfd(source));
}

/* Likewise. */
static int finish(const hw_journal_dir *folder)
{
    int fd = folder->fd;
    if (has(folder, NEW) && (move_contents(folder, ".", OLD) < 0 ||
                             renameat(fd, NEW, fd, INCOMING) < 0 || syncfs(fd) < 0))
        return -1;
    /* What is left in it are files that were only there to be locked. */
    if (has(folder, INCOMING) &&
        (move_contents(folder, INCOMING, ".") < 0 || (errno = -hw_tree_remove(fd, INCOMING)) != 0))
        return -1;
    if (has(folder, OLD) && unlinkat(fd, OLD, AT_REMOVEDIR) < 0 &&
        renameat(fd, OLD, fd, first_free_name(folder).text) < 0)
        return -1;
    return unlinkat(fd, COMMITTED, AT_REMOVEDIR) < 0 ? -1 : fsync(fd);
}

int hw_folder_finish_replacing(const hw_journal_dir *folder, hw_error *err)
{
    if (!has(folder, COMMITTED))
        return 0;
    HW_AUTO_JOURNAL_DIR_LOCK hw_journal_dir_lock lock = { 0 };
    int rc = hw_journal_dir_lock_take(&lock, folder, LOCK_EX, err);
    if (rc == 0 && has(folder, COMMITTED) && finish(folder) < 0)
        return hw_fail_errno(err, "cannot finish the restore of %s", folder->path);
    return rc;
}

int hw_folder_replace(const hw_journal_dir *folder, hw_error *err)
{
    int fd = folder->fd;
    if (mkdirat(fd, STAGING "/old", 0700) < 0 || syncfs(fd) < 0 ||
        renameat(fd, STAGING, fd, COMMITTED) < 0 || fsync(fd) < 0)
        return hw_fail_errno(err, "cannot write in %s", folder->path);
    return hw_folder_finish_replacing(folder, err);
}

/* 0, or -1 with errno. */
static int lock_byte(const hw_journal_dir *folder, off_t byte)
{
    return fcntl(folder->fd, F_OFD_SETLK,
                 &(struct flock){ .l_type = F_RDLCK, .l_start = byte, .l_len = 1 });
}

static bool others_lock(const hw_journal_dir *folder, off_t byte)
{
    struct flock range = { .l_type = F_WRLCK, .l_start = byte, .l_len = 1 };
    return fcntl(folder->fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

static int create_and_open(hw_journal_dir *folder, const char *path, hw_error *err)
{
    int rc = hw_dir_create(path, err);
    return rc < 0 ? rc : hw_journal_dir_open(folder, path, err);
}

int hw_folder_use(hw_journal_dir *folder, const char *path, hw_error *err)
{
    int rc = create_and_open(folder, path, err);
    if (rc < 0)
        return rc;
    /* Where a folder cannot be locked, it cannot be claimed either. */
    (void)lock_byte(folder, IN_USE_BYTE);
    rc = others_lock(folder, CLAIMED_BYTE)
             ? hw_fail(err, -EBUSY, "%s is being restored from a backup; try again", path)
             : hw_folder_finish_replacing(folder, err);
    if (rc < 0)
        hw_journal_dir_close(folder);
    return rc;
}

void hw_folder_discard_staged(const hw_journal_dir *folder)
{
    (void)hw_tree_remove(folder->fd, STAGING);
}

static int claim(const hw_journal_dir *folder, hw_error *err)
{
    if (lock_byte(folder, CLAIMED_BYTE) < 0)
        return hw_fail_errno(err, "cannot lock %s", folder->path);
    if (others_lock(folder, IN_USE_BYTE) || others_lock(folder, CLAIMED_BYTE))
        return hw_fail(err, -EBUSY,
                       "%s is in use; stop the service and every other process of Hatchway first, "
                       "which `fuser` names",
                       folder->path);
    int rc = hw_folder_finish_replacing(folder, err);
    if (rc < 0)
        return rc;
    hw_folder_discard_staged(folder);
    if (mkdirat(folder->fd, STAGING, 0700) < 0 || mkdirat(folder->fd, HW_STAGED_FOLDER, 0700) < 0)
        return hw_fail_errno(err, "cannot write in %s", folder->path);
    return 0;
}

int hw_folder_claim(hw_journal_dir *folder, const char *path, hw_error *err)
{
    int rc = create_and_open(folder, path, err);
    if (rc == 0 && (rc = claim(folder, err)) < 0)
        hw_journal_dir_close(folder);
    return rc;
}
