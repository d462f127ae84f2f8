/* Runs, and questions about a run's calls: checks what the embedder gave, and passes it on. */
#include "api/operation.h"
#include "api/options.h"

int hw_runtime_run(hw_runtime *runtime, const char *code, const char *options_json,
                   const hw_hooks *hooks, char **result_json, hw_error *err)
{
    if (!runtime || !code || !result_json)
        return hw_fail(err, -EINVAL,
                       "hw_runtime_run needs a runtime, code and a place for its result");
    HW_AUTO(hw_json) *options = NULL;
    HW_AUTO_OPERATION hw_operation operation = { 0 };
    int rc = hw_program_check(runtime, code, err);
    if (rc == 0)
        rc = hw_options_read(runtime, HW_OPTIONS_RUN, options_json, &options, err);
    if (rc == 0)
        rc = hw_operation_init(&operation, hooks, err);
    if (rc < 0)
        return rc;

    hw_program request = hw_request_of(code, options, options);
    if (hw_operation_serve(&operation, &request, err) < 0)
        return -EINVAL;
    HW_AUTO(hw_json) *result = NULL;
    rc = hw_program_run(runtime, &request, operation.control, &result, err);
    return rc < 0 ? rc : hw_operation_return(result, result_json, err);
}

int hw_runtime_check_call(hw_runtime *runtime, const char *tool, const char *arguments_json,
                          const char *options_json, char **verdict_json, hw_error *err)
{
    HW_AUTO(hw_json) *options = NULL;
    HW_AUTO(hw_json) *arguments = NULL;
    int rc = hw_options_read(runtime, HW_OPTIONS_RUN, options_json, &options, err);
    if (rc < 0)
        return rc;
    if (hw_json_parse_text(arguments_json ? arguments_json : "{}", &arguments, err) < 0)
        return hw_wrap(err, -EINVAL, "the call's arguments");
    if (!tool || !hw_json_is(arguments, HW_JSON_OBJECT))
        return hw_fail(err, -EINVAL, "a call is a tool's name and a JSON object of arguments");

    hw_gate_scope scope = {
        .principal.caller = hw_json_get_text(options, "caller", HW_DEFAULT_CALLER),
        .principal.context = hw_json_get(options, "context"),
        .tools = hw_json_get(options, "tools"),
        .cancel_fd = -1,
        .wake_fd = -1,
    };
    HW_AUTO(hw_toolset) *tools = NULL;
    HW_AUTO(hw_gate) *gate = NULL;
    rc = hw_toolbox_acquire(runtime->toolbox, NULL, -1, &tools, err);
    if (rc == 0)
        rc = hw_toolset_check_subset(tools, scope.tools, err);
    if (rc == 0)
        rc = hw_gate_new(&tools->shared, &scope, &gate, err);
    if (rc < 0)
        return rc;
    HW_AUTO(hw_json) *verdict = hw_gate_advise(gate, tool, arguments);
    return hw_operation_return(verdict, verdict_json, err);
}
