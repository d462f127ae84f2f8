/* What the gate writes to the journal: no secret, and no more than a bounded part of any value. */
#include <string.h>

#include "gate/stages.h"

#define KEPT_OF_DURABLE ((size_t)1 << 20)
#define KEPT_OF_OTHERS ((size_t)16 << 10)

/* The members that a program, a tool or a reviewer had a hand in. */
static const struct {
    const char *key;
    const char *digest_key; /* for those that may be shortened */
} untrusted[] = {
    { "arguments", "arguments_digest" }, { "modified_arguments", "modified_arguments_digest" },
    { "facts", "facts_digest" },         { "reason", NULL },
    { "reviewer_reason", NULL },         { "message", NULL },
};

static int add_arguments(const hw_gate *gate, hw_json *record, size_t row, const hw_json *value,
                         size_t limit, hw_error *err)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_json_canonical(&text, value);
    hw_digest digest;
    int rc = text.failed ? hw_fail_memory(err)
                         : hw_journal_mac(gate->shared->journal, "arguments", text.data, text.size,
                                          &digest, err);
    if (rc < 0)
        return rc;
    /* Not the canonical size, in which a million zeros take ten bytes. */
    hw_buf_resize(&text, 0);
    hw_json_write(&text, value);
    bool whole = !text.failed && text.size <= limit;
    HW_AUTO(hw_json) *shorter = whole ? NULL : hw_record_shorten(value);
    hw_json_add(record, untrusted[row].key,
                hw_redact_for_log(gate->shared->redactor, whole ? value : shorter));
    hw_json_put_text(record, untrusted[row].digest_key, digest.hex);
    if (!whole)
        hw_json_put_bool(record, "arguments_truncated", true);
    return 0;
}

static int add_member(const hw_gate *gate, hw_json *record, const hw_json *member, size_t limit,
                      hw_error *err)
{
    const char *key = hw_json_key(member);
    size_t row = 0;
    while (row < HW_COUNT(untrusted) && strcmp(untrusted[row].key, key) != 0)
        row++;
    if (row == HW_COUNT(untrusted) || hw_json_is(member, HW_JSON_NULL))
        hw_json_add(record, key, hw_json_borrow(member));
    else if (untrusted[row].digest_key)
        return add_arguments(gate, record, row, member, limit, err);
    else
        hw_json_add(record, key, hw_redact_for_log(gate->shared->redactor, member));
    return 0;
}

void hw_gate_mask_credentials(hw_gate *gate, hw_json *object, const char *key)
{
    hw_credentials_mask_member(gate->memory->credentials, object, key);
}

/* First of all, since whatever becomes of the call, the program's text is on record. */
bool hw_stage_credentials(hw_gate *gate, hw_gate_call *call)
{
    if (hw_credentials_learn(gate->memory->credentials, gate->shared->redactor, call->requested,
                             gate->scope.journal, &call->reason) == 0)
        return true;
    hw_error_prepend(&call->reason, "the journal cannot be written");
    return hw_gate_refuse_for_state(gate, call);
}

static int append(hw_gate *gate, const char *type, const hw_json *fields, bool durable,
                  hw_error *err)
{
    HW_AUTO(hw_json) *record = hw_json_new_object();
    hw_error why;
    int rc = hw_json_is_whole(fields) ? 0 : hw_fail_memory(&why);
    HW_JSON_EACH (member, fields)
        if (rc == 0)
            rc = add_member(gate, record, member, durable ? KEPT_OF_DURABLE : KEPT_OF_OTHERS, &why);
    /* Not in arguments, or a program could hide a payee by first passing it as a password. */
    for (size_t i = 0; i < HW_COUNT(untrusted); i++)
        if (!untrusted[i].digest_key)
            hw_gate_mask_credentials(gate, record, untrusted[i].key);
    if (rc == 0)
        rc = hw_json_is_whole(record)
                 ? hw_journal_append(gate->scope.journal, type, record, durable, &why)
                 : hw_fail_memory(&why);
    if (rc == 0)
        return 0;
    hw_error_prepend(&why, "the journal cannot be written");
    hw_gate_stop(gate, HW_STATE_ERROR, why.message, true);
    return hw_fail(err, rc, "%s", why.message);
}

int hw_gate_journal(hw_gate *gate, const char *type, const hw_json *fields, hw_error *err)
{
    return append(gate, type, fields, false, err);
}

static hw_json *about(const hw_gate_call *call)
{
    hw_json *fields = hw_json_new_object();
    hw_json_put_text(fields, "call_id", call->id);
    hw_json_put(fields, "tool", hw_record_tool_name(call));
    return fields;
}

static void add_decision(hw_json *fields, const hw_gate_call *call, const char *decision)
{
    if (call->tool)
        hw_json_put_text(fields, "effect", hw_effect_name(call->tool->config->effect));
    hw_json_put(fields, "arguments",
                hw_json_borrow(call->arguments && call->outcome != HW_OUTCOME_INVALID
                                   ? call->arguments
                                   : call->requested));
    hw_json_put_text(fields, "decision", decision);
    if (call->ruling.setting[0])
        hw_json_put_text(fields, "decided_by", call->ruling.setting);
    if (call->reviewer_id)
        hw_json_put_text(fields, "reviewer_id", call->reviewer_id);
}

bool hw_stage_intent(hw_gate *gate, hw_gate_call *call)
{
    if (hw_gate_is_closed(gate))
        return hw_settle(call, HW_OUTCOME_DENIED, "the run had ended");
    bool reviewed = call->ruling.action == HW_ACTION_ASK || gate->scope.plan_reviewer;
    HW_AUTO(hw_json) *fields = about(call);
    add_decision(fields, call, reviewed ? "approved" : "allowed");
    if (call->repeats[0])
        hw_json_put_text(fields, "idempotency_key", call->repeats);
    bool durable = call->tool->config->effect != HW_EFFECT_READ;
    call->intended = append(gate, "intent", fields, durable, &call->reason) == 0;
    if (!call->intended)
        call->outcome = HW_OUTCOME_DENIED;
    return call->intended;
}

void hw_epilogue_outcome(hw_gate *gate, hw_gate_call *call)
{
    HW_AUTO(hw_json) *fields = about(call);
    if (!call->intended)
        add_decision(fields, call, hw_outcome_name(call->outcome));
    if (!call->intended && call->ruling.action == HW_ACTION_ASK)
        hw_json_put_bool(fields, "needed_review", true);
    hw_json_put_text(fields, "outcome", hw_outcome_name(call->outcome));
    if (call->outcome != HW_OUTCOME_OK)
        hw_json_put_text(fields, "reason", call->reason.message);
    hw_json_put(fields, "duration_ms", hw_record_duration(call));
    (void)append(gate, "outcome", fields, false, NULL);
}
