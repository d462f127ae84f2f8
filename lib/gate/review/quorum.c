#include "gate/review/quorum.h"

#include "gate/policy/reviewers.h"

static const hw_tool *tool_of(const hw_gate *gate, const hw_json *call)
{
    return hw_registry_find(gate->shared->registry, hw_json_get_text(call, "tool", ""));
}

static int match(const hw_gate *gate, const hw_tool *tool, const hw_json *arguments,
                 hw_json *requirements, hw_error *err)
{
    if (!tool)
        return 0;
    HW_AUTO(hw_json) *entries = hw_policy_reviewers(gate->shared->policy, tool);
    return hw_reviewers_match(entries, arguments, NULL, requirements, err);
}

int hw_quorum_require(const hw_gate *gate, hw_json *request, hw_error *err)
{
    HW_AUTO(hw_json) *requirements = hw_json_new_array();
    int rc =
        match(gate, tool_of(gate, request), hw_json_get(request, "arguments"), requirements, err);
    HW_JSON_EACH (call, hw_json_get(request, "calls"))
        if (rc == 0)
            rc =
                match(gate, tool_of(gate, call), hw_json_get(call, "arguments"), requirements, err);
    if (rc == 0 && hw_json_first(requirements) &&
        !hw_json_put(request, "reviewers", HW_TAKE(requirements)))
        return hw_fail_memory(err);
    return rc;
}

hw_handler_kind hw_quorum_route(hw_handler_kind handler, const hw_json *request)
{
    /* A webhook's requests are in the queue as well. */
    return hw_json_get(request, "reviewers") && handler != HW_HANDLER_WEBHOOK ? HW_HANDLER_QUEUE
                                                                              : handler;
}

static int refuse(const hw_json *requirements, hw_error *err)
{
    HW_AUTO_BUF hw_buf needed = { 0 };
    hw_reviewers_describe(&needed, requirements);
    return hw_fail(err, -EPERM,
                   "approval.reviewers needs the votes of %s, which only the queue collects",
                   hw_buf_text(&needed));
}

int hw_quorum_check(const hw_json *request, hw_decision *decision, bool is_from_queue,
                    hw_error *err)
{
    if (!is_from_queue)
        hw_decision_drop_votes(decision);
    if (!decision->approved)
        return 0;
    const hw_json *votes = hw_json_get(decision->source, "votes");
    const hw_json *requirements = hw_json_get(request, "reviewers");
    /* Only one who may vote can edit a call so that it needs fewer votes. */
    if (decision->modified_arguments && hw_json_first(votes))
        return 0;
    return hw_reviewers_are_met(requirements, votes, request) ? 0 : refuse(requirements, err);
}

bool hw_quorum_admits_edit(const hw_gate *gate, hw_gate_call *call, const hw_json *request,
                           const hw_decision *decision)
{
    HW_AUTO(hw_json) *requirements = hw_json_new_array();
    int rc = match(gate, call->tool, call->arguments, requirements, &call->reason);
    if (rc == 0 &&
        !hw_reviewers_are_met(requirements, hw_json_get(decision->source, "votes"), request))
        rc = refuse(requirements, &call->reason);
    return rc == 0 || hw_settle(call, HW_OUTCOME_DENIED, "the reviewer's arguments are denied: %s",
                                call->reason.message);
}

void hw_quorum_record(hw_gate *gate, const hw_json *request, const hw_decision *decision,
                      hw_json *record)
{
    const hw_json *requirements = hw_json_get(request, "reviewers");
    const hw_json *votes = decision ? hw_json_get(decision->source, "votes") : NULL;
    if (requirements)
        hw_json_put(record, "reviewers", hw_json_borrow(requirements));
    if (!votes)
        return;
    if (hw_json_get(decision->source, "edited_by"))
        hw_json_put_text(record, "edited_by",
                         hw_json_get_text(decision->source, "edited_by", NULL));
    HW_JSON_EACH (vote, hw_json_put(record, "votes", hw_json_copy(votes))) {
        hw_json_put(vote, "reason",
                    hw_redact_for_log(gate->shared->redactor, hw_json_get(vote, "reason")));
        hw_gate_mask_credentials(gate, vote, "reason");
    }
}
