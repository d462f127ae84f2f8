/* The stage of a tool's own policy and of `approval.policy`, which can only object. */
#include <string.h>

#include "gate/review/review.h"
#include "gate/stages.h"

/* A program must not get a call out of the policy's sight by making many more. */
#define MOST_CALL_BYTES ((size_t)4 << 20)

static const hw_external_config *policy_of(const hw_gate *gate)
{
    const hw_external_config *policy = &gate->shared->config->approval.policy;
    return policy->handler.kind == HW_HANDLER_AUTO ? NULL : policy;
}

/* ---- The lineage's calls. Each of these needs `policy_mutex` ---- */

static int load_calls(hw_gate *gate, hw_error *err)
{
    hw_gate_memory *memory = gate->memory;
    HW_AUTO(hw_json) *earlier = NULL;
    int rc = gate->scope.ledger && gate->scope.resumes && !gate->has_listed_ledger
                 ? hw_ledger_list(gate->scope.ledger, &earlier, err)
                 : 0;
    gate->has_listed_ledger = rc == 0;
    memory->calls = memory->calls ?: hw_json_new_object();
    HW_JSON_EACH (call, earlier)
        if (!hw_json_get(memory->calls, hw_json_get_text(call, "call_id", "")))
            hw_json_add(memory->calls, hw_json_get_text(call, "call_id", ""), hw_json_copy(call));
    return rc;
}

static void note_call(hw_gate *gate, const hw_gate_call *call, const char *outcome)
{
    hw_gate_memory *memory = gate->memory;
    const char *id = hw_record_key(call);
    if (memory->call_bytes > MOST_CALL_BYTES)
        return;
    /* That a repeat was refused says nothing of the first try. */
    if (call->was_tried && hw_json_get(memory->calls, id) && call->outcome != HW_OUTCOME_OK)
        outcome = hw_outcome_name(HW_OUTCOME_UNKNOWN);
    HW_AUTO(hw_json) *arguments = hw_record_shorten(call->arguments);
    hw_json *entry = hw_json_new_object();
    hw_json_put_text(entry, "call_id", id);
    hw_json_put_text(entry, "tool", call->tool->config->name);
    hw_json_put(entry, "arguments", arguments ? hw_json_copy(arguments) : NULL);
    hw_json_put_text(entry, "outcome", outcome);
    HW_AUTO_FREE char *text = hw_json_get(memory->calls, id) ? NULL : hw_json_print(entry);
    memory->call_bytes += text ? strlen(text) : 0;
    hw_json_put(memory->calls, id, entry);
}

/* ---- Asking ---- */

static hw_json *new_request(hw_gate *gate, const hw_gate_call *call)
{
    const hw_gate_scope *scope = &gate->scope;
    bool asks = call->ruling.action == HW_ACTION_ASK || call->objections.action == HW_ACTION_ASK;
    hw_json *request = hw_json_new_object();
    hw_json_put_text(request, "call_id", hw_record_key(call));
    hw_json_put_text(request, "run_id", scope->principal.run_id);
    hw_json_put_text(request, "tool", call->tool->config->name);
    hw_json_put_text(request, "effect", hw_effect_name(call->tool->config->effect));
    hw_json_put(request, "arguments", hw_json_borrow(call->arguments));
    HW_JSON_EACH (member, gate->who)
        hw_json_put(request, hw_json_key(member), hw_json_borrow(member));
    hw_json_put_text(request, "task", scope->task);
    hw_json_put_text(request, "action", hw_action_name(asks ? HW_ACTION_ASK : HW_ACTION_ALLOW));
    hw_json_put(request, "labels", hw_exposure_list(gate->memory->exposure));
    hw_json_put(request, "lookups",
                call->lookups ? hw_json_borrow(call->lookups) : hw_json_new_object());
    hw_json *calls = hw_json_put(request, "calls", hw_json_new_array());
    HW_JSON_EACH (earlier, gate->memory->calls)
        if (strcmp(hw_json_key(earlier), hw_record_key(call)) != 0)
            hw_json_append(calls, hw_json_borrow(earlier));
    return request;
}

static int consult(hw_gate *gate, const hw_handler_config *handler, const hw_json *request,
                   int64_t timeout_ms, hw_json **answer, hw_error *why)
{
    HW_AUTO_FREE char *text = hw_json_print(request);
    if (!text)
        return hw_fail_memory(why);
    hw_review review = {
        .gate = gate,
        .handler = handler,
        .request = request,
        .request_text = text,
        .deadline = hw_deadline_in(timeout_ms, gate->closed_fd),
        .why = why,
    };
    int rc = handler->callback ? hw_handler_callback(&review) : hw_handler_command(&review);
    *answer = review.answer;
    int late = hw_deadline_check(review.deadline);
    if (late == -ECANCELED)
        return hw_fail(why, late, "the run had ended");
    return late < 0
               ? hw_fail(why, late, "no answer came within %s", hw_duration_text(timeout_ms).text)
               : rc;
}

