/* The last stage: the tool runs, once. */
#include "gate/stages.h"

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

bool hw_execute_had_no_effect(const hw_gate_call *call)
{
    return !call->ran || (call->outcome == HW_OUTCOME_ERROR && !hw_execute_failed_in_doubt(call));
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
        .share = call->shares.result,
        .extras = &call->extras,
    };
    call->ran = true;
    gate->suspension.tools++;
    call->ending = call->tool->invoke(call->tool, &invocation, &call->value, &call->reason);
    gate->suspension.tools--;
    if (hw_redact_result(gate->shared->redactor, call) < 0) {
        hw_json_free(HW_TAKE(call->value));
        hw_json_free(HW_TAKE(call->extras));
        call->ending = hw_fail(&call->reason, HW_TOOL_LOST, "the host ran out of memory");
    }
    call->outcome = outcome_of(call->ending, call->tool->config->effect);
    return false;
}
