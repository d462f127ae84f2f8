#include "run/program.h"

#include <string.h>

#include "gate/canceller.h"
#include "gate/plan/plan.h"
#include "run/gating.h"
#include "run/reaper.h"
#include "run/run_files.h"

typedef struct run {
    hw_runtime *runtime;
    const hw_program *request;
    hw_control control;
    hw_sandbox_slot *slot;
    hw_run_limits limits;
    hw_gating gating;
    hw_capture captures[HW_STREAM_COUNT];
    hw_share share;
    hw_run_files files;
    hw_ending ending;
    hw_json *facts; /* of its sandbox, for the journal and the result */
    hw_json *plan;
    bool has_run; /* its program, in the sandbox that `slot` still holds */
    int64_t start_ns, run_ns;
} run;

static void run_clear(run *r)
{
    hw_gating_clear(&r->gating);
    hw_planner_free(r->gating.scope.planner);
    for (size_t i = 0; i < HW_STREAM_COUNT; i++)
        hw_capture_clear(&r->captures[i]);
    hw_run_files_clear(&r->files);
    hw_ending_clear(&r->ending);
    hw_json_free(r->facts);
    hw_json_free(r->plan);
    hw_share_release(&r->share);
}

static hw_json *protections_of(const hw_sandbox *sandbox)
{
    const hw_sandbox_config *config = sandbox->config;
    hw_json *protections = hw_json_copy(sandbox->container->protections);
    sandbox->transport->ops->describe(sandbox->transport, protections);
    hw_json_put_text(protections, "network", hw_network_name(config->network));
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
    HW_AUTO(hw_json) *subset = hw_json_set_of(r->request->tools);
    hw_json *tools = hw_json_new_array();
    HW_JSON_EACH (description, r->gating.tools->registry->descriptions) {
        if (r->request->tools && !hw_json_get(subset, hw_json_get_text(description, "name", "")))
            continue;
        hw_json *tool = hw_json_append(tools, hw_json_new_object());
        for (size_t i = 0; i < HW_COUNT(keys); i++)
            hw_json_add(tool, keys[i], hw_json_borrow(hw_json_get(description, keys[i])));
    }
    return tools;
}

static void warn_of_leftover(hw_control control, int rc, const hw_error *why)
{
    if (rc < 0)
        hw_events_say(control.events, "warning", "%s; `hatchway gc` will try again", why->message);
}

/* Past its caller's runs for the day, a run may have to wait for a reviewer. */
static bool admit(run *r)
{
    if (r->runtime->config->budget.on_exceeded != HW_REACTION_ESCALATE &&
        !hw_flag_is_raised(r->control.cancel_fd))
        return hw_gate_admit_run(r->gating.gate);
    hw_canceller canceller;
    hw_error why;
    if (hw_canceller_start(&canceller, r->gating.gate, r->control.cancel_fd, &why) < 0) {
        hw_ending_set(&r->ending, HW_STATUS_FAILED, "SandboxError", "%s", why.message);
        return false;
    }
    bool admitted = hw_gate_admit_run(r->gating.gate);
    hw_canceller_stop(&canceller);
    if (!hw_flag_is_raised(r->control.cancel_fd))
        return admitted;
    hw_ending_cancel(&r->ending, "run");
    return false;
}

static void execute(run *r, hw_sandbox *sandbox)
{
    hw_json *protections = hw_json_put(r->facts, "protections", protections_of(sandbox));
    hw_json_put_text(r->facts, "image", hw_json_get_text(protections, "image", NULL));
    hw_json_put_text(r->facts, "transport", sandbox->transport->ops->name);
    HW_AUTO(hw_json) *tools = tools_for_guest(r);
    hw_error why;
    int rc = tools ? hw_gating_start(&r->gating, r->facts, sandbox->wake_fd, &why)
                   : hw_fail_memory(&why);
    if (rc < 0) {
        hw_ending_set(&r->ending, HW_STATUS_FAILED, HW_STATE_ERROR, "%s", why.message);
        return;
    }
    if (!admit(r) || !hw_run_files_deliver(&r->files, sandbox, &r->ending))
        return;
    HW_AUTO(hw_json) *start = hw_json_new_object();
    hw_json_put_text(start, "run_id", r->gating.id.text);
    hw_events_post_json(r->control.events, "start", start);

    hw_execution step = {
        .code = r->request->code,
        .filename = r->request->filename ? r->request->filename : "<program>",
        .tools = tools,
        .last = !r->request->session,
        .timeout_ms = r->limits.timeout_ms,
        .files = &r->files,
        .gate = r->gating.gate,
        .captures = r->captures,
        .share = &r->share,
        .cancel_fd = r->control.cancel_fd,
    };
    int64_t began_ns = hw_now_ns() - hw_gate_observe(r->gating.gate).waiting_ns;
    warn_of_leftover(r->control, hw_execute(sandbox, &step, &r->ending, &why), &why);
    r->has_run = true;
    r->run_ns = hw_now_ns() - began_ns - hw_gate_observe(r->gating.gate).waiting_ns;
    hw_run_files_collect(&r->files, sandbox, &r->ending);
}

