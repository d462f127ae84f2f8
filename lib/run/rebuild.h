/* Giving a new sandbox what the earlier steps of a session or task had left in the old one. */
#pragma once

#include "run/execution.h"
#include "run/gating.h"

/* After a step whose sandbox stays. Spoils the recording if the step could not be run again. */
void hw_rebuild_note_step(hw_recording *recording, const hw_sandbox *sandbox,
                          const hw_execution *execution, const hw_ending *ending);

/*
 * Runs each step of `recorded` again, with no output and no new call, and takes it off. `like` is
 * the execution that will follow. Returns false, with the ending set, if a step goes otherwise.
 */
bool hw_rebuild(hw_sandbox *sandbox, const hw_execution *like, const hw_gate_shared *shared,
                hw_recorded_span *recorded, hw_ending *ending);

/*
 * Does so between two programs of the gating's task, in the sandbox that `slot` has or gets, and
 * adds the steps to the task's recording. After a failure the slot is empty.
 */
bool hw_rebuild_slot(const hw_gating *gating, hw_sandbox_slot *slot, hw_recorded_span steps,
                     int cancel_fd, hw_ending *ending);

/* A step that runs nothing, and only delivers the task's variables and inputs. It borrows them. */
hw_json *hw_rebuild_new_delivery(const hw_run *task);
