/* Sessions: runs, called steps, that share one sandbox and one budget. Thread-safe. */
#pragma once

#include "run/request.h"
#include "run/runtime.h"

struct hw_session {
    /* These never change. */
    hw_runtime *runtime; /* the handle: each step has the generation that is current then */
    hw_id id;
    hw_json *options;       /* which hold for every step */
    hw_run_request request; /* as far as those go */
    char *account;
    char *name; /* see hw_session_spec */
    hw_digest fingerprint;
    bool is_listed;
    int64_t created_ms;
    atomic_int references;

    /* These belong to the step that has entered it. */
    hw_sandbox_slot slot;
    hw_supply *supply; /* of its sandbox */
    hw_gate_memory *memory;
    hw_recording recording;
    bool needs_rebuild; /* from `recording`, since a step has detached and taken the sandbox */
    int64_t steps;

    /* Guarded by the table's mutex. */
    LIST_ENTRY(hw_session) link;
    bool is_open, is_busy;
    hw_id step_id;
    int step_cancel_fd;
    hw_deadline expiry;
};

/* Holds a runtime's sessions until they are closed, or have been idle for too long. */
typedef struct hw_session_table hw_session_table;

int hw_session_table_new(hw_session_table **out, hw_error *err);
/* Closes those that are left. Nobody else may still hold one. */
void hw_session_table_free(hw_session_table *table);
int64_t hw_session_table_count(hw_session_table *table);

#define HW_KEY_REUSED "this Idempotency-Key was used for another request; send a new one"

typedef struct hw_session_spec {
    bool is_listed;          /* it can be found by its id */
    const char *name;        /* or NULL. An open one of this name and owner is given again */
    const char *fingerprint; /* which must then be the same, or that fails with -EEXIST */
} hw_session_spec;

/*
 * Takes `options`, and gives a reference. The sandbox starts in the background. -EAGAIN at
 * sessions.max, and -EDQUOT at server.max_sessions_per_caller.
 */
int hw_session_open(hw_runtime *runtime, hw_json *options, const hw_session_spec *spec,
                    hw_session **out, hw_error *err);
hw_session *hw_session_hold(hw_session *session);
/* The last reference destroys its sandbox. */
void hw_session_release(hw_session *session);
HW_DEFINE_CLEANUP(hw_session, hw_session_release)
/* Cancels its step, and takes no more. The caller holds a reference. */
void hw_session_close(hw_session *session);

/* Of the listed ones. `submitter` is NULL for anyone's. The first gives a reference, or NULL. */
hw_session *hw_session_find(hw_session_table *table, const char *submitter, const char *id);
hw_json *hw_session_list(hw_session_table *table, const char *submitter);
hw_json *hw_session_describe(const hw_session *session);
/* Listed or not. */
void hw_session_close_all_of(hw_session_table *table, const char *submitter);

/* Around a step. -EBUSY during another, and -ESTALE once it is over. Closing raises the flag. */
int hw_session_enter(hw_session *session, hw_id run_id, int cancel_fd, hw_error *err);
void hw_session_leave(hw_session *session);
