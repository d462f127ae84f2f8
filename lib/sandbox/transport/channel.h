/* Messages over a container's standard streams; docs/bridge.md has the format. */
#pragma once

#include "backends/backend.h"
#include "base/json/json.h"

#define HW_PROTOCOL_VERSION 1

typedef enum hw_message_kind {
    HW_MESSAGE_BOOT = 'B',
    HW_MESSAGE_CONTROL = 'C',
    HW_MESSAGE_DATA = 'D',
    HW_MESSAGE_FILES = 'F',
    HW_MESSAGE_INTERRUPT = 'I',
    HW_MESSAGE_LOOK = 'L',
    HW_MESSAGE_REQUEST = 'Q',
    HW_MESSAGE_RESPONSE = 'R',
} hw_message_kind;

int hw_channel_send(hw_container *container, hw_message_kind kind, const hw_buf *body,
                    hw_deadline deadline);

typedef struct hw_channel_assembly {
    hw_buf text;
    bool too_large;
} hw_channel_assembly;

/* Picks the guest's frames out of one output stream. Set the members up to `context`; zero the
 * rest. */
typedef struct hw_channel_reader {
    hw_id mark;
    size_t max_message;
    void (*on_output)(void *context, const char *data, size_t size);
    /* `text` is NULL for a message that was too large. */
    void (*on_message)(void *context, const char *text, size_t size);
    /* Likewise. Without it, request frames are mere output. */
    void (*on_request)(void *context, const char *text, size_t size);
    void *context;

    hw_buf held; /* what may be the start of a frame */
    hw_channel_assembly message,
        request; /* two processes send them, so their frames may alternate */
} hw_channel_reader;

void hw_channel_reader_feed(hw_channel_reader *reader, const char *data, size_t size);
/* At the stream's end: passes on what was held back. */
void hw_channel_reader_finish(hw_channel_reader *reader);
void hw_channel_reader_clear(hw_channel_reader *reader);

/* ---- Reading what the guest sends ---- */

/* A control message, within the limits that follow from `max_message`. Its `value` stays text. */
int hw_message_parse(const char *text, size_t size, int64_t max_message, hw_json **out,
                     hw_error *err);

/* At least the memory that parsing this text can take. */
size_t hw_message_cost(const hw_buf *text, int64_t max_message);

/*
 * Reads {"tool", "arguments", "step", "ack"}, of which all but the first are optional. On failure
 * `*out` may still be set, to an object with just the tool's name, for the record.
 */
int hw_message_parse_request(const hw_buf *text, int64_t max_message, hw_json **out, hw_error *err);
