/* What every run, with or without a sandbox, leaves behind it: a lease, a gate and journal records.
 */
#pragma once

#include "run/run.h"
#include "run/step.h"

/* Start from { 0 }. It must not move. */
typedef struct hw_trail {
    hw_runtime *runtime;
    const hw_run_request *request;
    hw_id id;
    char *context_text, *account;
    hw_lease lease;      /* under `id`, for as long as the run lives */
    hw_gate_scope scope; /* may be added to until hw_trail_start() */
    hw_toolset *tools;   /* its own reference; NULL until hw_trail_equip() */
    hw_gate *gate;
    struct {
        int64_t calls, refused_calls, edited_calls;
    } inner; /* of a task's programs, which count at its end */
} hw_trail;

void hw_trail_clear(hw_trail *trail);

/* Names the run. `request` must outlive the trail. */
int hw_trail_init(hw_trail *trail, hw_runtime *runtime, const hw_run_request *request, hw_task task,
                  hw_error *err);

/* Enters the run in its lineage, or starts one. -EINVAL if it may not resume what it names. */
int hw_trail_open_ledger(hw_trail *trail, hw_error *err);

/*
 * Takes the tools that the run keeps to, once hw_toolbox_prepare() has set their servers going.
 * -EINVAL if the settings or the request do not fit them.
 */
int hw_trail_equip(hw_trail *trail, hw_error *err);

/* Journals the start, with the members of `facts` added, and opens the gate. */
int hw_trail_start(hw_trail *trail, const hw_json *facts, int wake_fd, hw_error *err);

/*
 * Journals the end, if the start was. Returns a result with `run_id`, `status`, `value`, `error`
 * and what the gate says of its calls, and the contract's other members empty. If the gate has
 * stopped the run, or the end cannot be journalled, the status says so. No call may be under way.
 */
hw_json *hw_trail_finish(hw_trail *trail, hw_ending *ending);
