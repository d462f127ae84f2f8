#include "run/execution.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>

#include "run/clock.h"
#include "run/run_files.h"
#include "sandbox/transport/bridge.h"

/* How long standard error may lag behind the result. */
#define FLUSH_TIMEOUT_MS 2000
#define DRAIN_SLICE_MS 20
/* For an interrupted program to unwind. */
#define GRACE_MS 750
/* As it came, in an event, in the result, and in that printed. */
#define OUTPUT_COPIES 4

typedef struct watch {
    hw_sandbox *sandbox;
    const hw_execution *step;
    hw_bridge *bridge;
    hw_program_clock *clock;
    hw_ending *ending;
} watch;

static hw_deadline deadline_of(const watch *w)
{
    int64_t end_ns = hw_program_clock_end_ns(w->clock);
    return (hw_deadline){ MIN(w->sandbox->lifetime.at_ns, end_ns), w->step->cancel_fd };
}

/* As hw_sandbox_pump(), up to the program's deadline. */
static int pump(const watch *w)
{
    int64_t next_look_ns = hw_program_clock_update(w->clock, w->step->cancel_fd);
    hw_deadline deadline = deadline_of(w);
    deadline.at_ns = MIN(deadline.at_ns, next_look_ns);
    int rc = hw_sandbox_pump(w->sandbox, deadline);
    return rc == -ETIMEDOUT ? hw_deadline_check(deadline_of(w)) : rc;
}

static void end_by_clock(const watch *w, int rc)
{
    const hw_sandbox_config *config = w->sandbox->config;
    if (rc == -ECANCELED)
        hw_ending_cancel(w->ending, "run");
    else if (rc == -ENOMEM)
        hw_ending_set(w->ending, HW_STATUS_STOPPED, "MemoryError",
                      "the host has too little memory for the program's output");
    else if (rc != -ETIMEDOUT)
        hw_ending_set(w->ending, HW_STATUS_FAILED, "SandboxError", "the sandbox was lost: %s",
                      strerrordesc_np(-rc));
    else if (hw_deadline_check(w->sandbox->lifetime) < 0)
        hw_ending_set(w->ending, HW_STATUS_TIMEOUT, "Timeout",
                      "the sandbox reached the age of %s; sandbox.max_lifetime raises that",
                      hw_duration_text(config->max_lifetime_ms).text);
    else
        hw_ending_set(w->ending, HW_STATUS_TIMEOUT, "Timeout",
                      "the program ran for more than %s; sandbox.timeout or --timeout raises that",
                      hw_duration_text(w->step->timeout_ms).text);
}

static void end_by_memory(const watch *w)
{
    hw_ending_set(w->ending, HW_STATUS_OUT_OF_MEMORY, "OutOfMemory",
                  "the sandbox used more than %s of memory; sandbox.memory raises that",
                  hw_size_text(w->sandbox->config->memory_bytes).text);
}

static void end_by_result(const watch *w)
{
    hw_json *result = w->sandbox->report.result;
    const hw_json *error = hw_json_get(result, "error");
    if (!hw_json_is(error, HW_JSON_OBJECT)) {
        w->ending->value = hw_json_take(result, "value");
        w->ending->final = hw_json_is_true(hw_json_get(result, "final"));
        return;
    }
    hw_ending_raise(w->ending, error);
}

static void end_by_loss(const watch *w)
{
    hw_error why;
    if (hw_sandbox_explain_loss(w->sandbox, w->step->cancel_fd, &why) == -ENOMEM)
        end_by_memory(w);
    else
        hw_ending_set(w->ending, HW_STATUS_FAILED, "SandboxError", "the sandbox was lost: %s",
                      why.message);
}

static void end_by_death(const watch *w)
{
    const hw_guest_report *report = &w->sandbox->report;
    const char *signal_name = report->exit_code < 0 && report->exit_code > -NSIG
                                  ? sigabbrev_np((int)-report->exit_code)
                                  : NULL;
    if (report->exit_code == -SIGKILL && hw_sandbox_died_of_memory(w->sandbox))
        end_by_memory(w);
    else if (signal_name)
        hw_ending_set(w->ending, HW_STATUS_ERROR, "ProcessDied", "the program died of SIG%s",
                      signal_name);
    else if (report->exit_code != 0)
        hw_ending_set(w->ending, HW_STATUS_ERROR, "SystemExit", "the program exited with %lld",
                      (long long)report->exit_code);
}

