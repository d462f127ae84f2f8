#include "run/apply_steps.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "gate/plan/review.h"

/* Sets the ending, and yields false. */
#define end_with(a, ...) (hw_ending_set(&(a)->ending, __VA_ARGS__), false)

size_t hw_application_count(const hw_application *a, hw_progress progress)
{
    size_t count = 0;
    for (size_t i = 0; i < a->count; i++)
        count += a->progress[i] == progress;
    return count;
}

int hw_application_check_expiry(const hw_application *a, hw_error *err)
{
    if (hw_wall_ms() < a->expires_ms)
        return 0;
    return hw_fail(err, -EINVAL,
                   "the plan expired at %s; make a new one, with a longer state.plan_lifetime if "
                   "need be",
                   hw_timestamp_of(a->expires_ms).text);
}

/* Once one of its calls may have had an effect, a plan's reads are bound to differ. */
static bool has_begun(const hw_application *a)
{
    return hw_application_count(a, HW_PROGRESS_PENDING) < a->count;
}

static const char *tool_of(const hw_json *call)
{
    return hw_json_get_text(call, "tool", "");
}

/* ---- Review ---- */

static hw_json *for_display(const hw_application *a, const hw_json *preview)
{
    hw_json *shown = hw_json_copy(preview);
    hw_json_put(shown, "arguments",
                hw_redact_for_log(a->runtime->redactor, hw_json_get(preview, "arguments")));
    return shown;
}

/* Shows every call, and lists in `remaining` those that are not done. False if one is denied. */
static bool survey(hw_application *a, hw_json *remaining)
{
    HW_AUTO(hw_json) *event = hw_json_new_object();
    hw_json_put_text(event, "plan_id", a->plan.id);
    hw_json *shown = hw_json_put(event, "calls", hw_json_new_array());
    bool passable = true;
    size_t position = 0;
    HW_JSON_EACH (call, a->plan.calls) {
        hw_progress progress = a->progress[position++];
        hw_error refusal;
        HW_AUTO(hw_json) *preview = hw_plan_preview(a->gating.gate, call, &refusal);
        hw_json_put_int(preview, "number", (int64_t)position);
        hw_json_put_text(preview, "state", hw_progress_name(progress));
        hw_json_append(shown, for_display(a, preview));
        if (progress == HW_PROGRESS_DONE)
            continue;
        hw_json_append(remaining, HW_TAKE(preview));
        if (passable && refusal.message[0])
            passable = end_with(a, HW_STATUS_STOPPED, "PlanDenied",
                                "call %zu of the plan, to %s, would now be denied: %s", position,
                                tool_of(call), refusal.message);
    }
    hw_events_post_json(a->control.events, "plan", event);
    return passable;
}

/* All that a reviewer should know beyond the calls themselves. */
static char *new_reason(const hw_application *a)
{
    size_t done = hw_application_count(a, HW_PROGRESS_DONE);
    size_t stale = 0;
    HW_JSON_EACH (read, a->plan.reads)
        stale += hw_json_is_true(hw_json_get(read, "stale"));

    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_printf(&text, "a plan of %zu call%s", a->count, a->count == 1 ? "" : "s");
    if (done > 0)
        hw_buf_printf(&text, ", with %zu already done", done);
    if (hw_application_count(a, HW_PROGRESS_UNKNOWN) > 0)
        hw_buf_add_text(&text, "; the first call listed was started before and its outcome is "
                               "unknown, so it could repeat its effect");
    if (hw_application_count(a, HW_PROGRESS_FAILED) > 0)
        hw_buf_add_text(&text, "; the first call listed was made before and its tool failed, "
                               "perhaps after it had acted, so it could repeat its effect");
    if (stale > 0)
        hw_buf_printf(&text, "; %zu of its reads did not reflect the calls planned before", stale);
    if (hw_json_first(a->plan.reads) && (!a->recheck || has_begun(a)))
        hw_buf_add_text(&text, "; its reads will not be checked again");
    return hw_buf_take(&text);
}

static bool review(hw_application *a, const hw_json *remaining)
{
    hw_error why;
    HW_AUTO_FREE char *reason = new_reason(a);
    int rc = reason
                 ? hw_plan_review(a->gating.gate, a->plan.id, remaining, reason, &a->reviewer, &why)
                 : hw_fail_memory(&why);
    if (rc < 0)
        return end_with(a, HW_STATUS_STOPPED, "PlanDenied", "the plan was denied: %s", why.message);
    if (hw_application_check_expiry(a, &why) < 0)
        return end_with(a, HW_STATUS_STOPPED, "PlanExpired", "%s", why.message);
    return true;
}

/* ---- Calls ---- */

typedef struct call_key {
    char text[48];
} call_key;

/* The id that the call's tool sees, in every apply. */
static call_key key_of(const hw_application *a, size_t position)
{
    call_key key;
    (void)snprintf(key.text, sizeof key.text, "%.16s-%zu", a->plan.id, position + 1);
    return key;
}

/* With no response, the gate halted, and nothing says how far the call had got. */
static bool has_outcome(const hw_json *response, const char *outcome)
{
    return strcmp(hw_json_get_text(response, "outcome", "unknown"), outcome) == 0;
}

