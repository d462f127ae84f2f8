/* What one program is to run with. A task makes one for each of its programs, from its own. */
#pragma once

#include "gate/gate.h"
#include "store/runs.h"

#define HW_DEFAULT_CALLER "default"

/* What a task learns of its program, beside the result. */
typedef struct hw_program_notes {
    bool is_capped;         /* see hw_gate_state */
    hw_ledger *unconfirmed; /* if it has given an answer, which may yet be rejected; the task's */
} hw_program_notes;

typedef struct hw_run_request {
    hw_run_kind kind;
    bool plans; /* its changes are only recorded */
    const char *code;
    const char *caller;
    const hw_json *context;
    bool any_submitter; /* it may resume a run, or apply a plan, that another has sent */
    bool delegated;     /* its caller has other budgets than one who goes by that name themselves */
    bool overwrite, inline_files;
    bool detaches;      /* nobody waits for it while it is suspended */
    bool defers_review; /* its caller puts the queue's requests to a reviewer */

    /* Each of the rest may be NULL. */
    const char *filename;
    const char *submitter;                  /* who sent it on the caller's behalf */
    const char *resumes;                    /* an earlier run's id */
    const char *conversation;               /* see store/ledger.h */
    const char *task;                       /* what the user asked for */
    const hw_json *labels, *session_labels; /* lists, to start with */
    const char *output;
    const hw_json *tools; /* names; NULL for all */
    const hw_json *own_tools;
    const hw_json *limits, *vars, *var_types, *inputs, *images;
    hw_tool_fn *on_call; /* for its own tools */
    void *run_data;
    hw_gate_memory *memory;
    hw_span *span;

    struct hw_run *run;  /* that it is, or is a part of */
    const char *task_id; /* in the second case, like the next */
    hw_program_notes *notes;
    struct hw_sandbox_slot *slot;
    const char *session_id;   /* the sandbox then stays in `slot`, if it is still fit */
    int64_t step;             /* of that session, from 1 */
    const hw_json *continues; /* what this program or task saved when it was suspended */
} hw_run_request;

/* Borrows from all three. `standing` is a session's options, or else `options` again. */
hw_run_request hw_run_request_of(const char *code, const hw_json *options, const hw_json *standing);

/* The name under which its caller's budgets and limits count. NULL if memory ran out. */
char *hw_run_request_account(const hw_run_request *request);

/* Whether it is given inputs, variables or images. */
bool hw_run_request_has_data(const hw_run_request *request);

/* {"id", "step"}, of one that has a `session_id`. */
hw_json *hw_run_request_describe_step(const hw_run_request *request);
