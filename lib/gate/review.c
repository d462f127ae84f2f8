#include "gate/review.h"

static hw_handler_kind handler_in_use(const hw_gate *gate)
{
    hw_handler_kind kind = gate->house->config->approval.handler.kind;
    return kind == HW_HANDLER_AUTO ? HW_HANDLER_TERMINAL : kind;
}

void hw_review_take_turn(hw_gate *gate)
{
    /* A terminal shows one request at a time, and the others must not expire unseen. */
    bool one_by_one = handler_in_use(gate) == HW_HANDLER_TERMINAL;
    size_t limit = one_by_one ? 1 : (size_t)gate->house->config->approval.max_pending;
    HW_LOCK(&gate->mutex);
    if (gate->waiting++ == 0) {
        gate->waiting_since_ns = hw_now_ns();
        hw_flag_raise(gate->scope.wake_fd);
    }
    while (gate->pending >= limit && !gate->closed)
        pthread_cond_wait(&gate->turn, &gate->mutex);
    gate->pending++;
}

void hw_review_end_turn(hw_gate *gate)
{
    HW_LOCK(&gate->mutex);
    gate->pending--;
    pthread_cond_signal(&gate->turn);
    if (--gate->waiting == 0) {
        gate->waited_ns += hw_now_ns() - gate->waiting_since_ns;
        hw_flag_raise(gate->scope.wake_fd);
    }
}

static int complete_request(const hw_gate *gate, hw_json *request, hw_error *err)
{
    hw_id id;
    int rc = hw_id_new(&id, err);
    if (rc < 0)
        return rc;
    const hw_principal *principal = &gate->scope.principal;
    int64_t expires_ms = hw_wall_ms() + gate->house->config->approval.timeout_ms;
    hw_json_put_text(request, "request_id", id.text);
    hw_json_put_text(request, "run_id", principal->run_id);
    hw_json_put_text(request, "caller", principal->caller);
    hw_json_put(request, "context", hw_json_borrow(principal->context));
    hw_json_put_text(request, "program", gate->scope.program);
    hw_json_put_text(request, "expires_at", hw_timestamp_of(expires_ms).text);
    return 0;
}

int hw_review_conduct(hw_gate *gate, hw_json *request, hw_decision *decision, hw_error *why)
{
    static hw_handler_fn *const handlers[] = {
        [HW_HANDLER_TERMINAL] = hw_handler_terminal,
        [HW_HANDLER_COMMAND] = hw_handler_command,
        [HW_HANDLER_CALLBACK] = hw_handler_callback,
    };
    int64_t timeout_ms = gate->house->config->approval.timeout_ms;
    int rc = complete_request(gate, request, why);
    if (rc < 0)
        return rc;
    HW_AUTO_FREE char *text = hw_json_print(request);
    if (!text)
        return hw_fail_memory(why);

    hw_review review = {
        gate, request, text, hw_deadline_in(timeout_ms, gate->closed_fd), NULL, why
    };
    if (!hw_gate_is_closed(gate))
        rc = handlers[handler_in_use(gate)](&review);
    HW_AUTO(hw_json) *answer = review.answer;

    /* Whatever the handler said: a late yes runs nothing. */
    int late = hw_deadline_check(review.deadline);
    if (late == -ECANCELED)
        return hw_fail(why, late, "the run ended before a decision");
    if (late < 0)
        return hw_fail(why, late, "no decision came within %s; approval.timeout raises that",
                       hw_duration_text(timeout_ms).text);
    if (rc == 0 && hw_decision_read(decision, HW_TAKE(answer), request, why) < 0)
        rc = hw_wrap(why, -EINVAL, "the reviewer's answer is not a decision");
    return rc < 0 ? -EIO : 0;
}
