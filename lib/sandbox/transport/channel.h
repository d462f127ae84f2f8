/*
 * Messages over a container's standard streams. A sandbox starts before it knows its program, takes
 * any number of steps, and exits at the end of its input.
 *
 * Host to guest, on stdin: a byte for the kind, four for the size (big-endian), and the body.
 *
 *   B  first the runner's bytecode, if a guest of this very image has sent it, or else nothing;
 *      then its modules: name, NUL, source, NUL, and so on
 *   C  first the setup: {"protocol", "mark", "transport", "inherits", "max_message", "seccomp"
 *      (BPF in hexadecimal), "bytecode", "preload", "spare", "offline"}; then each step: {"step",
 *      "after_failure", "last", "filename", "code", "tools"}, any "vars" and "var_types", and
 *      "seed" and the earlier "clock" if it may be run again
 *   I  interrupt the step
 *   L  under `files`: look for responses/.proof again, and answer by renaming
 *      requests/.proof-looked to .proof-1 or .proof-0
 *   R  a response; see stream.c
 *   F  an order to move files, and D a chunk of them; see ../tar_transfer.c
 *
 * Guest to host, in frames among the program's output: 0xFF, the sandbox's random mark (16 bytes),
 * the kind (C, or Q for a request), flags (1 first, 2 last), the payload's size (2, big-endian).
 * A frame has at most 4,096 bytes, which a pipe never mixes with another write. The mark guards
 * only against accidents: a program that forges frames misreports nothing but itself.
 *
 * A C message is JSON, on stdout but for `flushed`. By its "type":
 *
 *   (none)   "bytecode" in base64, if the setup asks for it; only as the first message
 *   ready    a step may come; "seen" has the "seccomp", "gvisor" and "memory" that it observes
 *   flushed  all of the step's stderr is before this
 *   result   "step", "value", "types", "error", "final", "files" (false if there can be none),
 *            "clock", "alone", and "busy" if the program would not stop after its answer
 *   exit     the program died: "code" (negative for a signal), and "oom"
 *
 * A step ends on `result` or `exit`. As they travel in the output, its end is ordered with that
 * output, and needs no wait for the container's exit.
 */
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

/* A control message. Its `value` stays text. */
int hw_message_parse(const char *text, size_t size, hw_json **out, hw_error *err);

/* At least the memory that parsing this text can take. */
size_t hw_message_cost(const hw_buf *text);

/*
 * Reads {"tool", "arguments", "step", "ack"}, of which all but the first are optional. On failure
 * `*out` may still be set, to an object with just the tool's name, for the record.
 */
int hw_message_parse_request(const hw_buf *text, hw_json **out, hw_error *err);
