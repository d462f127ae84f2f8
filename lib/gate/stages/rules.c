/* Whether a call runs, is denied, or goes to a reviewer. */
#include <stdio.h>

#include "gate/stages.h"

bool hw_stage_rules(hw_gate *gate, hw_gate_call *call)
{
    hw_ruling *ruling = &call->ruling;
    hw_policy_judge(gate->shared->policy, call->tool, call->arguments, ruling);
    if (ruling->action == HW_ACTION_DENY)
        return hw_settle(call, HW_OUTCOME_DENIED, "%s", ruling->reason.message);
    const hw_finding *finding = &call->finding;
    if (finding->is_harmless && finding->same.approved) { /* a reviewer has seen this very call */
        ruling->action = HW_ACTION_ALLOW;
        (void)snprintf(ruling->setting, sizeof ruling->setting, "idempotent");
    } else if (finding->doubt != HW_DOUBT_NONE) {
        ruling->action = HW_ACTION_ASK;
        (void)snprintf(ruling->setting, sizeof ruling->setting, "an earlier call");
        hw_error_set(&ruling->reason, "%s", hw_doubt_reason(finding->doubt));
    }
    return true;
}
