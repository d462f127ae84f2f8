/* The stage at which a reviewer decides. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "gate/guards/tally.h"
#include "gate/review/quorum.h"
#include "gate/review/review.h"
#include "gate/stages.h"

#define LONGEST_REVIEWER_ID 256
#define MOST_REVIEWS 3

/* ---- Whether a call runs, is denied, or goes to a reviewer ---- */

bool hw_stage_rules(hw_gate *gate, hw_gate_call *call)
{
    hw_ruling *ruling = &call->ruling;
    hw_policy_judge(gate->shared->policy, call->tool, call->arguments, gate->who, ruling);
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
    if (call->asked_by_tool && ruling->action == HW_ACTION_ALLOW) {
        ruling->action = HW_ACTION_ASK;
        (void)snprintf(ruling->setting, sizeof ruling->setting, "the tool");
        hw_error_set(&ruling->reason, "%s", call->asked_by_tool);
    }
    /* What a reviewer has been asked is theirs to decide, even if a rule would allow it by now. */
    bool is_held = call->held.requests[HW_QUESTION_APPROVAL].id.text[0];
    if (call->has_diverged || (is_held && ruling->action == HW_ACTION_ALLOW)) {
        ruling->action = HW_ACTION_ASK;
        (void)snprintf(ruling->setting, sizeof ruling->setting, "a suspension");
        hw_error_set(&ruling->reason, "%s",
                     is_held ? "it was asked about before the run was suspended"
                             : "the program has diverged since it was suspended, so this could "
                               "be one of its earlier calls with other arguments");
    }
    return true;
}

bool hw_stage_objections(hw_gate *gate, hw_gate_call *call)
{
    (void)gate;
    const hw_objections *objections = &call->objections;
    hw_ruling *ruling = &call->ruling;
    if (objections->action == HW_ACTION_AUTO)
        return true;
    if (objections->action == ruling->action) {
        hw_error_set(&ruling->reason, "%s; also, %s", hw_buf_text(&objections->reason),
                     ruling->reason.message);
        return true;
    }
    ruling->action = objections->action;
    memcpy(ruling->setting, objections->setting, sizeof ruling->setting);
    hw_error_set(&ruling->reason, "%s", hw_buf_text(&objections->reason));
    return ruling->action == HW_ACTION_ASK ||
           hw_settle(call, HW_OUTCOME_DENIED, "%s", hw_buf_text(&objections->advice));
}

/* ---- Asking a reviewer ---- */

/* An edit replaces the arguments. They meet the schema and the deny rules again. */
static bool apply_edit(hw_gate *gate, hw_gate_call *call, const hw_json *edit)
{
    call->modified = hw_json_copy(edit);
    if (!call->modified)
        return hw_settle(call, HW_OUTCOME_DENIED, "the host ran out of memory");
    HW_JSON_EACH (binding, call->tool->config->bind)
        hw_json_free(hw_json_take(call->modified, hw_json_key(binding)));
    call->overruled = hw_json_equal(call->modified, call->requested) != 1;
    if (!hw_arguments_adopt(gate, call, call->modified))
        return hw_settle(call, HW_OUTCOME_DENIED, "the reviewer's arguments do not fit: %s",
                         call->reason.message);
    hw_ruling ruling;
    hw_policy_judge(gate->shared->policy, call->tool, call->arguments, gate->who, &ruling);
    if (ruling.action == HW_ACTION_DENY)
        return hw_settle(call, HW_OUTCOME_DENIED, "the reviewer's arguments are denied: %s",
                         ruling.reason.message);
    return true;
}

static void credit(hw_gate_call *call, const char *reviewer_id)
{
    free(call->reviewer_id);
    call->reviewer_id = strndup(reviewer_id, LONGEST_REVIEWER_ID);
}

/* The earlier try that this call could repeat. An approval from before that does not cover it. */
static int64_t repeated_entry(const hw_finding *finding)
{
    return finding->doubt != HW_DOUBT_NONE && finding->doubt < HW_DOUBT_OTHER_UNKNOWN
               ? finding->cause.id
               : 0;
}

/* So that the program can do better than to try again. */
static bool refuse_with_advice(hw_gate_call *call, const char *refusal)
{
    if (call->objections.action != HW_ACTION_ASK)
        return hw_settle(call, HW_OUTCOME_DENIED, "%s", refusal);
    return hw_settle(call, HW_OUTCOME_DENIED, "%s (it was asked about because %s)", refusal,
                     hw_buf_text(&call->objections.advice));
}