/* A step must not run as if the earlier ones had left nothing. */
static int occupy(run *r, hw_error *err)
{
    int rc = hw_sandbox_slot_fill(r->slot, r->control, err);
    hw_sandbox *sandbox = r->slot->sandbox;
    if (rc < 0 || sandbox->step == 0)
        return rc;
    for (size_t i = 0; i < HW_STREAM_COUNT; i++) /* what its threads have printed since */
        sandbox->streams[i].capture = &r->captures[i];
    sandbox->spent = !hw_sandbox_is_fit(sandbox);
    for (size_t i = 0; i < HW_STREAM_COUNT; i++)
        sandbox->streams[i].capture = NULL;
    if (!sandbox->spent)
        return 0;
    return hw_fail(err, -ESTALE, "the session's state is lost, and this step has not run: %s",
                   hw_deadline_check(sandbox->lifetime) < 0
                       ? "its sandbox has reached sandbox.max_lifetime"
                       : "its sandbox ended after the last step");
}

/* The MCP servers start while the sandbox does. Fails only if the request is at fault. */
static int start_and_execute(run *r, hw_error *err)
{
    int64_t began_ns = hw_now_ns();
    hw_error why;
    hw_toolbox_prepare(r->runtime->toolbox);
    int rc = occupy(r, &why);
    const char *type = rc == -ESTALE ? "SessionLost" : "SandboxError";
    if (rc == 0) {
        type = "ToolServerError";
        rc = hw_gating_take_tools(&r->gating, &why);
        if (rc == -EINVAL)
            return hw_fail(err, rc, "%s", why.message);
    }
    r->start_ns = hw_now_ns() - began_ns;
    if (rc == 0) {
        execute(r, r->slot->sandbox);
        return 0;
    }
    if (hw_flag_is_raised(r->control.cancel_fd))
        hw_ending_cancel(&r->ending, "run");
    else
        hw_ending_set(&r->ending, HW_STATUS_FAILED, type, "%s", why.message);
    /* The attempt goes on record too, if it can: the first failure is the one to report. */
    (void)hw_gating_start(&r->gating, r->facts, -1, NULL);
    return 0;
}

/* What is missing might be rows of the very data that the program was to print. */
static void check_output(run *r)
{
    for (size_t i = 0; i < HW_STREAM_COUNT && r->ending.status == HW_STATUS_OK; i++)
        if (hw_capture_is_truncated(&r->captures[i]))
            hw_ending_set(&r->ending, HW_STATUS_STOPPED, "OutputTooLarge",
                          "the program ended, but its %s was cut to %s; have it write a file, or "
                          "raise sandbox.max_output",
                          r->captures[i].name, hw_size_text(r->limits.max_output_bytes).text);
}

static void seal_plan(run *r)
{
    hw_gate *gate = r->gating.gate;
    hw_error why;
    if (r->gating.scope.planner && r->ending.status == HW_STATUS_OK &&
        !hw_gate_observe(gate).stop &&
        hw_planner_seal(r->gating.scope.planner, gate, &r->plan, &why) < 0)
        hw_ending_set(&r->ending, HW_STATUS_STOPPED, "PlanError", "%s", why.message);
}