static bool has_spoken_last(const hw_guest_report *report)
{
    return report->result || report->exited || report->garbled;
}

static void finish_reading(const watch *w)
{
    hw_deadline deadline = hw_deadline_in(FLUSH_TIMEOUT_MS, w->step->cancel_fd);
    while (!w->sandbox->report.flushed && !w->sandbox->lost)
        if (hw_sandbox_pump(w->sandbox, deadline) < 0)
            break;
}

/* While memory is short nothing more is read, so the program waits in its next write. */
static int cover_output(const watch *w)
{
    size_t held = 0;
    for (size_t i = 0; i < HW_STREAM_COUNT; i++) {
        const hw_channel_reader *reader = &w->sandbox->streams[i].reader;
        held += hw_capture_cost(&w->step->captures[i]);
        held += reader->message.text.size + reader->request.text.size;
    }
    return hw_share_await(w->step->share, OUTPUT_COPIES * held, deadline_of(w), NULL);
}

/* Returns whether the program ended by itself. */
static bool follow(const watch *w)
{
    hw_sandbox *sandbox = w->sandbox;
    hw_error why;
    while (!has_spoken_last(&sandbox->report) && !sandbox->lost) {
        if (hw_gate_observe(w->step->gate).halted)
            return false;
        if (sandbox->container->ops->out_of_memory(sandbox->container)) {
            end_by_memory(w);
            return false;
        }
        if (hw_bridge_check(w->bridge, &why) < 0) {
            hw_ending_set(w->ending, HW_STATUS_FAILED, "SandboxError", "%s", why.message);
            return false;
        }
        int rc = cover_output(w);
        if (rc == 0)
            rc = pump(w);
        if (rc < 0 && !has_spoken_last(&sandbox->report)) {
            end_by_clock(w, rc);
            return false;
        }
    }

    hw_gate_close(w->step->gate);
    finish_reading(w);
    if (sandbox->container->ops->out_of_memory(sandbox->container))
        end_by_memory(w);
    else if (sandbox->report.result)
        end_by_result(w);
    else if (sandbox->report.garbled)
        hw_ending_set(w->ending, HW_STATUS_ERROR, "ValueError",
                      "the program's value cannot be returned: %s",
                      sandbox->report.why_garbled.message);
    else if (sandbox->report.exited)
        end_by_death(w);
    else
        end_by_loss(w);
    return true;
}

static hw_json *answer(void *gate, const char *tool, const hw_json *arguments, const char *fault,
                       const hw_call_shares *shares)
{
    return hw_gate_answer(gate, tool, arguments, fault, shares);
}

static int send_program(const watch *w)
{
    HW_AUTO(hw_json) *message = hw_json_new_object();
    hw_json_put_int(message, "step", w->sandbox->step);
    hw_json_put_bool(message, "after_failure",
                     w->sandbox->step > 1 && w->sandbox->failed_step == w->sandbox->step - 1);
    hw_json_put_bool(message, "last", w->step->last);
    hw_json_put_text(message, "filename", w->step->filename);
    hw_json_put_text(message, "code", w->step->code);
    hw_json_put(message, "tools", hw_json_borrow(w->step->tools));
    const hw_json *vars = hw_json_get(w->step->files->options, "vars");
    if (vars)
        hw_json_put(message, "vars", hw_json_borrow(vars));
    return hw_sandbox_send(w->sandbox, message, deadline_of(w));
}

/* Output is still read, or a guest that is stuck writing would never read its responses. */
static int drain(const watch *w, hw_deadline deadline)
{
    int rc;
    while ((rc = hw_bridge_drain(w->bridge, hw_deadline_within(deadline, DRAIN_SLICE_MS))) ==
               -ETIMEDOUT &&
           hw_deadline_check(deadline) != -ETIMEDOUT)
        (void)hw_sandbox_pump(w->sandbox, hw_deadline_in(0, -1));
    return rc;
}

