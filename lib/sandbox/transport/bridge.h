/* Serves one step's requests, concurrently, over any transport. */
#pragma once

#include "sandbox/transport/transport.h"

typedef struct hw_bridge hw_bridge;

typedef struct hw_bridge_handler {
    /*
     * Runs on many threads at once. `fault` is NULL unless the request was malformed, in which case
     * `request` may lack any member. Returns the response, which it grows the result's share to
     * cover, or NULL to serve nothing more.
     */
    hw_json *(*answer)(void *context, const hw_json *request, const char *fault,
                       const hw_call_shares *shares);
    void *context;
    int64_t failed_step; /* the latest, or 0: a request that is left from then is refused */
    int wake_fd;         /* a flag to raise if the bridge breaks, or is drained */
} hw_bridge_handler;

int hw_bridge_open(hw_transport *transport, int64_t max_message, hw_bridge_handler handler,
                   hw_bridge **out, hw_error *err);

/* Fails once a response could not be delivered. */
int hw_bridge_check(hw_bridge *bridge, hw_error *err);

/* Admits no more requests. It is drained once those that were sent have been answered. */
void hw_bridge_drain(hw_bridge *bridge);
bool hw_bridge_is_drained(hw_bridge *bridge);

/* Drops the requests that were not taken, and waits for the handler to return from the others. */
void hw_bridge_free(hw_bridge *bridge);
