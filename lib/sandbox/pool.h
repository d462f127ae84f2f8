/*
 * Where runs get their sandboxes, and leave them. With `sandbox.pool` set, some are kept started,
 * and used ones are destroyed in the background. None is ever handed out twice. Thread-safe.
 */
#pragma once

#include "sandbox/sandbox.h"

typedef struct hw_pool hw_pool;

/* Starts filling at once. A size of 0 takes no thread. */
int hw_pool_new(hw_sandbox_host *host, size_t size, hw_pool **out, hw_error *err);
/* From now on it keeps none started. Never waits. */
void hw_pool_close(hw_pool *pool);
/* Returns once all its sandboxes are gone. */
void hw_pool_free(hw_pool *pool);

/* One that is waiting, else one started now. */
int hw_pool_take(hw_pool *pool, hw_control control, hw_sandbox **out, hw_error *err);
/* Takes the sandbox over, to destroy it. A failure here means that something is left behind. */
int hw_pool_retire(hw_pool *pool, hw_sandbox *sandbox, hw_error *err);

/* Waits until it is full and has nothing left to destroy, or until a start fails. */
int hw_pool_settle(hw_pool *pool, int cancel_fd, hw_error *err);
/* {"size", "ready", "warm_starts", "cold_starts"} */
hw_json *hw_pool_status(hw_pool *pool);

/* Holds the sandbox that a run or a session is using. For one thread at a time. */

/* Set `pool`; zero the rest. It must not move. */
typedef struct hw_sandbox_slot {
    hw_pool *pool;
    hw_sandbox *sandbox;

    bool is_prefetching; /* a thread is getting one, and owns the rest and `sandbox` */
    pthread_t thread;
    hw_events *events;
    int cancel_fd;
    int done_fd;
    int rc;
    hw_error why;
} hw_sandbox_slot;

static inline bool hw_sandbox_slot_is_empty(const hw_sandbox_slot *slot)
{
    return !slot->is_prefetching && !slot->sandbox;
}

/*
 * Gets a sandbox in the background, unless there is one: for a caller who has other things to wait
 * for first. `events`, which may be NULL, must last until the slot is filled or emptied.
 */
void hw_sandbox_slot_prefetch(hw_sandbox_slot *slot, hw_events *events);
/* Sets `sandbox`, to the one that is there, or was prefetched, or is started now. */
int hw_sandbox_slot_fill(hw_sandbox_slot *slot, hw_control control, hw_error *err);
/* Stops any prefetch, and retires the sandbox. The slot can be used again. */
int hw_sandbox_slot_empty(hw_sandbox_slot *slot, hw_error *err);
