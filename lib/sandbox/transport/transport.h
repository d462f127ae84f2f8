/* How requests leave a sandbox and responses reach it. It knows nothing of their meaning. */
#pragma once

#include "backends/backend.h"
#include "base/os/allowance.h"

/* Room in a message for what surrounds its value. */
#define HW_ENVELOPE_SIZE 4096

/* The guest's uid and gid: by convention "nonroot". Unlike nobody's, no host process has it. */
#define HW_GUEST_ID 65532

#define HW_MAX_REQUEST_ID 64

typedef struct hw_request {
    char id[HW_MAX_REQUEST_ID + 1]; /* empty if it cannot be answered */
    hw_buf body;
    hw_share share;       /* covers it. A transport may wait for it to grow, */
    hw_deadline patience; /* until this */
    bool unreadable;
    hw_error why; /* if unreadable */
} hw_request;

/* For transports. Each says in `why` what is wrong. A NUL must come somewhere after `name`. */
int hw_request_set_id(hw_request *request, const char *name, size_t size);
int hw_request_refuse_size(hw_request *request, int64_t max_message);

typedef struct hw_transport hw_transport;

typedef struct hw_transport_ops {
    const char *name;
    /* Fills in who the guest runs as, and what it has mounted. */
    void (*equip)(hw_transport *self, hw_container_spec *spec);
    /* Once the guest is ready, and before any program. -EXDEV if it cannot reach this guest. */
    int (*connect)(hw_transport *self, hw_container *container, hw_deadline deadline,
                   hw_error *err);
    /* Adds what it decides to the run's account of protections. */
    void (*describe)(const hw_transport *self, hw_json *protections);

    /* Optional: a request that came on the container's output; NULL if it was too large. */
    void (*receive)(hw_transport *self, const char *text, size_t size);

    /* From now on, calls `notify`, on any thread, whenever there may be a request to take. */
    int (*listen)(hw_transport *self, void (*notify)(void *), void *listener, hw_error *err);
    /* Admits no further requests. Says whether any that were sent may be left to take. */
    bool (*stop_listening)(hw_transport *self);

    /* One thread at a time. `*more` says whether to come back without a `notify`. */
    bool (*take)(hw_transport *self, hw_request *request, bool *more);
    /* Thread-safe, as is the next. May wait for the guest to catch up. */
    int (*reply)(hw_transport *self, const char *id, const hw_buf *body, hw_error *err);
    /* Optional: the guest has read this response. False if there is no such response. */
    bool (*acknowledge)(hw_transport *self, const char *id);

    /* Optional: fails if the host has left it no room for requests. */
    int (*check)(hw_transport *self, hw_error *err);

    /* Frees it in every case. The container must be gone. */
    int (*destroy)(hw_transport *self, hw_error *err);
} hw_transport_ops;

/* The bytes of the messages on a container's output that start with `name`, up to an empty one. */
typedef struct hw_transfer_buffer {
    char name[16];
    hw_buf data;
    bool is_whole;
} hw_transfer_buffer;

/* First member of each transport's private struct. */
struct hw_transport {
    const hw_transport_ops *ops;
    /* How files travel: through two folders, or else into `incoming`, while that is set. */
    const char *workspace_path, *input_path; /* on the host; no guest can replace either */
    hw_transfer_buffer *incoming;
    hw_call_pipes pipes; /* of `socket`; the other transports have none */
};

/* ---- The `stream` transport: calls travel on the container's standard streams ---- */

/* `config` must outlive it. */
int hw_stream_new(const hw_sandbox_config *config, hw_transport **out, hw_error *err);

/*
 * ---- The `socket` transport ----
 *
 * The guest's runner has a pipe to the host and one back, on which it makes one small call at a
 * time. Other calls, and output files, travel as with `stream`. Inputs are in a shared folder.
 */

/* `config` must outlive it. Its `pipes` are set once the container has started. */
int hw_socket_new(const char *sandbox_name, const hw_sandbox_config *config, hw_id mark,
                  hw_transport **out, hw_error *err);

/*
 * 0, -EAGAIN if there is no request, or -EPIPE if there will be none. A guest can hold this and the
 * next up until it is killed, so they are not for the thread that keeps its time.
 */
int hw_socket_take(const hw_transport *transport, int64_t max_message, hw_request *request);
/* Waits for bytes that the guest was asked to send bare. Their number, or a negative errno. */
ssize_t hw_socket_read(const hw_transport *transport, void *data, size_t size,
                       hw_deadline deadline);
/* For such bytes, lets the pipe hold that many, if the kernel does. 0 gives its usual size. */
void hw_socket_widen(const hw_transport *transport, size_t size);
/* A cancel, or a guest that waits no more, is no failure. SIGPIPE must be blocked. */
int hw_socket_reply(const hw_transport *transport, const hw_buf *body, int cancel_fd,
                    hw_error *err);
