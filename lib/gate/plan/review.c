#include "gate/plan/review.h"

#include <string.h>

#include "gate/review/review.h"

#define LONGEST_REVIEWER_ID 256

static bool would_pass(hw_gate *gate, hw_gate_call *call)
{
    if (!hw_stage_known_tool(gate, call) || !hw_stage_arguments(gate, call))
        return false;
    hw_policy_judge(gate->shared->policy, call->tool, call->arguments, &call->ruling);
    return call->ruling.action != HW_ACTION_DENY ||
           hw_settle(call, HW_OUTCOME_DENIED, "%s", call->ruling.reason.message);
}

hw_json *hw_plan_preview(hw_gate *gate, const hw_json *planned, hw_error *refusal)
{
    hw_gate_call call = {
        .tool_name = hw_json_get_text(planned, "tool", ""),
        .requested = hw_json_get(planned, "arguments"),
    };
    *refusal = would_pass(gate, &call) ? (hw_error){ 0 } : call.reason;
    hw_json *preview = hw_json_new_object();
    hw_json_put_text(preview, "tool", call.tool_name);
    hw_json_put_text(preview, "effect", hw_json_get_text(planned, "effect", NULL));
    hw_json_put(preview, "arguments", call.arguments);
    return preview;
}

static int accept_decision(const hw_decision *decision, char **reviewer, hw_error *why)
{
    if (!decision->approved)
        return hw_fail(why, -EPERM, "%s",
                       decision->reason && *decision->reason ? decision->reason
                                                             : "the reviewer said no");
    const char *id = decision->reviewer_id ? decision->reviewer_id : "unnamed";
    *reviewer = strndup(id, LONGEST_REVIEWER_ID);
    return *reviewer ? 0 : hw_fail_memory(why);
}

int hw_plan_review(hw_gate *gate, const char *plan_id, const hw_json *calls, const char *reason,
                   char **reviewer, hw_error *why)
{
    HW_AUTO(hw_json) *request = hw_json_new_object();
    hw_json_put_text(request, "kind", "plan");
    hw_json_put_text(request, "reason", reason);
    hw_json_put_text(request, "plan_id", plan_id);
    hw_json_put(request, "calls", hw_json_copy(calls));

    HW_AUTO_DECISION hw_decision decision = { 0 };
    hw_review_take_turn(gate);
    int rc = hw_review_conduct(gate, request, &decision, why);
    hw_review_end_turn(gate);
    if (rc == 0)
        rc = accept_decision(&decision, reviewer, why);
    if (rc == 0)
        gate->scope.plan_reviewer = *reviewer;
    return rc;
}
