#include "run/spans.h"

#include "run/runtime.h"
#include "run/suspension.h"

#define AGENT_NAME "hatchway"

/* ---- The start ---- */

static const char *name_of(hw_run_kind kind)
{
    return kind == HW_RUN_PROGRAM ? "program" : hw_run_kind_name(kind);
}

static void describe_request(hw_span *span, const hw_run_request *request, const char *session_id)
{
    if (!hw_span_is_recording(span))
        return;
    if (request->kind == HW_RUN_TASK) {
        hw_span_set_text(span, "gen_ai.operation.name", "invoke_agent");
        hw_span_set_text(span, "gen_ai.agent.name", AGENT_NAME);
    }
    hw_span_set_name(span, "gen_ai.conversation.id", request->conversation ?: session_id);
    hw_span_set_text(span, "hatchway.run.kind", hw_run_kind_name(request->kind));
    hw_span_set_name(span, "hatchway.caller", request->caller);
    hw_span_set_text(span, "hatchway.session.id", session_id);
    if (request->continues)
        hw_span_set(span, "hatchway.run.continued", hw_json_new_bool(true));
}

void hw_run_span_start(hw_run *run)
{
    const hw_runtime *first = run->runtime->first;
    bool exports = !run->hooks.on_span && first->exporter && hw_exporter_check(first->exporter);
    hw_tracer tracer = {
        .on_span = run->hooks.on_span,
        .user_data = run->hooks.user_data,
        .exporter = exports ? first->exporter : NULL,
        .redactor = run->runtime->redactor,
        .credentials = hw_gate_memory_credentials(run->request.memory),
        .captures_content = first->captures_content,
    };
    hw_trace_context given = hw_trace_context_read(run->options);
    hw_trace_context saved = hw_trace_context_read(hw_run_saved(run, "trace"));
    bool is_task = run->request.kind == HW_RUN_TASK;
    hw_span *span = run->request.span = hw_span_new_root(
        &tracer, hw_trace_context_is_set(&saved) ? &saved : &given, &given,
        is_task ? "invoke_agent" : "run", is_task ? AGENT_NAME : name_of(run->request.kind));
    hw_span_set_text(span, "hatchway.run.id", run->facts.id.text);
    describe_request(span, &run->request, run->facts.session_id);
    hw_span_start(span);
}

hw_span *hw_program_span_start(const hw_run_request *request)
{
    hw_span *span = hw_span_new(request->span, HW_SPAN_INTERNAL, "run", name_of(request->kind));
    describe_request(span, request, request->session_id);
    hw_span_start(span);
    return span;
}

/* ---- The end ---- */

/* Members of a result that are the host's own words and numbers. Most are only a task's. */
static const struct {
    const char *path, *attribute;
} facts[] = {
    { "run_id", "hatchway.run.id" },
    { "status", "hatchway.run.status" },
    { "backend", "hatchway.sandbox.backend" },
    { "session.step", "hatchway.session.step" },
    { "refused_calls", "hatchway.run.refused_calls" },
    { "pattern", "hatchway.task.pattern" },
};

/* The name of an exception is a program's to choose. */
static void describe_failure(hw_span *span, hw_status status, const hw_json *error)
{
    const char *type = hw_json_get_text(error, "type", hw_status_name(status));
    HW_AUTO_FREE char *message =
        hw_span_wants_content(span)
            ? hw_format("%s: %s", type, hw_json_get_text(error, "message", ""))
            : NULL;
    hw_span_fail(span, status == HW_STATUS_ERROR ? "ProgramError" : type, message);
}

static void describe_result(hw_span *span, const hw_json *result)
{
    for (size_t i = 0; i < HW_COUNT(facts); i++) {
        const hw_json *value = hw_json_get_path(result, facts[i].path);
        if (hw_json_scalar_text(value))
            hw_span_set(span, facts[i].attribute, hw_json_copy(value));
    }
    hw_span_set_int(span, "hatchway.run.calls",
                    (int64_t)hw_json_count(hw_json_get(result, "calls")));
    hw_status status = hw_status_named(hw_json_get_text(result, "status", ""));
    if (status != HW_STATUS_OK && status != HW_STATUS_SUSPENDED)
        describe_failure(span, status, hw_json_get(result, "error"));
    else if (!hw_json_is(hw_json_get(result, "value"), HW_JSON_NULL))
        hw_span_set_content(span, "hatchway.run.value", hw_json_get(result, "value"));
}

static void describe_end(hw_span *span, const hw_run_request *request, const hw_json *result,
                         int rc, const hw_error *why)
{
    if (!hw_span_is_recording(span))
        return;
    if (request->kind == HW_RUN_TASK)
        hw_span_set_content_text(span, "hatchway.task.text", request->task);
    else if (request->kind != HW_RUN_APPLY)
        hw_span_set_content_text(span, "hatchway.run.program", request->code);
    if (rc == 0)
        describe_result(span, result);
    else
        hw_span_fail(span,
                     rc == -ECANCELED ? "Cancelled"
                     : rc == -EINVAL  ? "InvalidRequest"
                     : rc == -EAGAIN  ? "QueueTimeout"
                                      : "InternalError",
                     why ? why->message : NULL);
}

/* The first span's, so that a run with many suspensions does not nest ever deeper. */
static void save_trace(hw_run *run, const hw_span *span)
{
    hw_trace_context context = hw_trace_context_read(hw_run_saved(run, "trace"));
    hw_json *saved = hw_json_new_object();
    hw_trace_context_put(hw_trace_context_is_set(&context) ? &context : hw_span_context(span),
                         saved);
    hw_run_save(run, "trace", saved);
}

void hw_run_span_end(hw_run *run, const hw_json *result, int rc, const hw_error *why)
{
    hw_span *span = HW_TAKE(run->request.span);
    if (span && hw_status_named(hw_json_get_text(result, "status", "")) == HW_STATUS_SUSPENDED)
        save_trace(run, span);
    describe_end(span, &run->request, result, rc, why);
    hw_span_end(span);
}

void hw_program_span_end(hw_span *span, const hw_run_request *request, const hw_json *result,
                         int rc, const hw_error *why)
{
    describe_end(span, request, result, rc, why);
    hw_span_end_with_root(span);
}
