/* Whether a call runs, is denied, or goes to a reviewer. */
#include <stdio.h>

#include "gate/stages.h"

bool hw_stage_rules(hw_gate *gate, hw_gate_call *call)
{
    hw_ruling *ruling = &call->ruling;
    hw_policy_judge(gate->house->policy, call->tool, call->arguments, ruling);
    if (ruling->action == HW_ACTION_DENY)
        return hw_settle(call, HW_OUTCOME_DENIED, "%s", ruling->reason.message);
    if (call->doubt) {
        ruling->action = HW_ACTION_ASK;
        (void)snprintf(ruling->setting, sizeof ruling->setting, "an earlier call");
        hw_error_set(&ruling->reason, "%s", call->doubt);
    }
    return true;
}
