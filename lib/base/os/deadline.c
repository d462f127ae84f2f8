#include "base/os/deadline.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <time.h>

#include "base/cleanup.h"

#define MAX_POLLED 8
#define NO_DESCRIPTOR_PAUSE_MS 50
#define NS_PER_SECOND (1000 * HW_NS_PER_MS)

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    (void)clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

int64_t hw_now_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t hw_wall_ms(void)
{
    return read_clock(CLOCK_REALTIME) / HW_NS_PER_MS;
}

hw_timestamp hw_timestamp_of(int64_t wall_ms)
{
    hw_timestamp stamp = { "" };
    time_t seconds = wall_ms / 1000;
    struct tm utc;
    if (gmtime_r(&seconds, &utc)) {
        size_t used = strftime(stamp.text, sizeof stamp.text, "%Y-%m-%dT%H:%M:%S", &utc);
        (void)snprintf(stamp.text + used, sizeof stamp.text - used, ".%03dZ",
                       (int)(wall_ms % 1000));
    }
    return stamp;
}

hw_deadline hw_deadline_in(int64_t ms, int cancel_fd)
{
    return (hw_deadline){ hw_now_ns() + ms * HW_NS_PER_MS, cancel_fd };
}

hw_deadline hw_deadline_never(int cancel_fd)
{
    return (hw_deadline){ INT64_MAX / 2, cancel_fd }; /* which leaves room to add to it */
}

hw_deadline hw_deadline_within(hw_deadline deadline, int64_t ms)
{
    hw_deadline other = hw_deadline_in(ms, deadline.cancel_fd);
    return other.at_ns < deadline.at_ns ? other : deadline;
}

int hw_deadline_left_ms(hw_deadline deadline)
{
    int64_t ms = (deadline.at_ns - hw_now_ns() + HW_NS_PER_MS - 1) / HW_NS_PER_MS;
    if (ms < 0)
        return 0;
    return ms > INT_MAX ? INT_MAX : (int)ms;
}

int hw_deadline_check(hw_deadline deadline)
{
    if (hw_flag_is_raised(deadline.cancel_fd))
        return -ECANCELED;
    return hw_now_ns() >= deadline.at_ns ? -ETIMEDOUT : 0;
}

int hw_poll(struct pollfd *fds, size_t count, hw_deadline deadline)
{
    if (count > MAX_POLLED)
        return -EINVAL;
    struct pollfd all[MAX_POLLED + 1] = { { .fd = deadline.cancel_fd, .events = POLLIN } };
    for (size_t i = 0; i < count; i++)
        all[i + 1] = fds[i];

    for (;;) {
        int left_ms = hw_deadline_left_ms(deadline);
        int ready = poll(all, count + 1, left_ms);
        if (ready < 0 && errno != EINTR)
            return -errno;
        if (ready > 0 && all[0].revents)
            return -ECANCELED;
        /* Before readiness: a peer that never stops talking must not outlast the deadline. */
        if (left_ms == 0)
            return -ETIMEDOUT;
        if (ready > 0)
            break;
    }
    for (size_t i = 0; i < count; i++)
        fds[i].revents = all[i + 1].revents;
    return 0;
}

int hw_poll_one(int fd, short events, hw_deadline deadline)
{
    return hw_poll(&(struct pollfd){ .fd = fd, .events = events }, 1, deadline);
}

typedef struct hw_cond_waiter {
    LIST_ENTRY(hw_cond_waiter) link;
    int flag_fd;
} hw_cond_waiter;

/* No wait on a pthread_cond_t can also watch a descriptor, so such a waiter gets a flag. */
int hw_cond_wait(hw_cond *cond, pthread_mutex_t *mutex, hw_deadline deadline)
{
    hw_cond_waiter waiter = { .flag_fd = -1 };
    if (deadline.cancel_fd < 0 || hw_flag_new(&waiter.flag_fd, NULL) < 0) {
        hw_deadline until = deadline.cancel_fd < 0
                                ? deadline
                                : hw_deadline_within(deadline, NO_DESCRIPTOR_PAUSE_MS);
        (void)hw_cond_wait_ms(&cond->plain, mutex, hw_deadline_left_ms(until));
        return hw_deadline_check(deadline);
    }
    LIST_INSERT_HEAD(&cond->cancellable, &waiter, link);
    pthread_mutex_unlock(mutex);
    int rc = hw_poll_one(waiter.flag_fd, POLLIN, deadline);
    pthread_mutex_lock(mutex);
    LIST_REMOVE(&waiter, link);
    hw_fd_close(&waiter.flag_fd);
    return rc;
}

void hw_cond_broadcast(hw_cond *cond)
{
    pthread_cond_broadcast(&cond->plain);
    for (hw_cond_waiter *w = LIST_FIRST(&cond->cancellable); w; w = LIST_NEXT(w, link))
        hw_flag_raise(w->flag_fd);
}

int hw_long_lock_take(hw_long_lock *lock, hw_deadline deadline)
{
    HW_LOCK(&lock->mutex);
    int rc = 0;
    while (rc == 0 && lock->is_held)
        rc = hw_cond_wait(&lock->released, &lock->mutex, deadline);
    lock->is_held |= rc == 0;
    return rc;
}

void hw_long_lock_release(hw_long_lock *lock)
{
    HW_LOCK(&lock->mutex);
    lock->is_held = false;
    hw_cond_broadcast(&lock->released);
}

bool hw_cond_wait_ms(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t ms)
{
    int64_t at_ns = hw_now_ns() + ms * HW_NS_PER_MS;
    struct timespec at = { at_ns / NS_PER_SECOND, at_ns % NS_PER_SECOND };
    return pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &at) == 0;
}

int hw_flag_new(int *out_fd, hw_error *err)
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0)
        return hw_fail_errno(err, "create an event descriptor");
    *out_fd = fd;
    return 0;
}

void hw_flag_raise(int fd)
{
    int saved = errno;
    (void)eventfd_write(fd, 1);
    errno = saved;
}

void hw_flag_lower(int fd)
{
    eventfd_t count;
    (void)eventfd_read(fd, &count);
}

bool hw_flag_is_raised(int fd)
{
    return fd >= 0 && poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

int hw_thread_start(void *(*function)(void *), void *argument, pthread_t *out, hw_error *err)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(out, NULL, function, argument);
    int rc = errno ? hw_fail_errno(err, "start a thread") : 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return rc;
}
