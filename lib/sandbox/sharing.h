/*
 * Remembers that an engine cannot see the host's folders, so that `transport: auto` finds it out
 * once. A memory that is out of date costs only speed, since the stream works everywhere.
 */
#pragma once

#include "backends/backend.h"

/* Start from { 0 } and a mutex. Thread-safe. */
typedef struct hw_sharing {
    pthread_mutex_t mutex;
    bool consulted; /* the cache, or need not be */
    bool ruled_out;
    hw_error why;
} hw_sharing;

/* Whether `files` is known not to work here, and if so why. */
bool hw_sharing_is_ruled_out(hw_sharing *sharing, hw_backend *backend, hw_error *why);
void hw_sharing_rule_out(hw_sharing *sharing, hw_backend *backend, const hw_error *why);
/* Makes the next start try `files` again. */
void hw_sharing_forget(hw_sharing *sharing, hw_backend *backend);
