/* The last stage: the tool runs, once. */
#include <string.h>

#include "base/os/file.h"
#include "gate/files/files.h"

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

/* A table's note has notes on its cells. */
static bool notes_bytes(const hw_json *note)
{
    bool does = strcmp(hw_json_get_text(note, "is", ""), "bytes") == 0;
    for (const hw_json *part = hw_json_first(note); part && !does; part = hw_json_next(part))
        does = notes_bytes(part);
    return does;
}

/*
 * Without the notes on what the host has bound. Nor those on bytes, if a rule has judged their
 * base64: to a tool, b"/etc/passwd" may be as good as the text that the rule would have denied.
 */
static hw_json *types_for_tool(const hw_gate *gate, const hw_gate_call *call)
{
    const hw_json *bind = call->tool->config->bind;
    bool is_judged = hw_policy_reads_arguments(gate->shared->policy, call->tool);
    hw_json *kept = hw_json_new_array();
    HW_JSON_EACH (note, call->types) {
        const char *argument = hw_json_text(hw_json_first(hw_json_get(note, "at")));
        bool may_be_bound = argument ? hw_json_get(bind, argument) : hw_json_first(bind);
        if (!may_be_bound && !(is_judged && notes_bytes(note)))
            hw_json_append(kept, hw_json_borrow(note));
    }
    return kept;
}

static void remove_folder(hw_call_folder_state *folder)
{
    if (folder->path)
        (void)hw_tree_remove(AT_FDCWD, folder->path);
    free(folder->path);
}

bool hw_stage_execute(hw_gate *gate, hw_gate_call *call)
{
    HW_AUTO(hw_json) *paths = NULL;
    HW_AUTO_FREE char *arguments = hw_files_print_arguments(gate, call, &paths);
    if (!arguments) {
        call->outcome = HW_OUTCOME_DENIED;
        return false;
    }
    if (hw_gate_is_closed(gate))
        return hw_settle(call, HW_OUTCOME_DENIED, "the run had ended");

    HW_AUTO(hw_json) *types = call->types ? types_for_tool(gate, call) : NULL;
    hw_transfers *transfers = gate->scope.transfers;
    __attribute__((cleanup(remove_folder)))
    hw_call_folder_state folder = { .parent = transfers ? hw_transfers_folder(transfers) : NULL };
    const hw_trace_context *trace = hw_span_context(call->span);
    hw_invocation invocation = {
        .principal = &gate->scope.principal,
        .call_id = hw_record_key(call),
        .arguments = arguments,
        .types = types,
        .accepts_arrow = call->accepts_arrow &&
                         !hw_flow_reads_results(hw_policy_flow(gate->shared->policy), call->tool),
        .traceparent = trace->traceparent[0] ? trace->traceparent : NULL,
        .tracestate = trace->tracestate[0] ? trace->tracestate : NULL,
        .is_approved = call->is_approved || gate->scope.plan_reviewer,
        .deadline = hw_deadline_in(call->tool->config->timeout_ms, gate->aborted_fd),
        .share = call->shares.result,
        .extras = &call->extras,
        .files = paths,
        .folder = &folder,
    };
    call->ran = true;
    gate->suspension.tools++;
    call->ending = call->tool->invoke(call->tool, &invocation, &call->value, &call->reason);
    if (call->ending == HW_TOOL_RETURNED && !call->is_lookup &&
        hw_files_take_results(gate, call, folder.path) < 0) {
        hw_json_free(HW_TAKE(call->extras));
        call->ending = HW_TOOL_BROKE;
    }
    gate->suspension.tools--;
    if (hw_redact_result(gate->shared->redactor, call) < 0) {
        hw_json_free(HW_TAKE(call->value));
        hw_json_free(HW_TAKE(call->extras));
        call->ending = hw_fail(&call->reason, HW_TOOL_LOST, "the host ran out of memory");
    }
    call->outcome = outcome_of(call->ending, call->tool->config->effect);
    return false;
}
