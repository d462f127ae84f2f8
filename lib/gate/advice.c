#include "gate/advice.h"

#include <stdio.h>
#include <string.h>

#include "gate/stages.h"

/* The setting that can deny a call to this tool before any rule does. */
static const char *denier_of(const hw_tool *tool)
{
    if (tool && tool->config->kind == HW_TOOL_HTTP_REQUEST)
        return "sandbox.allow_hosts";
    return tool && tool->config->kind == HW_TOOL_HTTP && !tool->config->bind ? "http" : "bind";
}

static bool judge(hw_gate *gate, hw_gate_call *call)
{
    return hw_stage_known_tool(gate, call) && hw_stage_arguments(gate, call) &&
           hw_stage_rules(gate, call) && hw_stage_flow(gate, call) && hw_stage_guards(gate, call) &&
           hw_stage_policy(gate, call) && hw_stage_objections(gate, call);
}

static void put_ruling(hw_json *verdict, const char *action, const char *setting,
                       const char *reason)
{
    hw_json_put_text(verdict, "action", action);
    hw_json_put_text(verdict, "decided_by", setting);
    hw_json_put_text(verdict, "reason", reason);
}

static hw_json *describe(hw_gate_call *call, bool has_passed)
{
    const hw_ruling *ruling = &call->ruling;
    bool is_denied = call->outcome == HW_OUTCOME_DENIED;
    hw_json *verdict = hw_json_new_object();
    hw_json_put_text(verdict, "tool", call->tool_name);
    hw_json_put_text(verdict, "effect",
                     call->tool ? hw_effect_name(call->tool->config->effect) : NULL);
    if (has_passed || ruling->action == HW_ACTION_DENY)
        put_ruling(verdict, hw_action_name(ruling->action), ruling->setting,
                   ruling->reason.message);
    else if (!call->tool)
        put_ruling(verdict, "invalid", "tools", call->reason.message);
    else
        put_ruling(verdict, is_denied ? "deny" : "invalid",
                   is_denied ? denier_of(call->tool) : "parameters", call->reason.message);

    HW_JSON_EACH (other, call->objections.unenforced) {
        bool is_logged = strcmp(hw_json_get_text(other, "mode", ""), "log") == 0;
        const char *key = is_logged ? "logged" : "undecided";
        if (is_logged || has_passed)
            hw_json_append(hw_json_get(verdict, key)
                               ?: hw_json_put(verdict, key, hw_json_new_array()),
                           hw_json_copy(other));
    }
    const hw_json *open = hw_json_first(hw_json_get(verdict, "undecided"));
    if (open && ruling->action == HW_ACTION_ALLOW)
        put_ruling(verdict, "undecided", hw_json_get_text(open, "decided_by", ""),
                   hw_json_get_text(open, "reason", ""));
    return verdict;
}

hw_json *hw_gate_advise(hw_gate *gate, const char *tool, const hw_json *arguments)
{
    HW_AUTO_CALL hw_gate_call call = { .tool_name = tool, .requested = arguments };
    return describe(&call, judge(gate, &call));
}

static hw_json *as_requested(const hw_gate *gate, const hw_past_call *past)
{
    const hw_tool *tool = hw_registry_find(gate->shared->registry, past->tool);
    hw_json *arguments = hw_json_new_object();
    HW_JSON_EACH (argument, past->arguments)
        if (!tool || !hw_json_get(tool->config->bind, hw_json_key(argument)))
            hw_json_add(arguments, hw_json_key(argument), hw_json_borrow(argument));
    return arguments;
}

/* One that would be asked about is taken to be approved, unless it was refused at the time. */
static void play_out(hw_gate_call *call, const hw_past_call *past, bool has_passed)
{
    bool was_refused = past->outcome >= HW_OUTCOME_DENIED;
    call->ran = has_passed && !(was_refused && call->ruling.action == HW_ACTION_ASK) &&
                past->outcome != HW_OUTCOME_PLANNED;
    if (has_passed)
        call->outcome = call->ran && was_refused ? HW_OUTCOME_OK : past->outcome;
    call->ending = call->outcome == HW_OUTCOME_ERROR ? HW_TOOL_FAILED : HW_TOOL_RETURNED;
}

hw_json *hw_gate_advise_past(hw_gate *gate, const hw_past_call *past)
{
    HW_AUTO(hw_json) *arguments = as_requested(gate, past);
    HW_AUTO_CALL hw_gate_call call = { .tool_name = past->tool, .requested = arguments };
    if (!arguments)
        return NULL;
    /* Without an id it adds only to its own plan's sums. */
    (void)snprintf(call.repeats, sizeof call.repeats, "%s", past->id);
    memcpy(call.charged_as, call.repeats, sizeof call.charged_as);
    if (past->outcome != HW_OUTCOME_PLANNED)
        memcpy(call.id, call.repeats, sizeof call.id);
    bool is_replay = past->outcome == HW_OUTCOME_REPLAYED;
    bool has_passed = is_replay ? hw_stage_known_tool(gate, &call) : judge(gate, &call);
    hw_json *verdict = describe(&call, has_passed);
    if (is_replay)
        put_ruling(verdict, "allow", "an earlier call", "it is replayed, and does not run");
    play_out(&call, past, has_passed);
    hw_epilogue_totals(gate, &call);
    hw_epilogue_flow(gate, &call);
    hw_epilogue_policy(gate, &call);
    return verdict;
}
