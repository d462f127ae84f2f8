#include "run/request.h"

hw_run_request hw_run_request_of(const char *code, const hw_json *options, const hw_json *standing)
{
    const char *submitter = hw_json_get_text(standing, "submitter", NULL);
    return (hw_run_request){
        .plans = hw_json_is_true(hw_json_get(options, "plan")),
        .code = code,
        .caller = hw_json_get_text(standing, "caller", HW_DEFAULT_CALLER),
        .context = hw_json_get(standing, "context"),
        .any_submitter = !submitter || hw_json_is_true(hw_json_get(options, "any_submitter")),
        .delegated = hw_json_is_true(hw_json_get(standing, "delegated")),
        .overwrite = hw_json_is_true(hw_json_get(options, "overwrite")),
        .inline_files = hw_json_is_true(hw_json_get(options, "inline_files")),
        .detaches = hw_json_is_true(hw_json_get(options, "detach")),
        .defers_review = hw_json_is_true(hw_json_get(options, "defer_review")),
        .filename = hw_json_get_text(options, "filename", NULL),
        .submitter = submitter,
        .resumes = hw_json_get_text(options, "resume", NULL),
        .conversation = hw_json_get_text(options, "conversation",
                                         hw_json_get_text(standing, "conversation", NULL)),
        .task = hw_json_get_text(options, "task", NULL),
        .labels = hw_json_get(options, "labels"),
        .session_labels = hw_json_get(standing, "labels"),
        .output = hw_json_get_text(options, "output", NULL),
        .tools = hw_json_get(standing, "tools"),
        .own_tools = hw_json_get(standing, "own_tools"),
        .limits = hw_json_get(options, "limits"),
        .vars = hw_json_get(options, "vars"),
        .var_types = hw_json_get(options, "var_types"),
        .inputs = hw_json_get(options, "inputs"),
        .images = hw_json_get(options, "images"),
    };
}

/* A caller whom a delegate names is not the token of that name. No name holds a line break. */
char *hw_run_request_account(const hw_run_request *request)
{
    return hw_format("%s%s", request->delegated ? "delegated\n" : "", request->caller);
}

bool hw_run_request_has_data(const hw_run_request *request)
{
    return hw_json_first(request->inputs) || hw_json_first(request->vars) ||
           hw_json_first(request->images);
}

hw_json *hw_run_request_describe_step(const hw_run_request *request)
{
    hw_json *step = hw_json_new_object();
    hw_json_put_text(step, "id", request->session_id);
    hw_json_put_int(step, "step", request->step);
    return step;
}
