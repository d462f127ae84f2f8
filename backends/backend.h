/*
 * A backend starts and destroys hardened containers, and carries their standard streams. It knows
 * nothing of programs, tools or the bridge. One backend serves many threads.
 */
#pragma once

#include <sys/types.h>

#include "base/os/deadline.h"
#include "base/os/events.h"
#include "config/config.h"

typedef struct hw_backend hw_backend;
typedef struct hw_container hw_container;

typedef struct hw_mount {
    const char *source; /* on the host */
    const char *target;
    bool read_only;
} hw_mount;

/* What differs between sandboxes. Everything else comes from the backend's hw_sandbox_config. */
typedef struct hw_container_spec {
    const char *name;
    const char *const *argv; /* NULL-terminated */
    uid_t uid;
    gid_t gid;
    const hw_mount *mounts; /* parents first */
    size_t mount_count;
    int64_t
        workspace_bytes; /* of a tmpfs on the engine's side; 0 if /workspace is among the mounts */
    int64_t lifetime_ms; /* past this, anyone may remove it */
    int64_t input_bytes; /* likewise, for /workspace/input */
    int wake_fd;         /* a flag to raise when the container runs out of memory */
    bool wants_call_pipes; /* see `open_call_pipes` */
    size_t alternative;    /* see `count_alternatives` */
} hw_container_spec;

typedef enum hw_stream {
    HW_STDOUT,
    HW_STDERR,
    HW_STREAM_COUNT
} hw_stream;
typedef void hw_output_fn(void *context, hw_stream stream, const char *data, size_t size);

/* Neither blocks. */
typedef struct hw_call_pipes {
    int requests_fd, responses_fd;
} hw_call_pipes;

#define HW_NO_CALL_PIPES ((hw_call_pipes){ -1, -1 })

/* How one operation may be watched and cancelled. */
typedef struct hw_control {
    int cancel_fd;
    hw_events *events;
} hw_control;

typedef struct hw_backend_ops {
    /* Adds what `doctor` should say of the engine to `checks`; fails if no sandbox can start. */
    int (*inspect)(hw_backend *self, hw_control control, hw_json *checks, hw_error *err);
    /* Optional. Appends what tells this engine from others, so that -EXDEV can be remembered. */
    int (*locate)(hw_backend *self, hw_buf *out, hw_error *err);
    /* Makes the image available, and puts its "image" and "id" into `report`. */
    int (*prepare_image)(hw_backend *self, hw_control control, hw_json *report, hw_error *err);
    /* Removes the containers of dead owners, and counts them. */
    int (*sweep)(hw_backend *self, hw_control control, int64_t *removed, hw_error *err);

    /*
     * Starts a container with every protection, or fails and leaves nothing behind. -EXDEV means
     * that the mounts cannot be shared with this engine.
     */
    int (*start)(hw_backend *self, const hw_container_spec *spec, hw_control control,
                 hw_container **out, hw_error *err);
    /*
     * Optional. After a start has failed: how many ways it has to start one, such as runtimes. The
     * next is then tried, and the first that works is kept.
     */
    size_t (*count_alternatives)(hw_backend *self);
    /*
     * Optional. Once the guest has been sent its setup: hands over our ends of two pipes whose
     * other ends the guest has. -EPIPE if it has ended.
     */
    int (*open_call_pipes)(hw_container *container, hw_deadline deadline, hw_call_pipes *out,
                           hw_error *err);
    /* Optional. Once the guest is ready, and before any program: fails unless all protections hold.
     */
    int (*confirm)(hw_container *container, bool is_gvisor, hw_deadline deadline, hw_error *err);
    /* Passes on some output without blocking: 0, -EAGAIN if there is none, -EPIPE at its end. */
    int (*read)(hw_container *container, hw_output_fn *sink, void *context);
    /* Writes to its standard input, in one piece. Thread-safe. */
    int (*write)(hw_container *container, const void *data, size_t size, hw_deadline deadline);
    /* Whether the kernel has killed anything in it for memory. The news can come late. */
    bool (*out_of_memory)(hw_container *container);
    /* Optional. The processor time that it has used, as its engine counts. It may take a second. */
    int (*cpu_time)(hw_container *container, int cancel_fd, int64_t *out_ns);
    /* Optional. Finds out why its output has ended; gives -ENOMEM if for lack of memory. */
    int (*explain_end)(hw_container *container, int cancel_fd, hw_error *why);
    /* Optional. Fails, with the cause, unless its engine still answers. */
    int (*ping)(hw_container *container, int cancel_fd, hw_error *err);
    /* Kills it, and waits until it is gone, or at least cut off and sure to go. */
    int (*remove)(hw_container *container, hw_error *err);
    /* After `remove`. */
    void (*release)(hw_container *container);

    void (*destroy)(hw_backend *self);
} hw_backend_ops;

/* First member of each backend's private struct. */
struct hw_backend {
    const hw_backend_ops *ops;
    size_t parallel_starts; /* how many a pool may overlap; 0 if they compete for this machine */
    hw_backend_kind kind;   /* never AUTO. hw_backend_new() sets this, and the next */
    const char *why_chosen;
};

/* First member of each backend's private container struct. */
struct hw_container {
    const hw_backend_ops *ops;
    int fd;               /* to poll for output, once `read` has said -EAGAIN */
    hw_json *protections; /* what is in force, for the result */
    hw_buf guest_filter;  /* a seccomp program that the guest must install itself, or empty */
    bool inherits_pipes;  /* those for calls, as 3 and 4; or else they come on its standard input */
    /* NULL, or a "cause; cure" to give if it ends before its guest is ready. */
    const char *likely_obstacle;
};

/* Contacts nothing yet. `config` must outlive the backend. */
typedef int hw_backend_new_fn(const hw_sandbox_config *config, hw_backend **out, hw_error *err);

/* The one that `config` names; for `auto`, docker where there is an engine, and else oci. */
hw_backend_new_fn hw_backend_new;
void hw_backend_free(hw_backend *backend);

/* For `doctor`: what would start sandboxes sooner, or NULL. `runtime` is the one that ran. */
const char *hw_backend_suggest_faster(const hw_backend *backend, const char *runtime,
                                      bool is_gvisor);

#define ROW(kind, name) hw_backend_new_fn hw_##name##_new;
HW_BACKENDS(ROW)
#undef ROW
