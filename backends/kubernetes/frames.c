#include "backends/kubernetes/frames.h"

#include <string.h>
#include <sys/param.h>
#include <wslay/wslay.h>

#include "base/digest.h"

/* The server holds a whole message in memory, and refuses one of over 32 MiB. */
#define MAX_INPUT_PER_MESSAGE ((size_t)1 << 16)
#define MAX_STATUS 4096

enum {
    CHANNEL_STDIN,
    CHANNEL_STDOUT,
    CHANNEL_STDERR,
    CHANNEL_STATUS
};

typedef struct wslay_frame_context framer;
HW_DEFINE_CLEANUP(framer, wslay_frame_context_free)

/* ---- To the pod ---- */

static ssize_t append(const uint8_t *data, size_t size, int flags, void *context)
{
    (void)flags;
    hw_buf *out = context;
    hw_buf_add(out, data, size);
    return out->failed ? -1 : (ssize_t)size;
}

static int make_mask(uint8_t *mask, size_t size, void *context)
{
    (void)context;
    return hw_random(mask, size, NULL) < 0 ? -1 : 0;
}

static int pack(hw_buf *out, uint8_t opcode, const hw_buf *payload)
{
    static const struct wslay_frame_callbacks callbacks = { append, NULL, make_mask };
    HW_AUTO(framer) *wslay = NULL;
    struct wslay_frame_iocb frame = {
        .fin = 1,
        .opcode = opcode,
        .mask = 1,
        .payload_length = payload->size,
        .data = (const uint8_t *)hw_buf_text(payload),
        .data_length = payload->size,
    };
    if (payload->failed || wslay_frame_context_init(&wslay, &callbacks, out) != 0)
        return -ENOMEM;
    return wslay_frame_send(wslay, &frame) == (ssize_t)payload->size ? 0 : -ENOMEM;
}

int hw_frames_pack_input(hw_buf *out, const void *data, size_t size)
{
    int rc = 0;
    for (size_t done = 0; rc == 0 && done < size; done += MAX_INPUT_PER_MESSAGE) {
        HW_AUTO_BUF hw_buf message = { 0 };
        hw_buf_add_char(&message, CHANNEL_STDIN);
        hw_buf_add(&message, (const char *)data + done, MIN(size - done, MAX_INPUT_PER_MESSAGE));
        rc = pack(out, WSLAY_BINARY_FRAME, &message);
    }
    return rc;
}

int hw_frames_pack_pong(hw_buf *out, const hw_buf *ping)
{
    return pack(out, WSLAY_PONG, ping);
}

/* ---- From the pod ---- */

static ssize_t give(uint8_t *data, size_t room, int flags, void *context)
{
    (void)flags;
    hw_frames *frames = context;
    size_t size = MIN(room, frames->unread_size);
    memcpy(data, frames->unread, size);
    frames->unread += size;
    frames->unread_size -= size;
    return size > 0 ? (ssize_t)size : -1;
}

static void take_data(hw_frames *frames, const char *data, size_t size, hw_output_fn *sink,
                      void *context)
{
    if (!frames->has_channel && size > 0) {
        frames->has_channel = true;
        frames->channel = (unsigned char)*data++;
        size--;
    }
    if (size == 0)
        return;
    bool is_output = frames->channel == CHANNEL_STDOUT || frames->channel == CHANNEL_STDERR;
    frames->has_output |= is_output;
    if (is_output)
        sink(context, frames->channel == CHANNEL_STDOUT ? HW_STDOUT : HW_STDERR, data, size);
    else if (frames->channel == CHANNEL_STATUS)
        hw_buf_add(&frames->status, data, MIN(size, MAX_STATUS - frames->status.size));
}

static int take_piece(hw_frames *frames, const struct wslay_frame_iocb *piece, hw_output_fn *sink,
                      void *context)
{
    bool is_first = frames->frame_done == 0;
    frames->frame_done += piece->data_length;
    bool is_last = frames->frame_done == piece->payload_length;
    if (is_last)
        frames->frame_done = 0;

    switch (piece->rsv ? UINT8_MAX : piece->opcode) {
    case WSLAY_BINARY_FRAME:
    case WSLAY_CONTINUATION_FRAME:
        take_data(frames, (const char *)piece->data, piece->data_length, sink, context);
        frames->has_channel &= !(is_last && piece->fin);
        return 0;
    case WSLAY_PING:
        if (is_first)
            hw_buf_clear(&frames->ping);
        hw_buf_add(&frames->ping, piece->data, piece->data_length);
        frames->owes_pong = is_last;
        return 0;
    case WSLAY_PONG:
        return 0;
    case WSLAY_CONNECTION_CLOSE:
        return -EPIPE;
    default:
        return -EPROTO;
    }
}

int hw_frames_feed(hw_frames *frames, const char *data, size_t size, hw_output_fn *sink,
                   void *context)
{
    static const struct wslay_frame_callbacks callbacks = { .recv_callback = give };
    if (!frames->wslay && wslay_frame_context_init(&frames->wslay, &callbacks, frames) != 0)
        return -ENOMEM;
    frames->unread = data;
    frames->unread_size = size;
    int rc = 0;
    while (rc == 0) {
        struct wslay_frame_iocb piece = { 0 };
        ssize_t got = wslay_frame_recv(frames->wslay, &piece);
        if (got >= 0)
            rc = take_piece(frames, &piece, sink, context);
        else if (got != WSLAY_ERR_WANT_READ)
            rc = -EPROTO;
        else if (frames->unread_size == 0)
            break;
    }
    return rc;
}

void hw_frames_clear(hw_frames *frames)
{
    wslay_frame_context_free(frames->wslay);
    hw_buf_clear(&frames->status);
    hw_buf_clear(&frames->ping);
}
