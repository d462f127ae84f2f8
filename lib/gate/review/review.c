#include "gate/review/review.h"

#include "redact/redact.h"

static hw_handler_kind handler_in_use(const hw_gate *gate)
{
    const hw_handler_config *handler = &gate->shared->config->approval.handler;
    if (handler->kind != HW_HANDLER_AUTO)
        return handler->kind;
    return !handler->terminal_disabled && hw_terminal_is_available() ? HW_HANDLER_TERMINAL
                                                                     : HW_HANDLER_QUEUE;
}

void hw_review_take_slot(hw_gate *gate)
{
    /* A terminal shows one request at a time, and the others must not expire unseen. */
    bool one_by_one = handler_in_use(gate) == HW_HANDLER_TERMINAL;
    size_t limit = one_by_one ? 1 : (size_t)gate->shared->config->approval.max_pending;
    HW_LOCK(&gate->mutex);
    if (gate->waiting++ == 0) {
        gate->waiting_since_ns = hw_now_ns();
        hw_flag_raise(gate->scope.wake_fd);
    }
    while (gate->pending >= limit && !gate->closed)
        pthread_cond_wait(&gate->turn, &gate->mutex);
    gate->pending++;
}

void hw_review_leave_slot(hw_gate *gate)
{
    HW_LOCK(&gate->mutex);
    gate->pending--;
    pthread_cond_signal(&gate->turn);
    if (--gate->waiting == 0) {
        gate->waited_ns += hw_now_ns() - gate->waiting_since_ns;
        hw_flag_raise(gate->scope.wake_fd);
    }
}

hw_json *hw_review_new_request(const char *kind, const char *reason, const hw_gate_call *call)
{
    hw_json *request = hw_json_new_object();
    hw_json_put_text(request, "kind", kind);
    hw_json_put_text(request, "reason", reason);
    if (call)
        hw_json_put_text(request, "call_id", call->id);
    if (call && call->tool) {
        hw_json_put_text(request, "tool", call->tool->config->name);
        hw_json_put_text(request, "effect", hw_effect_name(call->tool->config->effect));
        hw_json_put(request, "arguments",
                    hw_json_borrow(call->arguments ? call->arguments : call->requested));
    }
    return request;
}

static int complete_request(const hw_gate *gate, hw_json *request, int64_t expires_ms,
                            hw_error *err)
{
    hw_id id;
    int rc = hw_id_new(&id, err);
    if (rc < 0)
        return rc;
    const hw_principal *principal = &gate->scope.principal;
    hw_json_put_text(request, "request_id", id.text);
    hw_json_put_text(request, "run_id", principal->run_id);
    if (gate->scope.task_id)
        hw_json_put_text(request, "task_id", gate->scope.task_id);
    hw_json_put_text(request, "caller", principal->caller);
    if (gate->scope.submitter)
        hw_json_put_text(request, "submitter", gate->scope.submitter);
    hw_json_put(request, "context", hw_json_borrow(principal->context));
    hw_json_put_text(request, "program", gate->scope.program);
    hw_json_put_text(request, "expires_at", hw_timestamp_of(expires_ms).text);
    return 0;
}

static int consult_handler(hw_review *review)
{
    static hw_handler_fn *const handlers[] = {
        [HW_HANDLER_TERMINAL] = hw_handler_terminal, [HW_HANDLER_QUEUE] = hw_handler_queue,
        [HW_HANDLER_COMMAND] = hw_handler_command,   [HW_HANDLER_WEBHOOK] = hw_handler_webhook,
        [HW_HANDLER_CALLBACK] = hw_handler_callback,
    };
    hw_handler_kind kind = handler_in_use(review->gate);
    int rc = hw_deadline_check(review->deadline);
    if (rc == 0 && kind == HW_HANDLER_COMMAND)
        hw_review_announce(review);
    if (rc == 0)
        rc = handlers[kind](review);

    /* Whatever the handler said: a late yes runs nothing. */
    int late = hw_deadline_check(review->deadline);
    if (late == -ECANCELED)
        return hw_fail(review->why, late, "the run ended before a decision");
    if (late < 0 && !review->timely)
        return hw_fail(review->why, late,
                       "no decision came within %s; approval.timeout raises that",
                       hw_duration_text(review->gate->shared->config->approval.timeout_ms).text);
    return rc < 0 ? -EIO : 0;
}

