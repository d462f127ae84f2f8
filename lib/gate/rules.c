/* Whether a call runs, is denied, or goes to a reviewer. */
#include "gate/stages.h"

bool hw_stage_rules(hw_gate *gate, hw_gate_call *call)
{
    hw_ruling *ruling = &call->ruling;
    hw_policy_judge(gate->house->policy, call->tool, call->arguments, ruling);
    if (ruling->action == HW_ACTION_DENY)
        return hw_settle(call, HW_OUTCOME_DENIED, "%s", ruling->reason.message);
    if (call->tool->config->effect == HW_EFFECT_READ)
        return true;

    hw_past past;
    if (hw_history_recall(gate, call, &past) < 0)
        return hw_settle(call, HW_OUTCOME_DENIED, "the host ran out of memory");
    if (past.unknown) {
        ruling->action = HW_ACTION_ASK;
        hw_error_set(&ruling->reason, "the same call was made before and its outcome is unknown, "
                                      "so this one could repeat its effect");
    }
    return true;
}
