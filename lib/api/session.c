/* Sessions and the pool: checks what the embedder gave, and passes it on. */
#include "run/session.h"

#include "api/operation.h"
#include "api/options.h"

int hw_session_new(hw_runtime *runtime, const char *options_json, hw_session **out, hw_error *err)
{
    if (!runtime || !out)
        return hw_fail(err, -EINVAL, "hw_session_new needs a runtime, and a place for the session");
    hw_json *options = NULL;
    int rc = hw_options_read(runtime, HW_OPTIONS_SESSION, options_json, &options, err);
    return rc < 0 ? rc : hw_session_open(runtime, options, out, err);
}

int hw_session_run(hw_session *session, const char *code, const char *options_json,
                   const hw_hooks *hooks, char **result_json, hw_error *err)
{
    if (!session || !code || !result_json)
        return hw_fail(err, -EINVAL,
                       "hw_session_run needs a session, code and a place for its result");
    const hw_runtime *runtime = hw_session_runtime(session);
    HW_AUTO(hw_json) *options = NULL;
    HW_AUTO_OPERATION hw_operation operation = { 0 };
    int rc = hw_program_check(runtime, code, err);
    if (rc == 0)
        rc = hw_options_read(runtime, HW_OPTIONS_STEP, options_json, &options, err);
    if (rc == 0)
        rc = hw_operation_init(&operation, hooks, err);
    if (rc < 0)
        return rc;

    hw_program request = hw_request_of(code, options, hw_session_options(session));
    if (hw_operation_serve(&operation, &request, err) < 0)
        return -EINVAL;
    HW_AUTO(hw_json) *result = NULL;
    rc = hw_session_step(session, &request, operation.control, &result, err);
    return rc < 0 ? rc : hw_operation_return(result, result_json, err);
}

int hw_runtime_warm(hw_runtime *runtime, const hw_hooks *hooks, hw_error *err)
{
    HW_AUTO_OPERATION hw_operation operation = { 0 };
    int rc = hw_operation_init(&operation, hooks, err);
    HW_AUTO(hw_toolset) *tools = NULL;
    if (rc == 0)
        rc = hw_toolbox_acquire(runtime->toolbox, operation.control.events,
                                operation.control.cancel_fd, &tools, err);
    return rc < 0 ? rc : hw_pool_settle(runtime->pool, operation.control.cancel_fd, err);
}

int hw_runtime_status(hw_runtime *runtime, char **status_json, hw_error *err)
{
    HW_AUTO(hw_json) *status = hw_json_new_object();
    hw_json_put_int(status, "sandboxes", runtime->sandboxes.count);
    hw_json_put_int(status, "sessions", hw_sessions_count(runtime->sessions));
    hw_json_put(status, "pool", hw_pool_status(runtime->pool));
    return hw_operation_return(status, status_json, err);
}
