/*
 * Carries events to the embedder's callback on a thread of its own, so that a slow listener can
 * never delay a timeout. Thread-safe. Every function accepts NULL, which means that nobody listens.
 */
#pragma once

#include "base/json/json.h"

typedef struct hw_events hw_events;

/* `record`, which may be NULL, gets every event too: at once, on the thread that posts it. */
int hw_events_new(const hw_hooks *hooks, hw_event_fn *record, void *context, hw_events **out,
                  hw_error *err);
/* Delivers what is still queued. */
void hw_events_free(hw_events *events);

/* `type` must be static. The queue has no limit of its own: bound what you post. */
void hw_events_post(hw_events *events, const char *type, const char *data, size_t size);
void hw_events_post_json(hw_events *events, const char *type, const hw_json *data);
/* Posts {"message": text}. */
HW_PRINTF(3, 4) void hw_events_say(hw_events *events, const char *type, const char *format, ...);

/* Lets the queue drain, then delivers nothing more until the matching release. */
void hw_events_hold(hw_events *events);
void hw_events_release(hw_events *events);
