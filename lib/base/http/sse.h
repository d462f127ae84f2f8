/* Reads server-sent events from a stream that arrives in pieces of any size. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

typedef struct hw_sse_event {
    const char *name; /* "message" unless the stream names it */
    const char *data; /* NUL-terminated */
    size_t size;
} hw_sse_event;

/* Set the first three members, and leave the rest zero. */
typedef struct hw_sse {
    size_t limit; /* of one event, in bytes */
    /* Anything but 0 stops the feeding, and is its result. */
    int (*on_event)(void *context, const hw_sse_event *event, hw_error *err);
    void *context;

    hw_buf last_id;   /* for Last-Event-ID */
    int64_t retry_ms; /* how long the server wants us to wait before we come back, or 0 */

    hw_buf line, name, data, id;
    bool began, after_return;
} hw_sse;

void hw_sse_clear(hw_sse *sse);
#define HW_AUTO_SSE __attribute__((cleanup(hw_sse_clear)))

/*
 * -EFBIG past the limit. An event that the stream's end cuts short is never delivered. It takes the
 * hw_sse as `void *` so that it can be a request's `on_line`.
 */
int hw_sse_feed(void *context, const char *data, size_t size, hw_error *err);
