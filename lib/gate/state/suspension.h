/*
 * Suspending a run. Once that has begun, no new call is taken, calls that wait for a reviewer are
 * cut short with no response, and tools that are running finish. Then the gate halts.
 */
#pragma once

#include "gate/stages.h"

/* Around each call that is recorded. False if it is turned back. */
bool hw_suspension_enter(hw_gate *gate);
void hw_suspension_leave(hw_gate *gate);

bool hw_suspension_has_begun(hw_gate *gate);

/*
 * For a thread that has waited for `request` since `since_ns`: begins the suspension if it is time.
 * Returns when to call again, which is 0 once it has begun.
 */
int64_t hw_suspension_consider(hw_gate *gate, const hw_held_request *request, int64_t since_ns);

/* Keeps a call that was cut short, for hw_gate_save(). */
void hw_suspension_keep(hw_gate *gate, const hw_gate_call *call);
/* Takes up what hw_gate_save() gave. */
int hw_suspension_restore(hw_gate *gate, const hw_json *saved, hw_error *err);

/* The run's own requests, or those of a call. */
static inline hw_holding *hw_holding_of(hw_gate *gate, hw_gate_call *call)
{
    return call ? &call->held : &gate->suspension.own;
}
