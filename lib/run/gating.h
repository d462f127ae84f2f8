/* The gate of one program, task or apply, with its ledger and its journal records. */
#pragma once

#include "gate/plan/plan.h"
#include "run/ending.h"
#include "run/program.h"

/* Start from { 0 }. It must not move. */
typedef struct hw_gating {
    hw_runtime *runtime;
    const hw_run_request *request;
    hw_id id;
    char *context_text, *account;
    hw_json *labels;
    hw_digest conversation;
    hw_lease lease;      /* on `id`, unless that is the run's own */
    hw_gate_scope scope; /* may be added to until hw_gating_start() */
    hw_toolset *tools;   /* its own reference; NULL until hw_gating_take_tools() */
    hw_gate *gate;
    hw_continuation continuation;
    hw_json *saved; /* by hw_gating_finish(), of one that is suspended */
    struct {
        int64_t calls, refused_calls, edited_calls;
    } inner; /* of a task's programs, which count at its end */
} hw_gating;

void hw_gating_clear(hw_gating *gating);

/* Names the run. `request` must outlive the gating. */
int hw_gating_init(hw_gating *gating, hw_runtime *runtime, const hw_run_request *request,
                   hw_control control, hw_error *err);

/* In place of that, fills in the scope of a gate that only advises. */
int hw_gating_rehearse(hw_gating *gating, hw_runtime *runtime, const hw_run_request *request,
                       const hw_rehearsal *rehearsal, hw_error *err);

/* For an apply, whose lineage and labels are its plan's. That must outlive the gating. */
int hw_gating_take_plan(hw_gating *gating, const hw_plan *plan, hw_error *err);

/* In the lineage of its run, if it has one. */
int hw_gating_open_ledger(hw_gating *gating, hw_error *err);

/*
 * Takes the tools that the run keeps to, once hw_toolbox_prepare() has set their servers going.
 * -EINVAL if the settings or the request do not fit them.
 */
int hw_gating_take_tools(hw_gating *gating, hw_error *err);

/* Lets the run be suspended while this gate waits, and has it continue from `calls`. */
void hw_gating_allow_suspension(hw_gating *gating, hw_recorded_span calls);

/* Journals the start, with the members of `facts` added, and opens the gate. */
int hw_gating_start(hw_gating *gating, const hw_json *facts, int wake_fd, hw_error *err);

/*
 * Journals the end, if the start was. Returns a result with `run_id`, `status`, `value`, `error`
 * and what the gate says of its calls, and the contract's other members empty. If the gate has
 * stopped the run, or the end cannot be journalled, the status says so. No call may be under way.
 */
hw_json *hw_gating_finish(hw_gating *gating, hw_ending *ending);
