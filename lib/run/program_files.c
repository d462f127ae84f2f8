#include "run/execution.h"

#include <fcntl.h>

#include "backends/common/hardening.h"
#include "run/inputs_copy.h"
#include "sandbox/files/sink.h"
#include "sandbox/sandbox.h"

static hw_inputs_transfer transfer_for(const hw_program_files *files, const hw_sandbox *sandbox)
{
    return (hw_inputs_transfer){
        .limits = files->outputs.limits,
        .deadline = hw_deadline_never(files->control.cancel_fd),
        .count = sandbox ? sandbox->files.input_count : 0,
        .bytes = sandbox ? sandbox->files.input_bytes : 0,
    };
}

static int check_inputs(hw_program_files *files, const hw_json *inputs, const hw_sandbox *sandbox,
                        hw_error *err)
{
    hw_inputs_transfer transfer = transfer_for(files, sandbox);
    transfer.events = files->control.events;
    transfer.deadline.cancel_fd =
        -1; /* a cancelled run has a result too, and max_count bounds this */
    transfer.manifest = files->manifest = hw_json_new_array();
    hw_stamper stamper = hw_stamper_of(NULL);
    transfer.sink = &stamper.sink;
    int64_t bytes_before = transfer.bytes;
    if (hw_inputs_send(inputs, &transfer, err) < 0)
        return hw_wrap(err, -EINVAL, "input");
    hw_run *run = files->request->run;
    if (run && !run->suspension.inputs_stamp) {
        run->suspension.inputs_stamp = stamper.stamp;
        run->suspension.inputs_bytes = transfer.bytes - bytes_before;
    }
    return 0;
}

int hw_program_files_init(hw_program_files *files, const hw_runtime *runtime,
                          const hw_run_request *request, const hw_sandbox *sandbox,
                          hw_control control, hw_error *err)
{
    files->request = request;
    files->control = control;
    files->outputs = (hw_outputs){
        .limits = &runtime->config->sandbox.files,
        .keeper = hw_run_keeper(request->run),
        .inlines = request->inline_files,
        .deadline = hw_deadline_never(control.cancel_fd),
    };
    const hw_json *inputs = request->inputs;
    int rc = inputs ? check_inputs(files, inputs, sandbox, err) : 0;
    hw_destination_options output = {
        .path = request->output,
        .overwrite = request->overwrite,
        .config_folder = runtime->config->folder,
        .state_folder = runtime->store->dir,
    };
    if (rc < 0 || !output.path)
        return rc;
    rc = hw_destination_open(&output, &files->destination, err);
    files->outputs.sink = files->destination;
    return rc < 0 ? hw_wrap(err, rc, "output") : 0;
}

void hw_program_files_clear(hw_program_files *files)
{
    hw_sink_free(files->destination);
    hw_outputs_clear(&files->outputs);
    hw_json_free(files->manifest);
}

void hw_program_files_declare(const hw_program_files *files, const hw_redactor *redactor,
                              hw_json *facts)
{
    if (files->manifest)
        hw_json_put(facts, "inputs", hw_redact_for_log(redactor, files->manifest));
    const hw_json *vars = files->request->vars;
    hw_json *names = vars ? hw_json_put(facts, "vars", hw_json_new_array()) : NULL;
    HW_JSON_EACH (var, vars)
        hw_json_append(names, hw_json_new_text(hw_json_key(var)));
}

/* The guest sees this folder read-only, so nothing in it is hostile. */
static int copy_inputs(const char *folder, const hw_json *inputs, hw_inputs_transfer *transfer,
                       hw_error *err)
{
    HW_AUTO_FD int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder_fd < 0)
        return hw_fail_errno(err, "cannot open %s", folder);
    HW_AUTO(hw_sink) *sink = NULL;
    int rc = hw_sink_new_folder(folder_fd, &(hw_folder_policy){ .mirror = true }, &sink, err);
    transfer->sink = sink;
    return rc < 0 ? rc : hw_inputs_send(inputs, transfer, err);
}

bool hw_program_files_deliver(hw_program_files *files, hw_sandbox *sandbox, hw_ending *ending)
{
    hw_inventory_settle(&sandbox->files.inventory);
    const hw_json *inputs = files->request->inputs;
    if (!hw_json_first(inputs))
        return true;
    hw_inputs_transfer transfer = transfer_for(files, sandbox);
    transfer.deadline.at_ns = sandbox->lifetime.at_ns;
    hw_error why;
    const char *folder = sandbox->transport->input_path;
    int rc = folder ? copy_inputs(folder, inputs, &transfer, &why)
                    : hw_tar_transfer_send(sandbox, inputs, &transfer, &why);
    sandbox->files.input_count = transfer.count;
    sandbox->files.input_bytes = transfer.bytes;
    if (rc < 0 && rc != -ENOMEM && !folder)
        hw_sandbox_find_cause(sandbox, files->control.cancel_fd, &why);
    if (rc < 0 && hw_flag_is_raised(files->control.cancel_fd))
        hw_ending_cancel(ending, "run");
    else if (rc < 0)
        hw_ending_set(ending, HW_STATUS_FAILED, "InputError", "the inputs cannot be delivered: %s",
                      why.message);
    return rc == 0;
}

static void fetch(hw_program_files *files, hw_sandbox *sandbox, bool halt)
{
    /* The guest's word saves a round trip. A lie costs it only its own files. */
    const hw_json *any = hw_json_get(sandbox->report.result, "files");
    if (!files->collected && (!any || hw_json_is_true(any)))
        hw_tar_transfer_fetch(sandbox, &files->outputs, halt);
    files->collected = true;
}

/* A suspended program makes them again. */
static bool has_files_to_give(const hw_ending *ending)
{
    return ending->status != HW_STATUS_CANCELLED && ending->status != HW_STATUS_SUSPENDED;
}

void hw_program_files_rescue(hw_program_files *files, hw_sandbox *sandbox, const hw_ending *ending)
{
    if (!sandbox->transport->workspace_path && has_files_to_give(ending))
        fetch(files, sandbox, true);
}

void hw_program_files_collect(hw_program_files *files, hw_sandbox *sandbox, hw_ending *ending)
{
    static const char *const not_outputs[] = { ".hatch", HW_GUEST_TEMPORARY_NAME, "input", NULL };
    if (!has_files_to_give(ending))
        return;
    if (sandbox->transport->workspace_path)
        hw_outputs_from_folder(&files->outputs, sandbox->transport->workspace_path, not_outputs,
                               &sandbox->files.inventory);
    else
        fetch(files, sandbox, false);

    hw_error why;
    if (files->outputs.left_out && hw_flag_is_raised(files->control.cancel_fd)) {
        hw_ending_cancel(ending, "run");
    } else if (hw_outputs_finish(&files->outputs, &why) < 0) {
        if (ending->status == HW_STATUS_OK && !sandbox->transport->workspace_path)
            hw_sandbox_find_cause(sandbox, files->control.cancel_fd, &why);
        if (ending->status == HW_STATUS_OK)
            hw_ending_set(ending, HW_STATUS_FAILED, "OutputError", "output: %s", why.message);
        else
            hw_events_say(files->control.events, "warning", "output: %s", why.message);
    }
}

void hw_program_files_report(hw_program_files *files, hw_json *result)
{
    hw_outputs_report(&files->outputs, result);
    if (files->destination)
        hw_json_put_text(result, "output", files->request->output);
}
