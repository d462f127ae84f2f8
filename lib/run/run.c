#include "run/run.h"

#include "run/reaper.h"
#include "run/step.h"

typedef struct run {
    hw_runtime *runtime;
    const hw_run_request *request;
    hw_task task;
    hw_id id;
    char *context_text;
    hw_gate *gate;
    hw_capture captures[HW_STREAM_COUNT];
    hw_ending ending;
    const char *transport;
    hw_json *protections;
    int64_t start_ns, run_ns;
} run;

static const char *const status_names[] = {
    [HW_STATUS_OK] = "ok",
    [HW_STATUS_ERROR] = "error",
    [HW_STATUS_STOPPED] = "stopped",
    [HW_STATUS_OUT_OF_MEMORY] = "out_of_memory",
    [HW_STATUS_TIMEOUT] = "timeout",
    [HW_STATUS_FAILED] = "failed",
    [HW_STATUS_CANCELLED] = "cancelled",
};

static void run_clear(run *r)
{
    hw_gate_free(r->gate);
    for (size_t i = 0; i < HW_STREAM_COUNT; i++)
        hw_capture_clear(&r->captures[i]);
    hw_ending_clear(&r->ending);
    hw_json_free(r->protections);
    free(r->context_text);
}

static hw_json *protections_of(const hw_sandbox *sandbox)
{
    const hw_sandbox_config *config = sandbox->config;
    hw_json *protections = hw_json_copy(sandbox->container->protections);
    sandbox->transport->ops->describe(sandbox->transport, protections);
    hw_json_put_text(protections, "network", config->network == HW_NETWORK_FULL ? "full" : "none");
    hw_json_put_text(protections, "root", "read-only");
    hw_json_put_text(protections, "capabilities", "none");
    hw_json_put_bool(protections, "no_new_privileges", true);
    hw_json_put_int(protections, "memory", config->memory_bytes);
    hw_json_put(protections, "cpus", hw_json_new_fixed(config->millicpus, 3));
    hw_json_put_int(protections, "pids", config->pids);
    return protections;
}

/* What the guest needs to make its functions, of the tools that this run may use. */
static hw_json *tools_for_guest(const run *r)
{
    static const char *const keys[] = { "name", "function", "signature", "doc", "arguments" };
    const hw_json *subset = r->request->tools;
    hw_json *tools = hw_json_new_array();
    HW_JSON_EACH (description, r->runtime->registry->descriptions) {
        if (subset && !hw_json_has_text(subset, hw_json_get_text(description, "name", "")))
            continue;
        hw_json *tool = hw_json_append(tools, hw_json_new_object());
        for (size_t i = 0; i < HW_COUNT(keys); i++)
            hw_json_add(tool, keys[i], hw_json_borrow(hw_json_get(description, keys[i])));
    }
    return tools;
}

static int open_gate(run *r, int wake_fd, hw_error *err)
{
    const hw_run_request *request = r->request;
    hw_gate_scope scope = {
        .principal = { r->id.text, request->caller, request->context, r->context_text,
                       request->run_data },
        .program = request->code,
        .tools = request->tools,
        .events = r->task.events,
        .cancel_fd = r->task.cancel_fd,
        .wake_fd = wake_fd,
    };
    return hw_gate_new(&r->runtime->gatehouse, &scope, &r->gate, err);
}

static void warn_of_leftover(const run *r, int rc, const hw_error *why)
{
    if (rc < 0)
        hw_events_say(r->task.events, "warning", "%s; `hatchway gc` will try again", why->message);
}

static void execute(run *r, hw_sandbox *sandbox)
{
    hw_error why;
    r->protections = protections_of(sandbox);
    r->transport = sandbox->transport->ops->name;
    HW_AUTO(hw_json) *tools = tools_for_guest(r);
    int rc = tools ? open_gate(r, sandbox->wake_fd, &why) : hw_fail_memory(&why);
    if (rc < 0) {
        hw_ending_set(&r->ending, HW_STATUS_FAILED, "SandboxError", "%s", why.message);
        return;
    }
    hw_step step = {
        .code = r->request->code,
        .filename = r->request->filename,
        .tools = tools,
        .last = true,
        .gate = r->gate,
        .captures = r->captures,
        .cancel_fd = r->task.cancel_fd,
    };
    int64_t began_ns = hw_now_ns();
    warn_of_leftover(r, hw_step_run(sandbox, &step, &r->ending, &why), &why);
    r->run_ns = hw_now_ns() - began_ns;
}

