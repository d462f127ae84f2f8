/* hw_runtime_apply(): checks what the embedder gave, and applies the plan. */
#include "run/apply.h"

#include <string.h>

#include "api/operation.h"
#include "api/options.h"

static int check_switch(const hw_json *value, hw_error *err)
{
    return hw_json_is(value, HW_JSON_BOOLEAN) ? 0 : hw_fail(err, -EINVAL, "must be a boolean");
}

static const struct {
    const char *key;
    int (*check)(const hw_json *value, hw_error *err);
} known_options[] = {
    { "caller", hw_label_check },
    { "recheck", check_switch },
    { "run_id", hw_run_id_check },
    { "submitter", hw_label_check },
};

static int check_option(const hw_json *option, hw_error *err)
{
    for (size_t i = 0; i < HW_COUNT(known_options); i++)
        if (strcmp(hw_json_key(option), known_options[i].key) == 0)
            return known_options[i].check(option, err);
    return hw_fail(err, -EINVAL,
                   "unknown option; an apply takes 'caller', 'recheck', 'run_id' and 'submitter'");
}

static int read_options(const char *text, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *options = NULL;
    if (hw_json_parse_text(text ? text : "{}", &options, err) < 0)
        return hw_wrap(err, -EINVAL, "the apply's options");
    if (!hw_json_is(options, HW_JSON_OBJECT))
        return hw_fail(err, -EINVAL, "the apply's options must be a JSON object");
    HW_JSON_EACH (option, options)
        if (check_option(option, err) < 0)
            return hw_wrap(err, -EINVAL, "%s", hw_json_key(option));
    *out = HW_TAKE(options);
    return 0;
}

int hw_runtime_apply(hw_runtime *runtime, const char *plan_json, const char *options_json,
                     const hw_hooks *hooks, char **result_json, hw_error *err)
{
    if (!runtime || !plan_json || !result_json)
        return hw_fail(err, -EINVAL,
                       "hw_runtime_apply needs a runtime, a plan and a place for its result");
    HW_AUTO(hw_json) *options = NULL;
    HW_AUTO_OPERATION hw_operation operation = { 0 };
    int rc = read_options(options_json, &options, err);
    if (rc == 0)
        rc = hw_operation_init(&operation, hooks, err);
    if (rc < 0)
        return rc;

    const hw_json *recheck = hw_json_get(options, "recheck");
    hw_apply_request request = {
        .plan = plan_json,
        .caller = hw_json_get_text(options, "caller", "default"),
        .id = hw_json_get_text(options, "run_id", NULL),
        .submitter = hw_json_get_text(options, "submitter", NULL),
        .recheck = !recheck || hw_json_is_true(recheck),
        .run_data = operation.user_data,
    };
    HW_AUTO(hw_json) *result = NULL;
    rc = hw_apply(runtime, &request, operation.task, &result, err);
    return rc < 0 ? rc : hw_operation_return(result, result_json, err);
}