static hw_json *result_of(run *r)
{
    static const char *const shared[] = { "backend", "transport", "protections" };
    hw_json *result = hw_gating_finish(&r->gating, &r->ending);
    bool truncated = false;
    for (size_t i = 0; i < HW_STREAM_COUNT; i++) {
        hw_json_put(result, r->captures[i].name, hw_capture_finish(&r->captures[i]));
        truncated |= hw_capture_is_truncated(&r->captures[i]);
    }
    hw_json_put_bool(result, "truncated", truncated);
    hw_run_files_report(&r->files, result);
    for (size_t i = 0; i < HW_COUNT(shared); i++)
        if (hw_json_get(r->facts, shared[i]))
            hw_json_put(result, shared[i], hw_json_take(r->facts, shared[i]));
    hw_json *timing = hw_json_get(result, "timing");
    hw_json_put(timing, "start_ms", hw_json_new_fixed(r->start_ns / 1000, 3));
    hw_json_put(timing, "run_ms", hw_json_new_fixed(r->run_ns / 1000, 3));
    if (r->request->session)
        hw_json_put_bool(result, "final", r->ending.final);
    if (r->plan && r->ending.status == HW_STATUS_OK)
        hw_json_put(result, "plan", HW_TAKE(r->plan));
    return result;
}

/* A run that only plans has no effects, and so nothing to resume. */
static int prepare(run *r, hw_error *err)
{
    const hw_program *request = r->request;
    const hw_sandbox *sandbox = r->slot->ordered ? NULL : r->slot->sandbox;
    int rc = hw_gating_init(&r->gating, r->runtime, request, r->control, err);
    if (rc == 0) /* the state folder exists by now, so the output can be kept out of it */
        rc = hw_run_files_init(&r->files, r->runtime, request, sandbox, r->control, err);
    if (rc < 0)
        return rc;
    r->gating.scope.limits = &r->limits;
    hw_run_files_declare(&r->files, r->runtime->redactor, r->facts);
    if (strcmp(request->kind, "plan") == 0)
        return hw_planner_new(&r->gating.scope.planner, err);
    return hw_gating_open_ledger(&r->gating, err);
}

static int conduct(hw_runtime *runtime, const hw_program *request, hw_sandbox_slot *slot,
                   hw_control control, hw_json **result, hw_error *err)
{
    const hw_sandbox_config *config = &runtime->config->sandbox;
    hw_run_limits limits;
    if (hw_run_limits_read(runtime->config, request->limits, &limits, err) < 0)
        return -EINVAL;
    size_t limit = (size_t)limits.max_output_bytes;
    __attribute__((cleanup(run_clear))) run r = {
        .runtime = runtime,
        .request = request,
        .control = control,
        .slot = slot,
        .limits = limits,
        .share.use = HW_MEMORY_OUTPUT,
        .captures = { { .name = "stdout", .limit = limit, .events = control.events },
                      { .name = "stderr", .limit = limit, .events = control.events } },
        .facts = hw_json_new_object(),
    };
    hw_json_put_text(r.facts, "backend", hw_backend_kind_name(config->backend));
    if (config->network == HW_NETWORK_FULL)
        hw_events_say(
            control.events, "warning",
            "sandbox.network is full: the program can reach the network without the gate");

    hw_error why;
    int rc = prepare(&r, &why);
    if (rc == -EINVAL)
        return hw_fail(err, rc, "%s", why.message);
    if (rc < 0) {
        hw_ending_set(&r.ending, HW_STATUS_FAILED, HW_STATE_ERROR,
                      "%s; HATCHWAY_STATE_DIR chooses another state folder", why.message);
    } else {
        hw_reaping reaping = { 0 };
        hw_reaping_start(&reaping, runtime, control.cancel_fd);
        rc = start_and_execute(&r, err);
        hw_reaping_join(&reaping);
        if (rc < 0)
            return rc;
        check_output(&r);
        seal_plan(&r);
    }
    *result = result_of(&r);
    bool failed = r.ending.status != HW_STATUS_OK && r.ending.status != HW_STATUS_UNRESOLVED;
    if (failed && r.has_run)
        slot->sandbox->failed_step = slot->sandbox->step;
    return *result ? 0 : hw_fail_memory(err);
}

int hw_program_run(hw_runtime *runtime, const hw_program *request, hw_control control,
                   hw_json **result, hw_error *err)
{
    hw_sandbox_slot own = { .pool = runtime->pool };
    hw_sandbox_slot *slot = request->slot ? request->slot : &own;
    int rc = conduct(runtime, request, slot, control, result, err);
    /* Last of all, since the engine's work on it would slow the rest. */
    hw_error why;
    if (!request->session || (!slot->ordered && slot->sandbox && slot->sandbox->spent))
        warn_of_leftover(control, hw_sandbox_slot_empty(slot, &why), &why);
    return rc;
}