static hw_action action_in(const hw_json *answer)
{
    for (hw_action action = HW_ACTION_ALLOW; action <= HW_ACTION_DENY; action++)
        if (strcmp(hw_json_get_text(answer, "action", ""), hw_action_name(action)) == 0)
            return action;
    return HW_ACTION_AUTO;
}

/* `rc` and `why` are those of consult(). */
static void heed(hw_gate *gate, hw_gate_call *call, const char *name, const hw_json *answer, int rc,
                 hw_error *why)
{
    hw_action action = rc < 0 ? HW_ACTION_DENY : action_in(answer);
    if (action == HW_ACTION_ALLOW)
        return;
    if (action == HW_ACTION_AUTO)
        rc = hw_fail(why, -EINVAL, "its answer needs an `action`: allow, ask or deny");
    const char *said = hw_json_get_text(answer, "reason", "");
    hw_error verdict;
    hw_error_set(&verdict, "%s says %s", name, hw_action_name(rc < 0 ? HW_ACTION_DENY : action));
    if (rc < 0)
        hw_error_prepend(why, "%s failed", name);
    else
        hw_error_set(why, "%s", *said ? said : verdict.message);
    HW_AUTO(hw_json) *masked = hw_redact_text(gate->shared->redactor, why->message);
    hw_object(gate, call,
              &(hw_objection){ .action = rc < 0 ? HW_ACTION_DENY : action,
                               .setting = name,
                               .reason = hw_json_text(masked) ?: verdict.message,
                               .advice = action == HW_ACTION_ASK ? verdict.message : NULL });
}

static void ask_operators_policy(hw_gate *gate, hw_gate_call *call)
{
    const hw_external_config *policy = policy_of(gate);
    HW_AUTO(hw_json) *answer = NULL;
    hw_error why;
    int rc = gate->memory->call_bytes > MOST_CALL_BYTES
                 ? hw_fail(&why, -E2BIG, "the calls so far are over 4MiB")
             : hw_json_is_whole(gate->memory->calls) ? 0
                                                     : hw_fail_memory(&why);
    HW_AUTO(hw_json) *request = rc < 0 ? NULL : new_request(gate, call);
    if (rc == 0)
        rc = consult(gate, &policy->handler, request, policy->timeout_ms, &answer, &why);
    if (rc == -ETIMEDOUT)
        hw_error_set(&why, "no answer came within %s; approval.policy.timeout raises that",
                     hw_duration_text(policy->timeout_ms).text);
    heed(gate, call, "approval.policy", answer, rc, &why);
}

static void ask_tools_policy(hw_gate *gate, hw_gate_call *call)
{
    const hw_tool_config *tool = call->tool->config;
    HW_AUTO(hw_json) *request = hw_json_new_object();
    hw_json_put_text(request, "tool", tool->name);
    hw_json_put(request, "arguments", hw_json_borrow(call->arguments));
    HW_AUTO(hw_json) *answer = NULL;
    hw_error why;
    int rc = consult(gate, &tool->policy, request, tool->timeout_ms, &answer, &why);
    heed(gate, call, "the tool's policy", answer, rc, &why);
}

/* One call at a time, or threads could each be judged as if the others had not been made. */
bool hw_stage_policy(hw_gate *gate, hw_gate_call *call)
{
    if (call->tool->config->policy.callback && call->objections.action != HW_ACTION_DENY)
        ask_tools_policy(gate, call);
    if (!policy_of(gate) || call->objections.action == HW_ACTION_DENY)
        return true;
    HW_LOCK(&gate->policy_mutex);
    if (load_calls(gate, &call->reason) < 0)
        return hw_gate_refuse_for_state(gate, call);
    ask_operators_policy(gate, call);
    hw_json_free(HW_TAKE(call->lookups));
    if (call->objections.action != HW_ACTION_DENY)
        note_call(gate, call, call->id[0] ? "pending" : hw_outcome_name(HW_OUTCOME_PLANNED));
    return true;
}

/* A replayed call is there already, under the id that it was made with. */
void hw_epilogue_policy(hw_gate *gate, hw_gate_call *call)
{
    if (!policy_of(gate) || call->outcome == HW_OUTCOME_INVALID || !call->tool || !call->arguments)
        return;
    HW_LOCK(&gate->policy_mutex);
    bool is_replay = call->outcome == HW_OUTCOME_REPLAYED;
    if (load_calls(gate, NULL) == 0 &&
        !(is_replay && hw_json_get(gate->memory->calls, call->finding.same.call_id)))
        note_call(gate, call, hw_outcome_name(is_replay ? HW_OUTCOME_OK : call->outcome));
}

void hw_policy_forget_planned(hw_gate *gate)
{
    HW_LOCK(&gate->policy_mutex);
    hw_json_free(HW_TAKE(gate->memory->calls));
    gate->memory->call_bytes = 0;
}
