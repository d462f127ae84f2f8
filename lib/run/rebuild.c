#include "run/rebuild.h"

#include <inttypes.h>
#include <string.h>

static const char *obstacle_in(const hw_sandbox *sandbox, const hw_execution *execution,
                               const hw_ending *ending)
{
    const hw_run_request *request = execution->files->request;
    hw_status status = ending->status;
    if (!execution->seed)
        return "an earlier step ran under another approval.handler";
    if (status != HW_STATUS_OK && status != HW_STATUS_ERROR)
        return "an earlier step was cut short";
    if (!request->task_id && hw_json_first(request->inputs)) /* only its own run could copy them */
        return "an earlier step was given inputs";
    if (!hw_json_is_true(hw_json_get(sandbox->report.result, "alone")))
        return "an earlier step has left threads or processes";
    if (sandbox->worked_ns > sandbox->config->timeout_ms * HW_NS_PER_MS)
        return "its earlier steps took longer than sandbox.timeout in all";
    return NULL;
}

void hw_rebuild_note_step(hw_recording *recording, const hw_sandbox *sandbox,
                          const hw_execution *execution, const hw_ending *ending)
{
    const char *obstacle = obstacle_in(sandbox, execution, ending);
    if (obstacle)
        hw_recording_spoil(recording, obstacle);
    if (hw_recording_fault(recording))
        return;
    const hw_run_request *request = execution->files->request;
    HW_AUTO(hw_json) *step = hw_json_new_object();
    hw_json_put_text(step, "code", execution->code);
    hw_json_put_text(step, "filename", execution->filename);
    hw_json_put_text(step, "seed", execution->seed);
    hw_json_put_text(step, "status", hw_status_name(ending->status));
    hw_json_put_bool(step, "has_inputs", hw_json_first(request->inputs));
    if (request->vars)
        hw_json_put(step, "vars", hw_json_borrow(request->vars));
    const char *clock = hw_json_get_text(sandbox->report.result, "clock", "");
    HW_AUTO_FREE char *text = hw_json_print(step);
    if (*clock)
        hw_recording_add(
            recording,
            &(hw_recorded){ .kind = HW_RECORDED_CLOCK, .text = clock, .size = strlen(clock) });
    hw_recording_add(
        recording,
        &(hw_recorded){ .kind = HW_RECORDED_STEP, .text = text, .size = strlen(text ?: "") });
}

typedef struct repetition {
    hw_json *step;
    hw_run_request request;
    hw_program_files files;
    hw_continuation continuation;
    hw_gate *gate;
    hw_capture captures[HW_STREAM_COUNT];
    hw_ending ending;
} repetition;

static void repetition_clear(repetition *r)
{
    hw_ending_clear(&r->ending);
    for (size_t i = 0; i < HW_STREAM_COUNT; i++)
        hw_capture_clear(&r->captures[i]);
    hw_gate_free(r->gate);
    hw_program_files_clear(&r->files);
    hw_json_free(r->step);
}

static int prepare(repetition *r, hw_sandbox *sandbox, const hw_execution *like,
                   const hw_gate_shared *shared, hw_error *err)
{
    const hw_run *run = like->files->request->run;
    bool has_inputs = hw_json_is_true(hw_json_get(r->step, "has_inputs"));
    r->request = (hw_run_request){ .vars = hw_json_get(r->step, "vars"),
                                   .inputs = has_inputs ? run->request.inputs : NULL };
    hw_gate_scope scope = {
        .cancel_fd = like->cancel_fd,
        .wake_fd = sandbox->wake_fd,
        .continuation = &r->continuation,
    };
    int rc = hw_program_files_init(&r->files, run->runtime, &r->request, sandbox,
                                   (hw_control){ .cancel_fd = like->cancel_fd }, err);
    return rc < 0 ? rc : hw_gate_new(shared, &scope, &r->gate, err);
}

static void run_again(repetition *r, hw_sandbox *sandbox, const hw_execution *like)
{
    hw_execution execution = *like;
    execution.code = hw_json_get_text(r->step, "code", "");
    execution.filename = hw_json_get_text(r->step, "filename", "");
    execution.seed = hw_json_get_text(r->step, "seed", "");
    execution.earlier = &r->continuation.calls;
    execution.timeout_ms = sandbox->config->timeout_ms;
    execution.last = false;
    execution.files = &r->files;
    execution.gate = r->gate;
    execution.captures = r->captures;
    if (!hw_program_files_deliver(&r->files, sandbox, &r->ending))
        return;
    int64_t began_ns = hw_now_ns();
    (void)hw_execute(sandbox, &execution, &r->ending, NULL);
    sandbox->worked_ns += hw_now_ns() - began_ns;
    hw_program_files_collect(&r->files, sandbox, &r->ending); /* so that they are not new again */
    if (r->ending.status != HW_STATUS_OK)
        sandbox->failed_step = sandbox->step;
}

static bool judge(repetition *r, const hw_sandbox *sandbox, hw_ending *ending)
{
    hw_status status = r->ending.status;
    hw_gate_state gate = hw_gate_observe(r->gate);
    if (status == HW_STATUS_FAILED || status == HW_STATUS_CANCELLED) {
        *ending = r->ending;
        r->ending = (hw_ending){ 0 };
        return false;
    }
    if (!gate.stop && !sandbox->spent && hw_gate_conclude(r->gate, NULL) &&
        status == hw_status_named(hw_json_get_text(r->step, "status", "")))
        return true;
    hw_ending_set(ending, HW_STATUS_STOPPED, HW_DIVERGED,
                  "the earlier step %s diverged when its sandbox was rebuilt: %s",
                  hw_json_get_text(r->step, "filename", ""),
                  gate.stop ? gate.stop_message : "it did not end as it had before");
    return false;
}

bool hw_rebuild(hw_sandbox *sandbox, const hw_execution *like, const hw_gate_shared *shared,
                hw_recorded_span *recorded, hw_ending *ending)
{
    hw_recorded step;
    for (hw_recorded_span calls; hw_recorded_next_step(recorded, &calls, &step);) {
        __attribute__((cleanup(repetition_clear))) repetition r = {
            .continuation.calls = calls,
            .captures = { { .name = "stdout" }, { .name = "stderr" } },
        };
        hw_error why;
        if (hw_json_parse(step.text, step.size, NULL, &r.step, &why) < 0 ||
            prepare(&r, sandbox, like, shared, &why) < 0) {
            hw_ending_set(ending, HW_STATUS_FAILED, HW_STATE_ERROR, "%s", why.message);
            return false;
        }
        run_again(&r, sandbox, like);
        if (!judge(&r, sandbox, ending)) {
            sandbox->spent = true;
            return false;
        }
    }
    return true;
}
