/* The last stage: the tool runs, once. */
#include "gate/stages.h"

/* It may quote the log of an MCP server that has died, which was not meant for the program. */
static void mask_reason(const hw_gate *gate, hw_gate_call *call)
{
    HW_AUTO(hw_json) *masked = hw_redact_text(gate->house->redactor, call->reason.message);
    hw_error_set(&call->reason, "%s", masked ? hw_json_text(masked) : "the host ran out of memory");
}

bool hw_stage_execute(hw_gate *gate, hw_gate_call *call)
{
    static const hw_outcome outcomes[] = {
        [HW_TOOL_RETURNED] = HW_OUTCOME_OK,
        [HW_TOOL_FAILED] = HW_OUTCOME_ERROR,
        [HW_TOOL_LOST] = HW_OUTCOME_UNKNOWN,
    };
    HW_AUTO_FREE char *arguments = hw_json_print(call->arguments);
    if (!arguments)
        return hw_settle(call, HW_OUTCOME_DENIED, "the host ran out of memory");
    if (hw_gate_is_closed(gate))
        return hw_settle(call, HW_OUTCOME_DENIED, "the run had ended");

    hw_invocation invocation = {
        .principal = &gate->scope.principal,
        .call_id = call->id,
        .arguments = arguments,
        .deadline = hw_deadline_in(call->tool->config->timeout_ms, gate->aborted_fd),
        .extras = &call->extras,
    };
    call->ran = true;
    call->outcome =
        outcomes[call->tool->invoke(call->tool, &invocation, &call->value, &call->reason)];
    if (call->tool->offer && !call->value && !call->extras)
        mask_reason(gate, call);
    return false;
}
