/* Whether a request names a tool, with arguments that the tool takes. */
#include <string.h>

#include "gate/files/files.h"

#define CONTEXT_PREFIX "context."

bool hw_stage_known_tool(hw_gate *gate, hw_gate_call *call)
{
    if (call->fault)
        return hw_settle(call, HW_OUTCOME_INVALID, "%s", call->fault);
    const hw_json *subset = gate->scope.tools;
    if (!subset || hw_json_has_text(subset, call->tool_name))
        call->tool = hw_registry_find(gate->shared->registry, call->tool_name);
    if (call->tool)
        return true;
    call->outcome = HW_OUTCOME_INVALID;
    return hw_registry_explain_missing(gate->shared->registry, subset, call->tool_name, false,
                                       &call->reason);
}

/* NULL if the run's context lacks it. A null is no tenant either. */
static hw_json *bound_value(const hw_principal *principal, const char *source)
{
    if (strcmp(source, "caller") == 0)
        return hw_json_new_text(principal->caller);
    const hw_json *value = principal->context;
    if (strncmp(source, CONTEXT_PREFIX, strlen(CONTEXT_PREFIX)) == 0)
        value = hw_json_get_path(value, source + strlen(CONTEXT_PREFIX));
    return value && !hw_json_is(value, HW_JSON_NULL) ? hw_json_borrow(value) : NULL;
}

/* Fills in the bound arguments that the schema lists, or else the ones that it does not. */
static bool bind(const hw_gate *gate, hw_gate_call *call, bool listed)
{
    HW_JSON_EACH (binding, call->tool->config->bind) {
        const char *name = hw_json_key(binding);
        if (hw_json_has_text(call->tool->unlisted, name) == listed)
            continue;
        hw_json *value = bound_value(&gate->scope.principal, hw_json_text(binding));
        if (!value || !hw_json_put(call->arguments, name, value))
            return hw_settle(call, HW_OUTCOME_DENIED,
                             "the tool binds an argument to %s, which this run was not given",
                             hw_json_text(binding));
    }
    return true;
}

static bool screen(const hw_gate *gate, hw_gate_call *call)
{
    const hw_tool *tool = call->tool;
    hw_invocation invocation = { .principal = &gate->scope.principal, .call_id = call->id };
    int rc = tool->screen ? tool->screen(tool, &invocation, call->arguments, &call->reason) : 0;
    if (rc < 0)
        call->outcome = rc == -EINVAL ? HW_OUTCOME_INVALID : HW_OUTCOME_DENIED;
    return rc == 0;
}

bool hw_arguments_adopt(const hw_gate *gate, hw_gate_call *call, const hw_json *given)
{
    hw_json_free(call->arguments);
    call->arguments = hw_json_new_object();
    HW_JSON_EACH (argument, given)
        if (!hw_json_get(call->tool->config->bind, hw_json_key(argument)))
            hw_json_add(call->arguments, hw_json_key(argument), hw_json_borrow(argument));
    HW_JSON_EACH (fallback, call->tool->defaults)
        if (!hw_json_get(given, hw_json_key(fallback)))
            hw_json_add(call->arguments, hw_json_key(fallback), hw_json_borrow(fallback));
    if (!hw_json_is_whole(call->arguments))
        return hw_settle(call, HW_OUTCOME_DENIED, "the host ran out of memory");

    if (!bind(gate, call, true))
        return false;
    const hw_schema *schema = call->tool->schema;
    HW_AUTO(hw_json) *named = hw_references_name(call->arguments); /* to a schema, a file is text */
    if (!hw_json_is_whole(named))
        return hw_settle(call, HW_OUTCOME_DENIED, "the host ran out of memory");
    if (!hw_files_fit(call, given) ||
        (schema && hw_schema_judge(schema, named, &call->reason) != HW_HOLDS)) {
        call->outcome = HW_OUTCOME_INVALID;
        return false;
    }
    return bind(gate, call, false) && screen(gate, call);
}

bool hw_stage_arguments(hw_gate *gate, hw_gate_call *call)
{
    HW_JSON_EACH (binding, call->tool->config->bind)
        if (hw_json_get(call->requested, hw_json_key(binding)))
            return hw_settle(call, HW_OUTCOME_INVALID, "%s: is not an argument that a program sets",
                             hw_json_key(binding));
    if (call->tool->pick)
        call->tool = call->tool->pick(call->tool, call->requested);
    return hw_arguments_adopt(gate, call, call->requested);
}
