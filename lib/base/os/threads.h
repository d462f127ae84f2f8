/* Threads that nobody waits for one by one. Thread-safe. */
#pragma once

#include "base/os/deadline.h"

typedef struct hw_threads {
    pthread_mutex_t mutex;
    pthread_cond_t all_ended;
    size_t count;
    bool has_ended_thread;
    pthread_t ended_thread; /* the last to end, which nobody has joined yet */
} hw_threads;

/* clang-format off */
#define HW_THREADS_INIT { .mutex = PTHREAD_MUTEX_INITIALIZER, .all_ended = PTHREAD_COND_INITIALIZER }
/* clang-format on */

int hw_threads_spawn(hw_threads *threads, void (*work)(void *), void *argument, hw_error *err);
/* Returns once each has exited. */
void hw_threads_join(hw_threads *threads);
