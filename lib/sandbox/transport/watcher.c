#include "sandbox/transport/files.h"

#include <stdalign.h>
#include <sys/inotify.h>

#include "base/cleanup.h"
#include "base/os/deadline.h"

struct hw_watcher {
    pthread_mutex_t mutex;
    int inotify_fd;
    int stop_fd;
    bool running;
    pthread_t thread;
    LIST_HEAD(, hw_folder_watch) watches;
};

static void dispatch(hw_watcher *watcher, const struct inotify_event *event)
{
    HW_LOCK(&watcher->mutex);
    for (hw_folder_watch *w = LIST_FIRST(&watcher->watches); w; w = LIST_NEXT(w, link))
        if (event->mask & IN_Q_OVERFLOW)
            w->on_arrival(w->context, NULL);
        else if (event->wd == w->descriptor && event->len > 0)
            w->on_arrival(w->context, event->name);
}

static void *watch_folders(void *argument)
{
    hw_watcher *watcher = argument;
    hw_deadline until_stopped = hw_deadline_never(watcher->stop_fd);
    while (hw_poll_one(watcher->inotify_fd, POLLIN, until_stopped) != -ECANCELED) {
        alignas(struct inotify_event) char events[16384];
        ssize_t size = read(watcher->inotify_fd, events, sizeof events);
        for (ssize_t at = 0; at < size;) {
            const struct inotify_event *event = (const struct inotify_event *)(events + at);
            dispatch(watcher, event);
            at += (ssize_t)(sizeof *event + event->len);
        }
    }
    return NULL;
}

int hw_watcher_new(hw_watcher **out, hw_error *err)
{
    HW_AUTO_FREE hw_watcher *watcher = malloc(sizeof *watcher);
    if (!watcher)
        return hw_fail_memory(err);
    *watcher = (hw_watcher){ .mutex = PTHREAD_MUTEX_INITIALIZER, .inotify_fd = -1 };
    int rc = hw_flag_new(&watcher->stop_fd, err);
    if (rc == 0)
        *out = HW_TAKE(watcher);
    return rc;
}

void hw_watcher_free(hw_watcher *watcher)
{
    if (!watcher)
        return;
    hw_flag_raise(watcher->stop_fd);
    if (watcher->running)
        pthread_join(watcher->thread, NULL);
    hw_fd_close(&watcher->inotify_fd);
    hw_fd_close(&watcher->stop_fd);
    free(watcher);
}

int hw_watcher_add(hw_watcher *watcher, const char *folder, hw_folder_watch *watch, hw_error *err)
{
    HW_LOCK(&watcher->mutex);
    if (watcher->inotify_fd < 0)
        watcher->inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (watcher->inotify_fd < 0)
        return hw_fail_errno(err, "start inotify (see the sysctl fs.inotify.max_user_instances)");
    int rc = watcher->running ? 0 : hw_thread_start(watch_folders, watcher, &watcher->thread, err);
    if (rc < 0)
        return rc;
    watcher->running = true;

    /* A rename, because under gVisor the host never sees IN_CLOSE_WRITE. */
    watch->descriptor =
        inotify_add_watch(watcher->inotify_fd, folder, IN_MOVED_TO | IN_ONLYDIR | IN_DONT_FOLLOW);
    if (watch->descriptor < 0)
        return hw_fail_errno(err, "watch %s (see the sysctl fs.inotify.max_user_watches)", folder);
    LIST_INSERT_HEAD(&watcher->watches, watch, link);
    return 0;
}

void hw_watcher_remove(hw_watcher *watcher, hw_folder_watch *watch)
{
    HW_LOCK(&watcher->mutex);
    (void)inotify_rm_watch(watcher->inotify_fd, watch->descriptor);
    LIST_REMOVE(watch, link);
}
