/* A command in a pod, and its streams. Attach would copy all of the output into the node's logs. */
#pragma once

#include "backends/backend.h"
#include "backends/kubernetes/client.h"

/*
 * The WebSocket subprotocols v4 and v5.channel.k8s.io: each binary message starts with the number
 * of a channel. Nothing here touches a connection.
 */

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

/* ---- The command ---- */

/* Start from { .sending = PTHREAD_MUTEX_INITIALIZER }, and do not move it. One reader, any writers.
 */
typedef struct hw_exec {
    hw_connection *connection;
    hw_frames frames;
    pthread_mutex_t sending;
    bool ended;

    int64_t ping_interval_ms; /* may be set before opening; 0 for the usual one */
    bool is_pinging;
    int stop_fd;
    pthread_t pinger;
} hw_exec;

int hw_exec_open(hw_exec *exec, hw_kube *kube, const char *pod, const char *const *argv,
                 hw_deadline deadline, hw_error *err);
/* As `read` and `write` of a backend. */
int hw_exec_read(hw_exec *exec, hw_output_fn *sink, void *context);
int hw_exec_write(hw_exec *exec, const void *data, size_t size, hw_deadline deadline);
void hw_exec_clear(hw_exec *exec);
