/*
 * Where runs get their sandboxes, and leave them. With `sandbox.pool` set, some are kept started,
 * and used ones are destroyed in the background. None is ever handed out twice. Thread-safe.
 */
#pragma once

#include "sandbox/sandbox.h"

typedef struct hw_pool hw_pool;

/* Starts filling at once. A size of 0 takes no thread. */
int hw_pool_new(hw_sandbox_host *host, size_t size, hw_pool **out, hw_error *err);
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
