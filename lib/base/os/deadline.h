/* Clocks, and waits that always end: at a time, or when a descriptor says to give up. */
#pragma once

#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "base/error.h"

#define HW_NS_PER_MS INT64_C(1000000)

/* Monotonic. */
int64_t hw_now_ns(void);
/* Since the Unix epoch. */
int64_t hw_wall_ms(void);

/* RFC 3339 in UTC, with milliseconds. */
typedef struct hw_timestamp {
    char text[40];
} hw_timestamp;
hw_timestamp hw_timestamp_of(int64_t wall_ms);

typedef struct hw_deadline {
    int64_t at_ns;
    int cancel_fd; /* cancels by becoming readable; -1 for none */
} hw_deadline;

hw_deadline hw_deadline_in(int64_t ms, int cancel_fd);
/* For a wait that only `cancel_fd` ends. */
hw_deadline hw_deadline_never(int cancel_fd);
/* The earlier of `deadline` and `ms` from now. */
hw_deadline hw_deadline_within(hw_deadline deadline, int64_t ms);
/* Rounded up, and never negative. */
int hw_deadline_left_ms(hw_deadline deadline);
/* 0, -ECANCELED or -ETIMEDOUT. */
int hw_deadline_check(hw_deadline deadline);

/* Waits for any of at most 8 descriptors. 0, -ECANCELED or -ETIMEDOUT; those two come first. */
int hw_poll(struct pollfd *fds, size_t count, hw_deadline deadline);
int hw_poll_one(int fd, short events, hw_deadline deadline);

/* A condition variable whose waits a cancel ends too. Start from { 0 }. */
typedef struct hw_cond {
    pthread_cond_t plain;
    LIST_HEAD(, hw_cond_waiter) cancellable;
} hw_cond;

/* Both with `mutex` held. The wait gives 0, which may be spurious, -ECANCELED or -ETIMEDOUT. */
int hw_cond_wait(hw_cond *cond, pthread_mutex_t *mutex, hw_deadline deadline);
void hw_cond_broadcast(hw_cond *cond);

/* A lock that is held across long work, so that a wait for it must be able to end. From { 0 }. */
typedef struct hw_long_lock {
    pthread_mutex_t mutex;
    hw_cond released;
    bool is_held;
} hw_long_lock;

/* 0 with it held, -ECANCELED or -ETIMEDOUT. */
int hw_long_lock_take(hw_long_lock *lock, hw_deadline deadline);
void hw_long_lock_release(hw_long_lock *lock);

/* Returns false if `ms` passed without a signal. */
bool hw_cond_wait_ms(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t ms);

/* A flag that poll() can wait for: an eventfd. Raising it is async-signal-safe. */
int hw_flag_new(int *out_fd, hw_error *err);
void hw_flag_raise(int fd);
void hw_flag_lower(int fd);
bool hw_flag_is_raised(int fd);

/* Starts a thread with all signals blocked, so that the embedder's handlers never run on it. */
int hw_thread_start(void *(*function)(void *), void *argument, pthread_t *out, hw_error *err);
