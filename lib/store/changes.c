/*
 * A futex on the first word of a file. Unlike inotify it cannot run out, and unlike a socket it
 * leaves nothing behind. Only the kernel reads the mapping, so a full disk cannot raise SIGBUS.
 */
#include "store/changes.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/os/file.h"

#define LOOK_WITHIN_MS 1000

struct hw_changes {
    const char *dir;
    pthread_mutex_t file_mutex; /* until the next two are set */
    int fd;
    uint32_t *word;

    pthread_mutex_t mutex; /* guards the rest */
    LIST_HEAD(, hw_watch) watches;
    pthread_t thread;
    bool has_thread, stopping;
};

int hw_changes_new(const char *dir, hw_changes **out, hw_error *err)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return hw_fail_memory(err);
    **out = (hw_changes){
        .dir = dir,
        .file_mutex = PTHREAD_MUTEX_INITIALIZER,
        .fd = -1,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    return 0;
}

static int open_file(hw_changes *changes, hw_error *err)
{
    HW_LOCK(&changes->file_mutex);
    if (changes->word)
        return 0;
    HW_AUTO_FREE char *path = hw_path_join(changes->dir, "changes");
    int rc = path ? hw_dir_create(changes->dir, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    HW_AUTO_FD int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    void *word = fd < 0 || (errno = posix_fallocate(fd, 0, sizeof(uint32_t))) != 0
                     ? MAP_FAILED
                     : mmap(NULL, sizeof(uint32_t), PROT_READ, MAP_SHARED, fd, 0);
    if (word == MAP_FAILED)
        return hw_fail_errno(err, "cannot open %s", path);
    changes->fd = hw_fd_take(&fd);
    changes->word = word;
    return 0;
}

static void wake_all(const hw_changes *changes)
{
    (void)syscall(SYS_futex, changes->word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void hw_changes_announce(hw_changes *changes)
{
    uint32_t value = (uint32_t)hw_now_ns();
    if (open_file(changes, NULL) == 0 && pwrite(changes->fd, &value, sizeof value, 0) != 0)
        wake_all(changes);
}

static bool tell_watches(hw_changes *changes)
{
    HW_LOCK(&changes->mutex);
    for (hw_watch *watch = LIST_FIRST(&changes->watches); watch; watch = LIST_NEXT(watch, link)) {
        if (watch->on_change)
            watch->on_change(watch->context);
        else
            hw_flag_raise(watch->flag_fd);
    }
    return !changes->stopping;
}

static void *await_changes(void *argument)
{
    hw_changes *changes = argument;
    for (;;) {
        uint32_t seen = 0;
        bool is_known = pread(changes->fd, &seen, sizeof seen, 0) == sizeof seen;
        if (!tell_watches(changes))
            return NULL;
        if (!is_known || (syscall(SYS_futex, changes->word, FUTEX_WAIT, seen, NULL, NULL, 0) < 0 &&
                          errno != EAGAIN && errno != EINTR))
            (void)poll(NULL, 0, LOOK_WITHIN_MS); /* somebody has emptied the file */
    }
}

void hw_changes_free(hw_changes *changes)
{
    if (!changes)
        return;
    if (changes->has_thread) {
        pthread_mutex_lock(&changes->mutex);
        changes->stopping = true;
        pthread_mutex_unlock(&changes->mutex);
        hw_changes_announce(changes);
        pthread_join(changes->thread, NULL);
    }
    if (changes->word)
        (void)munmap(changes->word, sizeof(uint32_t));
    hw_fd_close(&changes->fd);
    free(changes);
}

int hw_watch_start(hw_watch *watch, hw_changes *changes, hw_error *err)
{
    HW_AUTO_FD int flag_fd = -1;
    int rc = open_file(changes, err);
    if (rc == 0 && !watch->on_change)
        rc = hw_flag_new(&flag_fd, err);
    HW_LOCK(&changes->mutex);
    if (rc == 0 && !changes->has_thread)
        rc = hw_thread_start(await_changes, changes, &changes->thread, err);
    if (rc < 0)
        return rc;
    changes->has_thread = true;
    watch->changes = changes;
    watch->flag_fd = hw_fd_take(&flag_fd);
    LIST_INSERT_HEAD(&changes->watches, watch, link);
    return 0;
}

void hw_watch_stop(hw_watch *watch)
{
    hw_changes *changes = HW_TAKE(watch->changes);
    if (!changes)
        return;
    HW_LOCK(&changes->mutex);
    LIST_REMOVE(watch, link);
    hw_fd_close(&watch->flag_fd);
}

int hw_watch_wait(hw_watch *watch, int other_fd, hw_deadline deadline)
{
    struct pollfd fds[] = { { watch->flag_fd, POLLIN, 0 }, { other_fd, POLLIN, 0 } };
    int rc = hw_poll(fds, HW_COUNT(fds), hw_deadline_within(deadline, LOOK_WITHIN_MS));
    hw_flag_lower(watch->flag_fd);
    if (rc == -ETIMEDOUT)
        return hw_deadline_check(deadline);
    return rc < 0 ? rc : fds[1].revents != 0;
}
