/* The place of one sandbox: a run's, or a session's for all its steps. For one thread at a time. */
#pragma once

#include "sandbox/pool.h"

/* Set `pool`; zero the rest. It must not move. */
typedef struct hw_sandbox_slot {
    hw_pool *pool;
    hw_sandbox *sandbox;

    bool ordered; /* a thread is fetching one, and owns the rest and `sandbox` */
    pthread_t thread;
    hw_events *events;
    int cancel_fd;
    int done_fd;
    int rc;
    hw_error why;
} hw_sandbox_slot;

/*
 * Has a sandbox fetched in the background, unless there is one: for a caller who has other things
 * to wait for first. `events`, which may be NULL, must last until the slot is occupied or vacated.
 */
void hw_sandbox_slot_prefetch(hw_sandbox_slot *slot, hw_events *events);
/* Sets `sandbox`, to the one that is there, or was ordered, or is fetched now. */
int hw_sandbox_slot_fill(hw_sandbox_slot *slot, hw_control control, hw_error *err);
/* Calls off any order, and retires the sandbox. The slot can be used again. */
int hw_sandbox_slot_empty(hw_sandbox_slot *slot, hw_error *err);