/* What follows them in the reason has no looked-up value, and may warn of a repeat. */
static void add_objections(hw_json *request, const hw_objections *objections)
{
    const char *reason = hw_json_get_text(request, "reason", "");
    size_t size = objections->reason.size;
    const char *rest =
        strncmp(reason, hw_buf_text(&objections->reason), size) == 0 ? reason + size : "";
    HW_AUTO_FREE char *advice = hw_format("%s%s", hw_buf_text(&objections->advice), rest);
    hw_json_put(request, "advice", advice ? hw_json_new_text(advice) : NULL);
    hw_json_put(request, "objections", hw_json_copy(objections->raised));
}

static bool ask(hw_gate *gate, hw_gate_call *call, hw_json *request)
{
    HW_AUTO_DECISION hw_decision decision = { 0 };
    if (hw_doubt_explain(gate, call, request, &call->reason) < 0)
        return hw_gate_refuse_for_state(gate, call);
    if (call->objections.action == HW_ACTION_ASK)
        add_objections(request, &call->objections);
    hw_topic topic = { call, HW_QUESTION_APPROVAL, repeated_entry(&call->finding) };
    int rc = hw_review_conduct(gate, topic, request, &decision, &call->reason);
    call->overruled = rc != -ECANCELED && rc != -ERESTART && !decision.approved;
    if (rc < 0)
        return refuse_with_advice(call, call->reason.message);
    if (decision.reviewer_id)
        credit(call, decision.reviewer_id);
    if (!decision.approved)
        return refuse_with_advice(call, hw_decision_refusal(&decision));
    return !decision.modified_arguments || (apply_edit(gate, call, decision.modified_arguments) &&
                                            hw_quorum_admits_edit(gate, call, request, &decision));
}

/* Not by `flow`: what the run has read since cannot be in arguments that it had already given. */
static bool judge_again(hw_gate *gate, hw_gate_call *call)
{
    hw_objections_clear(&call->objections);
    call->is_approved = true;
    call->is_rejudged = !call->overruled;
    return hw_stage_guards(gate, call) && hw_stage_policy(gate, call) &&
           (call->objections.action != HW_ACTION_DENY || hw_stage_objections(gate, call));
}

/* A yes covers the objections that its reviewer saw, and an edit is their own choice. */
static bool ask_until_covered(hw_gate *gate, hw_gate_call *call)
{
    if (!hw_tally_begin_waiting(gate, call))
        return false;
    for (int round = 0; round < MOST_REVIEWS; round++) {
        HW_AUTO(hw_json) *request =
            hw_review_new_request("call", call->ruling.reason.message, call);
        if (!ask(gate, call, request) || !judge_again(gate, call))
            return false;
        if (call->overruled ||
            hw_objections_were_shown(&call->objections, hw_json_get(request, "objections")))
            return hw_tally_end_waiting(gate, call);
        hw_error_set(&call->ruling.reason, "since it was approved: %s",
                     hw_buf_text(&call->objections.reason));
    }
    return refuse_with_advice(call, "the facts changed during each review");
}

static bool may_ask(hw_gate_call *call, const hw_past *past, int64_t retries)
{
    if (past->upheld)
        return hw_settle(call, HW_OUTCOME_DENIED,
                         "the same call was denied earlier in this task, and is not asked about "
                         "again");
    if (past->denials > retries)
        return hw_settle(call, HW_OUTCOME_DENIED,
                         "the same call has been denied %" PRId64 " times, and is not asked about "
                         "again; approval.max_retries_after_deny raises that",
                         past->denials);
    return true;
}

bool hw_stage_approval(hw_gate *gate, hw_gate_call *call)
{
    /* A plan's reviewer has seen its calls, but not the reads that are made again. */
    if (gate->scope.plan_reviewer && call->tool->config->effect != HW_EFFECT_READ &&
        hw_objections_were_shown(&call->objections, call->shown)) {
        credit(call, gate->scope.plan_reviewer);
        return true;
    }
    if (call->ruling.action == HW_ACTION_ALLOW)
        return true;
    if (!hw_share_keep_for_review(call->shares.request))
        return hw_settle(call, HW_OUTCOME_DENIED,
                         "requests that wait for a reviewer hold all that max_memory allows; try "
                         "later, or with smaller arguments");
    hw_past past;
    if (hw_history_recall(gate, call, &past) < 0)
        return hw_settle(call, HW_OUTCOME_DENIED, "the host ran out of memory");

    int64_t retries = gate->shared->config->approval.max_retries_after_deny;
    past = hw_history_begin_asking(gate, call, retries);
    bool asks = may_ask(call, &past, retries);
    bool approved = asks && ask_until_covered(gate, call);
    hw_history_end_asking(gate, call, asks && !approved && !call->is_suspended);
    return approved;
}
