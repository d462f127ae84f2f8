#include "journal/dir.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

#include "base/fork.h"
#include "base/os/deadline.h"
#include "base/os/file.h"

#define LOCK_WAIT_MS 30000
#define SHORT_WAIT_MS 3000
/* Until then the holder is probably syncing, and the pauses stay small. */
#define EAGER_MS 500
#define IDLE_PAUSE_NS 20000000
#define FIRST_PAUSE_NS 20000
#define LONGEST_PAUSE_NS 1000000

int hw_journal_dir_open(hw_journal_dir *folder, const char *path, hw_error *err)
{
    HW_AUTO_PRIVATE_FD int fd = hw_fd_open_private(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return hw_fail_errno(err, "cannot open the folder %s", path);
    char *copy = strdup(path);
    if (!copy)
        return hw_fail_memory(err);
    *folder = (hw_journal_dir){ hw_fd_take(&fd), copy };
    return 0;
}

void hw_journal_dir_close(hw_journal_dir *folder)
{
    hw_fd_close_private(&folder->fd);
    free(HW_TAKE(folder->path));
}

int hw_journal_dir_open_file(const hw_journal_dir *folder, const char *name, int flags, int *out_fd,
                             hw_error *err)
{
    /* O_NONBLOCK: an export comes from someone else, and may hold a FIFO. */
    HW_AUTO_FD int fd = openat(folder->fd, name, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0600);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return hw_fail_errno(err, "cannot open %s/%s", folder->path, name);
    if (!S_ISREG(status.st_mode))
        return hw_fail(err, -EIO, "%s/%s is not a regular file", folder->path, name);
    *out_fd = hw_fd_take(&fd);
    return 0;
}

int hw_journal_dir_sync(const hw_journal_dir *folder, hw_error *err)
{
    return fsync(folder->fd) < 0 ? hw_fail_errno(err, "cannot write %s", folder->path) : 0;
}

int hw_journal_dir_each(const hw_journal_dir *folder, hw_journal_dir_visit_fn *visit, void *context,
                        hw_error *err)
{
    HW_AUTO(DIR) *listing = hw_tree_open(folder->fd, ".");
    if (!listing)
        return hw_fail_errno(err, "cannot list %s", folder->path);
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry)
            return errno ? hw_fail_errno(err, "cannot list %s", folder->path) : 0;
        int rc = entry->d_name[0] == '.' ? 0 : visit(context, entry->d_name, err);
        if (rc < 0)
            return rc;
    }
}

static void pause_for(long ns, pthread_mutex_t *mutex)
{
    if (mutex)
        pthread_mutex_unlock(mutex);
    (void)nanosleep(&(struct timespec){ .tv_nsec = ns }, NULL);
    if (mutex)
        pthread_mutex_lock(mutex);
}

/* flock() cannot wait with a deadline, and a stopped process may hold the lock for ever. */
int hw_journal_dir_lock_await(hw_journal_dir_lock *lock, const hw_journal_dir *folder, int mode,
                              hw_journal_dir_wait wait, hw_error *err)
{
    int64_t began_ns = hw_now_ns();
    long pause_ns = FIRST_PAUSE_NS;
    while (flock(folder->fd, mode | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return hw_fail_errno(err, "cannot lock %s", folder->path);
        int64_t waited_ms = (hw_now_ns() - began_ns) / HW_NS_PER_MS;
        if (waited_ms >= LOCK_WAIT_MS ||
            (waited_ms >= SHORT_WAIT_MS && (wait.is_short || hw_flag_is_raised(wait.cancel_fd))))
            return hw_fail(err, -ETIMEDOUT,
                           "another process has kept %s locked for %d s; `lslocks` names it",
                           folder->path, (int)(waited_ms / 1000));
        pause_for(pause_ns, wait.mutex);
        pause_ns = MIN(pause_ns * 2, waited_ms < EAGER_MS ? LONGEST_PAUSE_NS : IDLE_PAUSE_NS);
    }
    lock->folder = folder;
    return 0;
}

int hw_journal_dir_lock_take(hw_journal_dir_lock *lock, const hw_journal_dir *folder, int mode,
                             hw_error *err)
{
    return hw_journal_dir_lock_await(lock, folder, mode, (hw_journal_dir_wait){ .cancel_fd = -1 },
                                     err);
}

void hw_journal_dir_lock_release(hw_journal_dir_lock *lock)
{
    if (lock->folder)
        (void)flock(lock->folder->fd, LOCK_UN);
    lock->folder = NULL;
}
