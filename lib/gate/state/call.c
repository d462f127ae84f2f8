/* The life of one call's state, and the objections that it gathers. */
#include <string.h>

#include "gate/stages.h"

hw_gate_call hw_gate_call_of(const hw_planned_call *planned)
{
    hw_gate_call call = {
        .tool_name = planned->tool,
        .requested = planned->arguments,
        .types = planned->types,
        .accepts_arrow = planned->accepts_arrow,
        .shown = planned->shown,
        .was_tried = planned->was_tried,
    };
    memcpy(call.repeats, planned->key, sizeof call.repeats);
    memcpy(call.charged_as, planned->key, sizeof call.charged_as);
    return call;
}

void hw_gate_call_clear(hw_gate_call *call)
{
    hw_json_free(call->arguments);
    hw_json_free(call->modified);
    hw_json_free(call->value);
    hw_json_free(call->extras);
    hw_json_free(call->lookups);
    free(call->reviewer_id);
    hw_objections_clear(&call->objections);
    hw_holding_clear(&call->held);
}

void hw_gate_call_restart(hw_gate_call *call)
{
    hw_gate_call again = {
        .tool_name = call->tool_name,
        .line = call->line,
        .requested = call->requested,
        .types = call->types,
        .files = call->files,
        .key = call->key,
        .is_alone = call->is_alone,
        .has_restored_files = call->has_restored_files,
        .accepts_arrow = call->accepts_arrow,
        .shares = call->shares,
    };
    hw_gate_call_clear(call);
    *call = again;
}

/* One that asks is journalled with its request, unless it is to a reviewer's own edit. */
void hw_object(hw_gate *gate, hw_gate_call *call, const hw_objection *objection)
{
    hw_objections *all = &call->objections;
    bool is_enforced = objection->mode == HW_MODE_ENFORCE && objection->action != HW_ACTION_AUTO;
    if (is_enforced)
        hw_objections_add(all, objection);
    bool is_final = objection->action == HW_ACTION_DENY || call->overruled;
    if (is_enforced ? !is_final || gate->scope.rehearsal : call->is_rejudged)
        return;
    HW_AUTO(hw_json) *fields = hw_objection_describe(objection);
    if (gate->scope.rehearsal) {
        all->unenforced = all->unenforced ?: hw_json_new_array();
        hw_json_append(all->unenforced, HW_TAKE(fields));
        return;
    }
    hw_json_put_text(fields, "call_id", call->id[0] ? call->id : call->repeats);
    hw_json_put_text(fields, "tool", call->tool->config->name);
    (void)hw_gate_journal(gate, "objection", fields, NULL); /* a failure halts the run */
}
