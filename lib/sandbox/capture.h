/* Keeps the head and the tail of one output stream, within a limit. */
#pragma once

#include "base/events.h"

/* Set the first three members; zero the rest. */
typedef struct hw_capture {
    const char *name; /* the type of its events */
    size_t limit;
    hw_events *events;

    uint64_t total;
    uint64_t escaped; /* of those bytes, the ones that JSON spells out */
    hw_buf head;      /* passed on as it comes */
    hw_buf tail;      /* passed on at the end, when it is known to be the tail */
} hw_capture;

void hw_capture_add(hw_capture *capture, const char *data, size_t size);
/* Passes on the tail, and returns all that was kept, which fits the limit. */
hw_json *hw_capture_finish(hw_capture *capture);
void hw_capture_clear(hw_capture *capture);

/* The most that what is kept can take as JSON text. */
size_t hw_capture_cost(const hw_capture *capture);

static inline bool hw_capture_is_truncated(const hw_capture *capture)
{
    return capture->total > capture->limit;
}
