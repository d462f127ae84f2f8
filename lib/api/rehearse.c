/* What these settings would make of a call, or of those in a journal. No call runs. */
#include "api/operation.h"
#include "api/submit.h"
#include "gate/advice.h"
#include "run/gating.h"

/* Those of a run, and "lookups". */
static int read_options(hw_runtime *runtime, const char *text, hw_json **out,
                        hw_rehearsal *rehearsal, hw_error *err)
{
    int rc = hw_options_parse(text, out, err);
    HW_AUTO(hw_json) *lookups = hw_json_take(*out, "lookups");
    if (lookups && !hw_json_is(lookups, HW_JSON_BOOLEAN))
        return hw_fail(err, -EINVAL, "lookups: must be true or false");
    rehearsal->makes_lookups = hw_json_is_true(lookups);
    return rc < 0 ? rc : hw_options_check(runtime, HW_FOR_RUN, *out, err);
}

int hw_runtime_check_call(hw_runtime *runtime, const char *tool, const char *arguments_json,
                          const char *options_json, char **verdict_json, hw_error *err)
{
    HW_AUTO(hw_json) *options = NULL;
    HW_AUTO(hw_json) *arguments = NULL;
    hw_rehearsal rehearsal = { 0 };
    int rc = read_options(runtime, options_json, &options, &rehearsal, err);
    if (rc < 0)
        return rc;
    if (hw_json_parse_text(arguments_json ? arguments_json : "{}", &arguments, err) < 0)
        return hw_wrap(err, -EINVAL, "the call's arguments");
    if (!tool || !hw_json_is(arguments, HW_JSON_OBJECT))
        return hw_fail(err, -EINVAL, "a call is a tool's name and a JSON object of arguments");

    hw_run_request request = hw_run_request_of(NULL, options, options);
    __attribute__((cleanup(hw_gating_clear))) hw_gating gating = { 0 };
    rc = hw_toolbox_acquire(runtime->toolbox, NULL, -1, &gating.tools, err);
    if (rc == 0)
        rc = hw_toolset_check_subset(gating.tools, request.tools, err);
    if (rc == 0)
        rc = hw_gating_rehearse(&gating, runtime, &request, &rehearsal, err);
    if (rc == 0)
        rc = hw_gate_new(&gating.tools->shared, &gating.scope, &gating.gate, err);
    if (rc < 0)
        return rc;
    HW_AUTO(hw_json) *verdict = hw_gate_advise(gating.gate, tool, arguments);
    hw_gate_state state = hw_gate_observe(gating.gate);
    return state.stop ? hw_fail(err, -EIO, "%s", state.stop_message)
                      : hw_operation_return(verdict, verdict_json, err);
}
