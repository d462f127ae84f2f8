/* A container with the runner in it, waiting for steps. It starts knowing no program or tool. */
#pragma once

#include <stdatomic.h>

#include "sandbox/files/outputs.h"
#include "sandbox/files/sink.h"
#include "sandbox/transport/channel.h"
#include "sandbox/transport/files.h"

/* ---- Keeps the head and the tail of one output stream, within a limit ---- */

/* Set the first four members; zero the rest. */
typedef struct hw_capture {
    const char *name; /* the type of its events */
    size_t limit;
    hw_events *events;
    size_t shown; /* of its start, by an earlier execution of the same program */

    uint64_t total;
    uint64_t escaped; /* of those bytes, the ones that JSON spells out */
    hw_buf kept; /* the head is passed on as it comes, and the tail once it is known to be that */
} hw_capture;

void hw_capture_add(hw_capture *capture, const char *data, size_t size);
/* Passes on the tail, and returns all that was kept, which fits the limit. */
hw_json *hw_capture_finish(hw_capture *capture);
/* For a program that will run again: passes on nothing more, and returns how much it has. */
size_t hw_capture_suspend(hw_capture *capture);
void hw_capture_clear(hw_capture *capture);

/* The most that what is kept can take as JSON text. */
size_t hw_capture_cost(const hw_capture *capture);

static inline bool hw_capture_is_truncated(const hw_capture *capture)
{
    return capture->total > capture->limit;
}

/*
 * Remembers that an engine cannot see the host's folders, so that `transport: auto` finds it out
 * once. A memory that is out of date costs only speed, since the stream works everywhere.
 */

/* Start from { 0 } and a mutex. Thread-safe. */
typedef struct hw_sharing {
    pthread_mutex_t mutex;
    bool consulted; /* the cache, or need not be */
    bool ruled_out;
    hw_error why;
} hw_sharing;

/* Whether `files` is known not to work here, and if so why. */
bool hw_sharing_is_ruled_out(hw_sharing *sharing, hw_backend *backend, hw_error *why);
void hw_sharing_rule_out(hw_sharing *sharing, hw_backend *backend, const hw_error *why);
/* Makes the next start try `files` again. */
void hw_sharing_forget(hw_sharing *sharing, hw_backend *backend);

/* ---- The sandbox ---- */

/* What all the sandboxes of a runtime share. */
typedef struct hw_sandbox_host {
    const hw_sandbox_config *config;
    hw_backend *backend;
    hw_watcher *watcher;
    hw_sharing sharing;
    atomic_int count; /* of the sandboxes that exist now */

    pthread_mutex_t mutex;  /* guards the rest */
    bool is_settled;        /* a start has worked, */
    size_t alternative;     /* in this one of the backend's ways; */
    hw_error why_not_first; /* and if that is not its first, why */
} hw_sandbox_host;

/* Whether the backend's first way to start a sandbox has failed and another worked, and why. */
bool hw_sandbox_host_fell_back(hw_sandbox_host *host, hw_error *why);

typedef struct hw_sandbox hw_sandbox;

typedef struct hw_sandbox_stream {
    hw_sandbox *sandbox;
    hw_channel_reader reader;
    hw_capture *capture; /* where the output goes now, or NULL */
} hw_sandbox_stream;

/* What the guest has said since the step began. It may be lying, to its own cost. */
typedef struct hw_guest_report {
    bool ready;
    bool flushed; /* all of the step's standard error has come */
    hw_json *result;
    bool exited;
    int64_t exit_code; /* negative for a signal */
    bool out_of_memory;
    bool garbled;
    hw_error why_garbled;
} hw_guest_report;

/* What is known of its files, from step to step. */
typedef struct hw_sandbox_files {
    hw_inventory inventory;
    int64_t input_count, input_bytes;
    unsigned transfers;
    hw_json *results;     /* by id, the size of each file from a tool that it has */
    int64_t result_bytes; /* their sum */
} hw_sandbox_files;

