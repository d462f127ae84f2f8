/*
 * The WebSocket subprotocols v4 and v5.channel.k8s.io: each binary message starts with the number
 * of a channel. Nothing here touches a connection.
 */
#pragma once

#include "backends/backend.h"

/* Appends frames that carry `data` to the standard input. */
int hw_frames_pack_input(hw_buf *out, const void *data, size_t size);
int hw_frames_pack_pong(hw_buf *out, const hw_buf *ping);

/* Start from { 0 }. It must not move. */
typedef struct hw_frames {
    hw_buf status; /* how the command ended, as JSON; empty until it has */
    hw_buf ping;   /* the payload of the latest */
    bool owes_pong;
    bool has_output; /* the command has written something */

    struct wslay_frame_context *wslay;
    const char *unread;
    size_t unread_size;
    uint64_t frame_done;
    bool has_channel;
    unsigned char channel;
} hw_frames;

/* Takes the stream in pieces of any size. -EPIPE after a close, -EPROTO for a malformed one. */
int hw_frames_feed(hw_frames *frames, const char *data, size_t size, hw_output_fn *sink,
                   void *context);
void hw_frames_clear(hw_frames *frames);
