#include "base/fork.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"

/* Global, because a fork is the whole process's. */
static struct {
    pthread_rwlock_t delays; /* prefers readers, so that they can nest */
    pthread_mutex_t mutex;   /* guards the rest among those readers */
    LIST_HEAD(, hw_fork_hook) hooks;
    bool *is_private; /* by descriptor */
    size_t size;
} forks = { .delays = PTHREAD_RWLOCK_INITIALIZER, .mutex = PTHREAD_MUTEX_INITIALIZER };

static void before_fork(void)
{
    pthread_rwlock_wrlock(&forks.delays);
    for (hw_fork_hook *hook = LIST_FIRST(&forks.hooks); hook; hook = LIST_NEXT(hook, link))
        hook->call(hook->context);
}

static void in_parent(void)
{
    pthread_rwlock_unlock(&forks.delays);
}

static void in_child(void)
{
    for (size_t fd = 0; fd < forks.size; fd++) {
        if (forks.is_private[fd])
            (void)close((int)fd);
        forks.is_private[fd] = false;
    }
    LIST_INIT(&forks.hooks);
    /* Made anew: the lock knows its writer by a thread id, which the fork has changed. */
    forks.delays = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
}

/* At load, since a later registration could itself race with a fork. */
__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(before_fork, in_parent, in_child);
}

void hw_fork_delay(void)
{
    pthread_rwlock_rdlock(&forks.delays);
}

void hw_fork_allow(void)
{
    pthread_rwlock_unlock(&forks.delays);
}

static bool make_room_for(size_t fd)
{
    if (fd < forks.size)
        return true;
    size_t size = 2 * fd + 64;
    bool *more = reallocarray(forks.is_private, size, sizeof *more);
    if (!more)
        return false;
    memset(more + forks.size, 0, (size - forks.size) * sizeof *more);
    forks.is_private = more;
    forks.size = size;
    return true;
}

int hw_fd_make_private(int fd)
{
    HW_LOCK(&forks.mutex);
    if (fd >= 0 && !make_room_for((size_t)fd))
        hw_fd_close(&fd);
    if (fd >= 0)
        forks.is_private[fd] = true;
    return fd;
}

void hw_fd_close_private(int *fd)
{
    if (*fd < 0)
        return;
    HW_DELAY_FORKS;
    pthread_mutex_lock(&forks.mutex);
    if ((size_t)*fd < forks.size)
        forks.is_private[*fd] = false;
    pthread_mutex_unlock(&forks.mutex);
    hw_fd_close(fd);
}

int hw_fd_open_private(int folder_fd, const char *path, int flags)
{
    HW_DELAY_FORKS;
    return hw_fd_make_private(openat(folder_fd, path, flags | O_CLOEXEC, 0600));
}

void hw_fork_hook_add(hw_fork_hook *hook)
{
    HW_DELAY_FORKS;
    HW_LOCK(&forks.mutex);
    LIST_INSERT_HEAD(&forks.hooks, hook, link);
}

void hw_fork_hook_remove(hw_fork_hook *hook)
{
    HW_DELAY_FORKS;
    HW_LOCK(&forks.mutex);
    /* A forked child has none of its parent's. */
    for (hw_fork_hook *listed = LIST_FIRST(&forks.hooks); listed; listed = LIST_NEXT(listed, link))
        if (listed == hook)
            LIST_REMOVE(hook, link);
}
