/* Private to the Streamable HTTP transport. */
#pragma once

#include "base/http/http.h"
#include "base/http/sse.h"
#include "tools/mcp/link.h"

typedef struct hw_mcp_http_link {
    hw_mcp_link link;
    char session[1024]; /* set by the handshake; empty if the server keeps none */

    int stop_fd;
    pthread_t watcher;
    bool has_watcher;
    atomic_bool watcher_busy;
    hw_json *subscription;
} hw_mcp_http_link;

/* One HTTP request, and what has come back. Set the first five members. */
typedef struct hw_mcp_trip {
    hw_mcp_http_link *link;
    const char *verb;
    const hw_json *message;    /* to send, or NULL */
    hw_mcp_exchange *exchange; /* whose response is awaited, or NULL */
    hw_deadline deadline;

    bool watches; /* while it is open, changes are heard of */
    bool sent, streams;
    hw_http_response response;
    hw_buf body;
    hw_sse events;
} hw_mcp_trip;

/* Any status is a success. Made again, it takes up its stream after the last event. */
int hw_mcp_trip_make(hw_mcp_trip *trip, hw_error *err);
void hw_mcp_trip_clear(hw_mcp_trip *trip);
#define HW_AUTO_TRIP __attribute__((cleanup(hw_mcp_trip_clear)))