static int unmask_edit(hw_decision *decision, const hw_json *request, const hw_json *masks,
                       hw_error *why)
{
    hw_json *real = NULL;
    int rc = hw_request_unmask(request, masks, decision->modified_arguments, &real, why);
    if (rc == 0)
        decision->modified_arguments =
            hw_json_replace(decision->source, decision->modified_arguments, real);
    return rc;
}

static int obtain_decision(hw_gate *gate, hw_json *request, hw_decision *decision, hw_error *why)
{
    const hw_gate_shared *shared = gate->shared;
    hw_review review = {
        .gate = gate,
        .request = request,
        .expires_ms = hw_wall_ms() + shared->config->approval.timeout_ms,
        .deadline = hw_deadline_in(shared->config->approval.timeout_ms, gate->closed_fd),
        .why = why,
    };
    HW_AUTO(hw_json) *masks = hw_json_new_object();
    int rc = complete_request(gate, request, review.expires_ms, why);
    if (rc == 0)
        rc = hw_request_mask(shared->redactor, shared->registry, request, masks, why);
    HW_AUTO_FREE char *text = rc < 0 ? NULL : hw_json_print(request);
    if (!text)
        return rc < 0 ? rc : hw_fail_memory(why);
    review.request_text = text;

    rc = consult_handler(&review);
    HW_AUTO(hw_json) *answer = review.answer;
    if (rc < 0)
        return rc;
    rc = hw_decision_read(decision, HW_TAKE(answer), request, why);
    if (rc == 0 && decision->modified_arguments)
        rc = unmask_edit(decision, request, masks, why);
    return rc < 0 ? hw_wrap(why, -EIO, "the reviewer's answer is not a decision") : 0;
}

static const char *ending_name(int rc, const hw_decision *decision)
{
    if (rc == 0)
        return decision->approved ? "approved" : "denied";
    if (rc == -ETIMEDOUT)
        return "timeout";
    return rc == -ECANCELED ? "void" : "error";
}

static int journal_ending(hw_gate *gate, const hw_json *request, int rc,
                          const hw_decision *decision, hw_error *why)
{
    static const char *const keys[] = { "request_id", "kind", "call_id", "tool", "reason" };
    HW_AUTO(hw_json) *record = hw_json_new_object();
    for (size_t i = 0; i < HW_COUNT(keys); i++)
        hw_json_put_text(record, keys[i], hw_json_get_text(request, keys[i], NULL));
    hw_json_put_text(record, "decision", ending_name(rc, decision));
    hw_json_put_text(record, "reviewer_id", decision->reviewer_id);
    hw_json_put_text(record, "reviewer_reason", rc < 0 ? why->message : decision->reason);
    if (rc == 0 && decision->modified_arguments)
        hw_json_put(record, "modified_arguments", hw_json_borrow(decision->modified_arguments));
    return hw_gate_journal(gate, "approval", record, why);
}

int hw_review_conduct(hw_gate *gate, hw_json *request, hw_decision *decision, hw_error *why)
{
    int rc = obtain_decision(gate, request, decision, why);
    if (rc == -ETIMEDOUT && gate->shared->config->approval.on_timeout == HW_REACTION_STOP)
        hw_gate_stop(gate, "ApprovalTimeout", why->message, true);
    if (journal_ending(gate, request, rc, decision, why) < 0)
        rc = -EIO;
    decision->approved &= rc == 0;

    HW_AUTO(hw_json) *event = hw_review_event(request);
    hw_json_put_text(event, "decision", ending_name(rc, decision));
    hw_events_post_json(gate->scope.events, "decision", event);
    return rc;
}

bool hw_review_escalate(hw_gate *gate, const hw_gate_call *call, const char *reason, hw_error *why)
{
    HW_AUTO(hw_json) *request = hw_review_new_request("escalation", reason, call);
    HW_AUTO_DECISION hw_decision decision = { 0 };
    hw_review_take_slot(gate);
    int rc = hw_review_conduct(gate, request, &decision, why);
    hw_review_leave_slot(gate);
    if (rc == 0 && !decision.approved)
        hw_error_set(why, "%s", hw_decision_refusal(&decision));
    return decision.approved;
}
