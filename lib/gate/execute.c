/* The last stage: the tool runs, once. */
#include "gate/stages.h"

static void mask_texts(const hw_redactor *redactor, hw_json *container)
{
    for (hw_json *item = hw_json_first(container), *next; item; item = next) {
        next = hw_json_next(item);
        if (hw_json_text(item))
            hw_json_replace(container, item, hw_redact_text(redactor, hw_json_text(item)));
        else
            mask_texts(redactor, item);
    }
}

/* An MCP server's error may quote a request of its own, key and all, and so may its last words. */
static void mask_failure(const hw_gate *gate, hw_gate_call *call)
{
    mask_texts(gate->house->redactor, call->extras);
    if (!hw_json_is_whole(call->extras))
        hw_json_free(HW_TAKE(call->extras));
    /* The whole message, if there is one: the reason may have been cut in the middle of a key. */
    const char *text = hw_json_get_text(call->extras, "message", call->reason.message);
    HW_AUTO(hw_json) *masked = hw_redact_text(gate->house->redactor, text);
    hw_error_set(&call->reason, "%s", masked ? hw_json_text(masked) : "the host ran out of memory");
}

static hw_outcome outcome_of(hw_tool_ending ending, hw_effect effect)
{
    if (ending == HW_TOOL_RETURNED)
        return HW_OUTCOME_OK;
    /* A read has no effect that a fault could leave in doubt. */
    bool in_doubt = ending == HW_TOOL_BROKE && effect != HW_EFFECT_READ;
    return in_doubt || ending == HW_TOOL_LOST ? HW_OUTCOME_UNKNOWN : HW_OUTCOME_ERROR;
}

bool hw_execute_failed_in_doubt(const hw_gate_call *call)
{
    return call->ran && call->ending == HW_TOOL_FAILED &&
           call->tool->config->effect == HW_EFFECT_IRREVERSIBLE;
}

bool hw_stage_execute(hw_gate *gate, hw_gate_call *call)
{
    HW_AUTO_FREE char *arguments = hw_json_print(call->arguments);
    if (!arguments)
        return hw_settle(call, HW_OUTCOME_DENIED, "the host ran out of memory");
    if (hw_gate_is_closed(gate))
        return hw_settle(call, HW_OUTCOME_DENIED, "the run had ended");

    hw_invocation invocation = {
        .principal = &gate->scope.principal,
        .call_id = hw_record_key(call),
        .arguments = arguments,
        .deadline = hw_deadline_in(call->tool->config->timeout_ms, gate->aborted_fd),
        .extras = &call->extras,
    };
    call->ran = true;
    call->ending = call->tool->invoke(call->tool, &invocation, &call->value, &call->reason);
    call->outcome = outcome_of(call->ending, call->tool->config->effect);
    if (call->tool->offer && !call->value)
        mask_failure(gate, call);
    return false;
}
