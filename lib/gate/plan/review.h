/* What the gate does for a plan as a whole, before its calls are made. */
#pragma once

#include "gate/gate.h"

/*
 * Describes one of a plan's calls as its tool would get it: {"tool", "effect", "arguments"}, which
 * borrows from `planned`. NULL when out of memory. `refusal` is left empty unless the gate would
 * now refuse the call.
 */
hw_json *hw_plan_preview(hw_gate *gate, const hw_json *planned, hw_error *refusal);

/*
 * Puts `calls` to the reviewer, as one request. After a yes the gate asks about nothing more, and
 * `reviewer`, which the caller frees, must outlive it. Anything else fails.
 */
int hw_plan_review(hw_gate *gate, const char *plan_id, const hw_json *calls, const char *reason,
                   char **reviewer, hw_error *why);