/* Returns whether the program, and every call that it made, ended by itself. */
static bool conduct(watch *w)
{
    hw_sandbox *sandbox = w->sandbox;
    hw_bridge_handler handler = { answer, w->step->gate, sandbox->failed_step, sandbox->wake_fd };
    hw_error why;
    if (hw_bridge_open(sandbox->transport, sandbox->config->max_message_bytes, handler, &w->bridge,
                       &why) < 0) {
        hw_ending_set(w->ending, HW_STATUS_FAILED, "SandboxError", "%s", why.message);
        return false;
    }
    int rc = send_program(w);
    if (rc < 0 && rc != -EPIPE) {
        end_by_clock(w, rc);
        return false;
    }
    if (!follow(w))
        return false;
    /* A tool that has started may finish, so that its outcome is known. */
    rc = drain(w, deadline_of(w));
    if (rc == -ECANCELED)
        end_by_clock(w, rc);
    return rc == 0;
}

/* Returns whether the program has stopped, with its sandbox whole. */
static bool interrupt(const watch *w)
{
    hw_sandbox *sandbox = w->sandbox;
    hw_status status = w->ending->status;
    bool by_clock = status == HW_STATUS_TIMEOUT || status == HW_STATUS_CANCELLED;
    hw_deadline grace = hw_deadline_in(GRACE_MS, -1);
    if (w->step->last || !by_clock || hw_deadline_check(sandbox->lifetime) < 0)
        return false;
    int rc = sandbox->report.result ? 0 : hw_sandbox_interrupt(sandbox, grace);
    while (rc == 0 && !sandbox->lost && !sandbox->report.exited &&
           !(sandbox->report.result && sandbox->report.flushed))
        rc = hw_sandbox_pump(sandbox, grace);
    const char *where = hw_json_text(hw_json_get_path(sandbox->report.result, "error.traceback"));
    if (where)
        hw_json_put_text(w->ending->error, "traceback", where);
    return rc == 0 && sandbox->report.result && drain(w, grace) == 0;
}

/* Behind a hung engine, a program that has ended looks like one that runs on. */
static int kill_sandbox(const watch *w, hw_error *err)
{
    hw_error why;
    int rc = hw_sandbox_kill(w->sandbox, &why);
    if (rc < 0 && w->ending->status == HW_STATUS_TIMEOUT)
        hw_ending_set(w->ending, HW_STATUS_TIMEOUT, "Timeout",
                      "the program's end was not seen in time, and its sandbox is out of reach: %s",
                      why.message);
    return rc < 0 ? hw_fail(err, rc, "%s", why.message) : 0;
}

static void direct_output(hw_sandbox *sandbox, hw_capture *captures)
{
    for (size_t i = 0; i < HW_STREAM_COUNT; i++)
        sandbox->streams[i].capture = captures ? &captures[i] : NULL;
}

int hw_execute(hw_sandbox *sandbox, const hw_execution *step, hw_ending *ending, hw_error *err)
{
    hw_program_clock clock =
        hw_program_clock_start(step->gate, sandbox->container, sandbox->config, step->timeout_ms);
    watch w = { sandbox, step, NULL, &clock, ending };
    hw_json_free(sandbox->report.result);
    sandbox->report = (hw_guest_report){ 0 };
    sandbox->step++;
    direct_output(sandbox, step->captures);

    int rc = 0;
    bool ended = conduct(&w);
    if (!ended)
        hw_gate_abort(step->gate);
    if (!ended && !interrupt(&w)) {
        (void)hw_sandbox_pump(sandbox, hw_deadline_in(0, -1)); /* its last words */
        hw_run_files_rescue(step->files, sandbox, ending);
        rc = kill_sandbox(&w, err);
    }
    sandbox->spent |= step->last || sandbox->report.exited ||
                      ending->status == HW_STATUS_OUT_OF_MEMORY || sandbox->lost ||
                      hw_json_is_true(hw_json_get(sandbox->report.result, "busy"));
    hw_bridge_free(w.bridge);
    direct_output(sandbox, NULL);
    return rc;
}
