/* hw_runtime_apply(): checks what the embedder gave, and applies the plan. */
#include "run/apply.h"

#include "api/operation.h"
#include "api/options.h"

int hw_runtime_apply(hw_runtime *runtime, const char *plan_json, const char *options_json,
                     const hw_hooks *hooks, char **result_json, hw_error *err)
{
    if (!runtime || !plan_json || !result_json)
        return hw_fail(err, -EINVAL,
                       "hw_runtime_apply needs a runtime, a plan and a place for its result");
    HW_AUTO(hw_json) *options = NULL;
    HW_AUTO_OPERATION hw_operation operation = { 0 };
    int rc = hw_options_read(runtime, HW_OPTIONS_APPLY, options_json, &options, err);
    if (rc == 0)
        rc = hw_operation_init(&operation, hooks, err);
    if (rc < 0)
        return rc;

    const hw_json *recheck = hw_json_get(options, "recheck");
    hw_apply_request request = {
        .plan = plan_json,
        .run = hw_request_of("", options, options),
        .recheck = !recheck || hw_json_is_true(recheck),
    };
    request.run.run_data = operation.user_data;
    HW_AUTO(hw_json) *result = NULL;
    rc = hw_apply(runtime, &request, operation.control, &result, err);
    return rc < 0 ? rc : hw_operation_return(result, result_json, err);
}