static bool was_refused(const hw_json *response)
{
    return has_outcome(response, "denied") || has_outcome(response, "over_budget") ||
           has_outcome(response, "invalid");
}

static const char *reason_of(const hw_json *response)
{
    return hw_json_get_text(response, "reason", "the run was stopped");
}

static bool recheck_read(hw_application *a, const hw_json *read)
{
    HW_AUTO(hw_json) *response =
        hw_gate_answer(a->gating.gate, tool_of(read), hw_json_get(read, "arguments"), NULL, NULL);
    if (!response || was_refused(response))
        return end_with(a, HW_STATUS_STOPPED, "PlanDenied", "%s could not be read again: %s",
                        tool_of(read), reason_of(response));
    hw_digest answer;
    hw_error why;
    if (hw_plan_digest_answer(&a->gating.tools->shared, hw_json_get(response, "value"),
                              reason_of(response), &answer, &why) < 0)
        return end_with(a, HW_STATUS_FAILED, HW_STATE_ERROR, "%s", why.message);
    if (strcmp(answer.hex, hw_json_get_text(read, "answer", "")) != 0)
        return end_with(a, HW_STATUS_STOPPED, "PlanOutdated",
                        "the answer of %s has changed since the plan was made; make a new plan, or "
                        "pass --no-recheck if that answer always varies",
                        tool_of(read));
    return true;
}

static bool recheck(hw_application *a)
{
    if (!a->recheck || has_begun(a))
        return true;
    HW_JSON_EACH (read, a->plan.reads)
        if (!recheck_read(a, read))
            return false;
    return true;
}

static bool mark(hw_application *a, size_t position, hw_progress progress)
{
    hw_error why;
    if (a->progress[position] != progress &&
        hw_plans_mark(a->runtime->store, a->plan.id, position, progress, &why) < 0)
        return end_with(a, HW_STATUS_FAILED, HW_STATE_ERROR,
                        "cannot record the progress of call %zu of the plan: %s", position + 1,
                        why.message);
    a->progress[position] = progress;
    return true;
}

static bool make_call(hw_application *a, size_t position, const hw_json *call)
{
    hw_progress before = a->progress[position];
    if (!mark(a, position, HW_PROGRESS_UNKNOWN))
        return false;
    bool in_doubt = false;
    HW_AUTO(hw_json) *response =
        hw_gate_answer_planned(a->gating.gate, tool_of(call), hw_json_get(call, "arguments"),
                               key_of(a, position).text, &in_doubt);
    if (has_outcome(response, "ok"))
        return mark(a, position, HW_PROGRESS_DONE);
    if (has_outcome(response, "unknown"))
        return end_with(a, HW_STATUS_ERROR, "ToolError",
                        "call %zu of the plan, to %s, may or may not have had its effect: %s",
                        position + 1, tool_of(call), reason_of(response));

    /* Back to `before`, not to pending: this attempt says nothing of an earlier, unknown one. */
    if (!mark(a, position, in_doubt ? MAX(before, HW_PROGRESS_FAILED) : before))
        return false;
    if (was_refused(response))
        return end_with(a, HW_STATUS_STOPPED, "PlanDenied",
                        "call %zu of the plan, to %s, was refused: %s", position + 1, tool_of(call),
                        reason_of(response));
    return end_with(a, HW_STATUS_ERROR, "ToolError", "call %zu of the plan, to %s, failed: %s",
                    position + 1, tool_of(call), reason_of(response));
}

static void make_calls(hw_application *a)
{
    size_t position = 0;
    HW_JSON_EACH (call, a->plan.calls) {
        if (a->progress[position] != HW_PROGRESS_DONE && !make_call(a, position, call))
            return;
        position++;
    }
}

void hw_application_list_unknown(const hw_application *a, hw_json *list)
{
    size_t position = 0;
    HW_JSON_EACH (call, a->plan.calls) {
        if (a->progress[position++] != HW_PROGRESS_UNKNOWN)
            continue;
        hw_json *unknown = hw_json_append(list, hw_json_new_object());
        hw_json_put_text(unknown, "call_id", key_of(a, position - 1).text);
        hw_json_put_text(unknown, "tool", tool_of(call));
        hw_json_put(unknown, "arguments",
                    hw_redact_for_log(a->runtime->redactor, hw_json_get(call, "arguments")));
        hw_json_put_text(unknown, "outcome", "unknown");
        hw_json_put_text(unknown, "reason",
                         "it was started, and not seen to succeed or be refused");
    }
}

void hw_application_carry_out(hw_application *a)
{
    if (hw_application_count(a, HW_PROGRESS_DONE) == a->count) {
        hw_events_say(a->control.events, "warning", "%s, so there is nothing to do",
                      a->count ? "the plan has already been applied" : "the plan has no calls");
        return;
    }
    if (!hw_gate_admit_run(a->gating.gate)) {
        hw_ending_set(&a->ending, HW_STATUS_STOPPED, "BudgetExceeded", "the run was not admitted");
        return;
    }
    HW_AUTO(hw_json) *remaining = hw_json_new_array();
    if (survey(a, remaining) && review(a, remaining) && recheck(a))
        make_calls(a);
}
