#include "run/cargo.h"

#include <fcntl.h>

#include "files/destination.h"
#include "files/inputs.h"
#include "run/shipment.h"

static hw_inputs_job job_for(const hw_cargo *cargo, const hw_sandbox *sandbox)
{
    return (hw_inputs_job){
        .limits = cargo->haul.limits,
        .deadline = hw_deadline_never(cargo->task.cancel_fd),
        .count = sandbox ? sandbox->hold.input_count : 0,
        .bytes = sandbox ? sandbox->hold.input_bytes : 0,
    };
}

static int check_inputs(hw_cargo *cargo, const hw_json *inputs, const hw_sandbox *sandbox,
                        hw_error *err)
{
    hw_inputs_job job = job_for(cargo, sandbox);
    job.events = cargo->task.events;
    job.deadline.cancel_fd = -1; /* a cancelled run has a result too, and max_count bounds this */
    job.manifest = cargo->manifest = hw_json_new_array();
    return hw_inputs_send(inputs, &job, err) < 0 ? hw_wrap(err, -EINVAL, "input") : 0;
}

static hw_inlining inlining_of(const hw_json *option)
{
    if (hw_json_text(option))
        return HW_INLINE_SMALL;
    return hw_json_is_true(option) ? HW_INLINE_ALL : HW_INLINE_NONE;
}

int hw_cargo_init(hw_cargo *cargo, const hw_runtime *runtime, const hw_run_request *request,
                  const hw_sandbox *sandbox, hw_task task, hw_error *err)
{
    const hw_json *options = cargo->options = request->options;
    cargo->task = task;
    cargo->haul = (hw_haul){
        .limits = &runtime->config->sandbox.files,
        .sink = request->sink,
        .inlining = inlining_of(hw_json_get(options, "inline_files")),
        .deadline = hw_deadline_never(task.cancel_fd),
    };
    const hw_json *inputs = hw_json_get(options, "inputs");
    int rc = inputs ? check_inputs(cargo, inputs, sandbox, err) : 0;
    hw_destination_options output = {
        .path = hw_json_get_text(options, "output", NULL),
        .overwrite = hw_json_is_true(hw_json_get(options, "overwrite")),
        .config_folder = runtime->config->folder,
        .state_folder = hw_store_dir(runtime->store),
    };
    if (rc < 0 || !output.path)
        return rc;
    rc = hw_destination_open(&output, &cargo->destination, err);
    cargo->haul.sink = cargo->destination;
    return rc < 0 ? hw_wrap(err, rc, "output") : 0;
}

void hw_cargo_clear(hw_cargo *cargo)
{
    hw_sink_free(cargo->destination);
    hw_haul_clear(&cargo->haul);
    hw_json_free(cargo->manifest);
}

void hw_cargo_declare(const hw_cargo *cargo, const hw_redactor *redactor, hw_json *facts)
{
    if (cargo->manifest)
        hw_json_put(facts, "inputs", hw_redact_for_log(redactor, cargo->manifest));
    const hw_json *vars = hw_json_get(cargo->options, "vars");
    hw_json *names = vars ? hw_json_put(facts, "vars", hw_json_new_array()) : NULL;
    HW_JSON_EACH (var, vars)
        hw_json_append(names, hw_json_new_text(hw_json_key(var)));
}

/* The guest sees this folder read-only, so nothing in it is hostile. */
static int copy_inputs(const char *folder, const hw_json *inputs, hw_inputs_job *job, hw_error *err)
{
    HW_AUTO_FD int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder_fd < 0)
        return hw_fail_errno(err, "cannot open %s", folder);
    HW_AUTO(hw_sink) *sink = NULL;
    int rc = hw_sink_new_folder(folder_fd, &(hw_folder_policy){ .mirror = true }, &sink, err);
    job->sink = sink;
    return rc < 0 ? rc : hw_inputs_send(inputs, job, err);
}

bool hw_cargo_deliver(hw_cargo *cargo, hw_sandbox *sandbox, hw_ending *ending)
{
    hw_inventory_settle(&sandbox->hold.inventory);
    const hw_json *inputs = hw_json_get(cargo->options, "inputs");
    if (!hw_json_first(inputs))
        return true;
    hw_inputs_job job = job_for(cargo, sandbox);
    job.deadline.at_ns = sandbox->lifetime.at_ns;
    hw_error why;
    const char *folder = sandbox->transport->input_path;
    int rc = folder ? copy_inputs(folder, inputs, &job, &why)
                    : hw_shipment_send(sandbox, inputs, &job, &why);
    sandbox->hold.input_count = job.count;
    sandbox->hold.input_bytes = job.bytes;
    if (rc < 0 && rc != -ENOMEM && !folder)
        hw_sandbox_find_cause(sandbox, cargo->task.cancel_fd, &why);
    if (rc < 0 && hw_flag_is_raised(cargo->task.cancel_fd))
        hw_ending_cancel(ending, "run");
    else if (rc < 0)
        hw_ending_set(ending, HW_STATUS_FAILED, "InputError", "the inputs cannot be delivered: %s",
                      why.message);
    return rc == 0;
}

static void fetch(hw_cargo *cargo, hw_sandbox *sandbox, bool halt)
{
    /* The guest's word saves a round trip. A lie costs it only its own files. */
    const hw_json *any = hw_json_get(sandbox->news.result, "files");
    if (!cargo->collected && (!any || hw_json_is_true(any)))
        hw_shipment_fetch(sandbox, &cargo->haul, halt);
    cargo->collected = true;
}

void hw_cargo_rescue(hw_cargo *cargo, hw_sandbox *sandbox, const hw_ending *ending)
{
    if (!sandbox->transport->workspace_path && ending->status != HW_STATUS_CANCELLED)
        fetch(cargo, sandbox, true);
}

void hw_cargo_collect(hw_cargo *cargo, hw_sandbox *sandbox, hw_ending *ending)
{
    static const char *const not_outputs[] = { ".hatch", "input", NULL };
    if (ending->status == HW_STATUS_CANCELLED)
        return;
    if (sandbox->transport->workspace_path)
        hw_haul_folder(&cargo->haul, sandbox->transport->workspace_path, not_outputs,
                       &sandbox->hold.inventory);
    else
        fetch(cargo, sandbox, false);

    hw_error why;
    if (cargo->haul.left_out && hw_flag_is_raised(cargo->task.cancel_fd)) {
        hw_ending_cancel(ending, "run");
    } else if (hw_haul_finish(&cargo->haul, &why) < 0) {
        if (ending->status == HW_STATUS_OK && !sandbox->transport->workspace_path)
            hw_sandbox_find_cause(sandbox, cargo->task.cancel_fd, &why);
        if (ending->status == HW_STATUS_OK)
            hw_ending_set(ending, HW_STATUS_FAILED, "OutputError", "output: %s", why.message);
        else
            hw_events_say(cargo->task.events, "warning", "output: %s", why.message);
    }
}

void hw_cargo_report(hw_cargo *cargo, hw_json *result)
{
    hw_haul_report(&cargo->haul, result);
    if (cargo->destination)
        hw_json_put_text(result, "output", hw_json_get_text(cargo->options, "output", NULL));
}