static void start_and_execute(run *r)
{
    int64_t began_ns = hw_now_ns();
    hw_sandbox *sandbox = NULL;
    hw_error why;
    int rc = hw_sandbox_start(r->runtime, r->task, &sandbox, &why);
    r->start_ns = hw_now_ns() - began_ns;
    if (rc == 0) {
        execute(r, sandbox);
        warn_of_leftover(r, hw_sandbox_destroy(sandbox, &why), &why);
    } else if (hw_flag_is_raised(r->task.cancel_fd)) {
        hw_ending_set(&r->ending, HW_STATUS_CANCELLED, "Cancelled", "the run was cancelled");
    } else {
        hw_ending_set(&r->ending, HW_STATUS_FAILED, "SandboxError", "%s", why.message);
    }
}

static hw_json *or_else(hw_json *value, hw_json *(*make)(void))
{
    return value ? value : make();
}

static hw_json *timing_of(const run *r)
{
    int64_t waiting_ns = r->gate ? hw_gate_observe(r->gate).waiting_ns : 0;
    hw_json *timing = hw_json_new_object();
    hw_json_put(timing, "start_ms", hw_json_new_fixed(r->start_ns / 1000, 3));
    hw_json_put(timing, "run_ms", hw_json_new_fixed((r->run_ns - waiting_ns) / 1000, 3));
    hw_json_put(timing, "waiting_ms", hw_json_new_fixed(waiting_ns / 1000, 3));
    return timing;
}

static hw_json *result_of(run *r)
{
    hw_json *result = hw_json_new_object();
    hw_json_put_text(result, "run_id", r->id.text);
    hw_json_put_text(result, "status", status_names[r->ending.status]);
    hw_json_put(result, "value", or_else(HW_TAKE(r->ending.value), hw_json_new_null));
    hw_json_put(result, "error", or_else(HW_TAKE(r->ending.error), hw_json_new_null));
    bool truncated = false;
    for (size_t i = 0; i < HW_STREAM_COUNT; i++) {
        hw_json_put(result, r->captures[i].name, hw_capture_finish(&r->captures[i]));
        truncated |= hw_capture_is_truncated(&r->captures[i]);
    }
    hw_json_put_bool(result, "truncated", truncated);
    hw_json_put(result, "calls", hw_json_new_array());
    hw_json_put_int(result, "refused_calls", 0);
    if (r->gate)
        hw_gate_report(r->gate, result);
    hw_json_put(result, "files", hw_json_new_array());
    hw_json_put_text(result, "backend", hw_backend_kind_name(r->runtime->config->sandbox.backend));
    hw_json_put_text(result, "transport", r->transport);
    hw_json_put(result, "protections", or_else(HW_TAKE(r->protections), hw_json_new_object));
    hw_json_put(result, "timing", timing_of(r));
    return result;
}

int hw_run(hw_runtime *runtime, const hw_run_request *request, hw_task task, hw_json **result,
           hw_error *err)
{
    size_t limit = (size_t)runtime->config->sandbox.max_output_bytes;
    __attribute__((cleanup(run_clear))) run r = {
        .runtime = runtime,
        .request = request,
        .task = task,
        .context_text = hw_json_print(request->context),
        .captures = { { .name = "stdout", .limit = limit, .events = task.events },
                      { .name = "stderr", .limit = limit, .events = task.events } },
    };
    int rc = r.context_text ? hw_id_new(&r.id, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    if (runtime->config->sandbox.network == HW_NETWORK_FULL)
        hw_events_say(
            task.events, "warning",
            "sandbox.network is full: the program can reach the network without the gate");

    hw_reaping reaping = { 0 };
    hw_reaping_start(&reaping, runtime, task.cancel_fd);
    start_and_execute(&r);
    hw_reaping_join(&reaping);
    *result = result_of(&r);
    return *result ? 0 : hw_fail_memory(err);
}
