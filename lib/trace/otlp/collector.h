/*
 * Requests to a collector. Each has a connection of its own, which can be made ahead of time, so
 * that a process that is ending has only to write its last spans: the kernel delivers them.
 */
#pragma once

#include "trace/otlp/variables.h"

/* One thread uses it, but for hw_collector_hurry(). */
typedef struct hw_collector {
    const hw_otlp_settings *settings;
    hw_connection *connection; /* that has had no request yet; or NULL */
    bool has_http;             /* owes hw_http_stop() */
    bool drops_connections;    /* the last try to make one timed out */
    bool is_slow;              /* it has not answered in a hurry, so nobody waits for it again */

    pthread_mutex_t mutex; /* guards the rest */
    bool is_hurried;
    int64_t give_up_ns; /* when the present wait ends, in a hurry */
    int timer_fd;       /* which ends it */
} hw_collector;

/* Loads nothing, and contacts nobody. Clear it even after a failure. */
int hw_collector_init(hw_collector *collector, const hw_otlp_settings *settings, hw_error *err);
void hw_collector_clear(hw_collector *collector);

/* Makes the next request's connection, unless that is there. */
int hw_collector_connect(hw_collector *collector, hw_error *err);
/* -EAGAIN if the same request may do better later, and after at least `*retry_after_ms`. */
int hw_collector_send(hw_collector *collector, const hw_buf *body, int64_t *retry_after_ms,
                      hw_error *err);

/* From any thread: from now on, each wait is only as long as a live collector needs. */
void hw_collector_hurry(hw_collector *collector);