struct hw_sandbox {
    hw_sandbox_host *host;
    TAILQ_ENTRY(hw_sandbox) link; /* the pool's */
    const hw_sandbox_config *config;
    hw_transport *transport;
    hw_container *container;
    int wake_fd; /* a flag that ends hw_sandbox_pump() early */
    bool is_spare;
    hw_deadline lifetime;
    int64_t step;
    int64_t failed_step; /* the latest, or 0 */
    int64_t worked_ns;   /* in all its steps so far */
    char *bytecode_key;  /* while the runner's bytecode is awaited, for the cache */
    hw_json *seen;       /* what the runner saw of its protections, before any program */
    hw_sandbox_stream streams[HW_STREAM_COUNT];
    hw_guest_report report;
    hw_sandbox_files files;
    bool lost;  /* its streams have ended */
    bool spent; /* it can take no further step */
};

typedef enum hw_sandbox_use {
    HW_SANDBOX_AWAITED,
    HW_SANDBOX_SPARE, /* it warms up, and its `lifetime` is how long it may wait to be taken */
} hw_sandbox_use;

#define HW_SPARE_LIFETIME_MS 3600000

/* Chooses the transport, and returns once the runner is ready. */
int hw_sandbox_start(hw_sandbox_host *host, hw_sandbox_use use, hw_control control,
                     hw_sandbox **out, hw_error *err);

/* ---- The runner, which each container is sent ---- */

/* Its modules, their bytecode if this image has compiled them before, and its setup. */
int hw_runner_send(hw_sandbox *sandbox, hw_deadline deadline);
/* The guest's answer to a request for bytecode, in base64. It counts only before any program. */
void hw_runner_keep_bytecode(hw_sandbox *sandbox, const char *text);

/* ---- Talking to it ---- */

/* Once, before it starts. `mark` is what sets the guest's messages apart from its output. */
void hw_sandbox_listen(hw_sandbox *sandbox, hw_id mark);

/* Between steps: whether it can take another. Never waits. */
bool hw_sandbox_is_fit(hw_sandbox *sandbox);

/* Waits for output or the flag, and deals with it. 0, -ETIMEDOUT or -ECANCELED. */
int hw_sandbox_pump(hw_sandbox *sandbox, hw_deadline deadline);

/* Sends a control message. */
int hw_sandbox_send(hw_sandbox *sandbox, const hw_json *message, hw_deadline deadline);

/* Raises KeyboardInterrupt in the step that is running. */
int hw_sandbox_interrupt(hw_sandbox *sandbox, hw_deadline deadline);

/* Asked after a sudden death, this waits a moment for the engine's late word. */
bool hw_sandbox_died_of_memory(hw_sandbox *sandbox);

/* Asks the engine whether it still answers, and writes `why` only if it does not. */
bool hw_sandbox_engine_has_failed(hw_sandbox *sandbox, int cancel_fd, hw_error *why);

/* Once its output has ended unannounced. -ENOMEM if that was for lack of memory. */
int hw_sandbox_explain_loss(hw_sandbox *sandbox, int cancel_fd, hw_error *why);

/* After an exchange with the guest has failed: if the engine or a loss is behind that, says so. */
void hw_sandbox_find_cause(hw_sandbox *sandbox, int cancel_fd, hw_error *why);

/* Kills the container and waits until it is gone. If that fails, it is left to a sweep. */
int hw_sandbox_kill(hw_sandbox *sandbox, hw_error *err);
/* Kills it if need be, and frees it in every case. */
int hw_sandbox_destroy(hw_sandbox *sandbox, hw_error *err);

/* Files as tar over a container's streams, for a transport that shares no folder with the host. */

/* Supplies the transfer's sink, and returns once the guest has unpacked everything. */
int hw_tar_transfer_send(hw_sandbox *sandbox, const hw_json *inputs, hw_inputs_transfer *transfer,
                         hw_error *err);

/* With `halt`, the guest first kills the program, and is given less time. */
void hw_tar_transfer_fetch(hw_sandbox *sandbox, hw_outputs *outputs, bool halt);
