/* At most once: what became of the same call before, in this run or in those that it resumes. */
#include "gate/stages.h"
#include "store/ledger.h"

static const char repeats_unknown[] =
    "the same call was made before and its outcome is unknown, so this one could repeat its effect";
static const char diverges[] = "an earlier run made calls to this tool that this run has not made, "
                               "so this one could repeat an effect with other arguments";

static bool has_effect(const hw_gate_call *call)
{
    return call->tool->config->effect != HW_EFFECT_READ;
}

/* An MCP tool's result is kept with its extras, so that a resumed run gets its files too. */
static hw_json *pack(const hw_gate_call *call)
{
    if (!call->tool->offer)
        return hw_json_borrow(call->value);
    hw_json *packed = hw_json_new_object();
    hw_json_add(packed, "value", hw_json_borrow(call->value));
    if (call->extras)
        hw_json_add(packed, "extras", hw_json_borrow(call->extras));
    return packed;
}

static void unpack(hw_gate_call *call)
{
    if (!call->tool->offer || !hw_json_get(call->value, "value"))
        return;
    HW_AUTO(hw_json) *packed = call->value;
    call->value = hw_json_take(packed, "value");
    call->extras = hw_json_take(packed, "extras");
}

bool hw_stage_replay(hw_gate *gate, hw_gate_call *call)
{
    if (!has_effect(call))
        return true;
    hw_past past;
    if (hw_history_recall(gate, call, &past) < 0)
        return hw_settle(call, HW_OUTCOME_DENIED, "the host ran out of memory");
    hw_precedent precedent = HW_PRECEDENT_NONE;
    if (gate->scope.ledger &&
        hw_ledger_match(gate->scope.ledger, call->tool->config->name, call->identity.hex,
                        &precedent, &call->value, &call->reason) < 0)
        return hw_gate_refuse_for_state(gate, call);

    if (precedent == HW_PRECEDENT_DONE) {
        unpack(call);
        return hw_settle(call, HW_OUTCOME_REPLAYED, "an earlier run made this call");
    }
    if (past.unknown || precedent == HW_PRECEDENT_UNKNOWN)
        call->doubt = repeats_unknown;
    else if (precedent == HW_PRECEDENT_DIVERGED)
        call->doubt = diverges;
    return true;
}

bool hw_stage_ledger(hw_gate *gate, hw_gate_call *call)
{
    if (!gate->scope.ledger || !has_effect(call) ||
        hw_ledger_begin(gate->scope.ledger, call->tool->config->name, call->identity.hex,
                        &call->ledger_entry, &call->reason) == 0)
        return true;
    return hw_gate_refuse_for_state(gate, call);
}

/* After a reviewer's edit, both what was asked for and what ran could repeat the effect. */
static void note_unknown(hw_gate *gate, const hw_gate_call *call)
{
    hw_history_note_unknown(gate, call);
    if (!call->modified)
        return;
    hw_gate_call edited = { .tool = call->tool, .arguments = call->arguments };
    hw_past past;
    if (hw_history_recall(gate, &edited, &past) == 0)
        hw_history_note_unknown(gate, &edited);
    else
        hw_gate_stop(gate, "MemoryError", "the host ran out of memory", true);
}

/* A tool that reports a failure is believed, so a resume makes that call afresh. */
void hw_epilogue_ledger(hw_gate *gate, hw_gate_call *call)
{
    if (call->outcome == HW_OUTCOME_UNKNOWN) {
        note_unknown(gate, call);
        return;
    }
    if (!call->ledger_entry)
        return;
    hw_ledger *ledger = gate->scope.ledger;
    HW_AUTO(hw_json) *result = pack(call);
    hw_error why;
    int rc = call->outcome == HW_OUTCOME_OK
                 ? hw_ledger_finish(ledger, call->ledger_entry, result, &why)
                 : hw_ledger_withdraw(ledger, call->ledger_entry, &why);
    if (rc < 0)
        hw_gate_stop(gate, HW_STATE_ERROR, why.message, true);
}
