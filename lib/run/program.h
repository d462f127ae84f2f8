/* A run, or a step of a session, from its sandbox to its result. */
#pragma once

#include "run/runtime.h"
#include "sandbox/slot.h"
#include "store/ledger.h"

#define HW_DEFAULT_CALLER "default"

typedef struct hw_program {
    const char *kind; /* "run", "plan", "apply" or "ask" */
    const char *code;
    const char *filename; /* or NULL */
    const char *caller;
    const hw_json *context;
    const hw_json *tools; /* names, or NULL for all */
    const char *resumes;  /* an earlier run's id, or NULL */
    bool any_submitter;   /* it may resume a run, or apply a plan, that another has sent */
    bool delegated; /* its caller has other budgets than one who goes by that name themselves */
    void *run_data;

    /* Each may be NULL. */
    const char *id;           /* chosen by a front end; the parts of a task get their own */
    const char *submitter;    /* who sent it on the caller's behalf */
    const char *conversation; /* see store/ledger.h */
    const hw_json *options;   /* for `vars`, `inputs`, `output`, `overwrite` and `inline_files` */
    hw_sandbox_slot *slot;    /* where its sandbox is, or has been ordered */
    const hw_json *session;   /* {"id", "step"}: the sandbox stays in `slot` if it is still fit */
    hw_gate_memory *memory;
    const hw_json *limits;
    const hw_json *own_tools;
    hw_tool_fn *on_call; /* for those */
    const char *task_id; /* of the agent's task that it is a part of */
    const hw_lineage *task_lineage;
    struct hw_sink *sink; /* gets its files, in place of the option `output` */
} hw_program;

/* Fails only if the request is at fault, or memory runs out: all else is in the result. */
int hw_program_run(hw_runtime *runtime, const hw_program *request, hw_control control,
                   hw_json **result, hw_error *err);
