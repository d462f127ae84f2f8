/* The reads that the host makes itself, to judge a call. No program sees their results. */
#include <stdio.h>
#include <string.h>

#include "base/os/allowance.h"
#include "gate/stages.h"
#include "gate/state/spans.h"
#include "store/pauses.h"

#define LARGEST_RESULT ((size_t)4 << 20)

hw_json *hw_lookup_read_value(const hw_json *value)
{
    HW_AUTO_SHARE hw_share share = { 0 };
    const char *text = hw_json_printed(value);
    hw_json *tree = NULL;
    if (!text)
        return hw_json_borrow(value);
    if (strlen(text) <= LARGEST_RESULT)
        (void)hw_share_parse_json(text, strlen(text), 1, &share, &tree, NULL);
    return tree;
}

/* A caller's own tool could be given the name of one that is missing. */
static bool prepare(hw_gate *gate, const hw_lookup *lookup, hw_gate_call *read)
{
    read->tool = hw_registry_find(gate->shared->registry, lookup->tool);
    if (!read->tool || read->tool->config->is_own)
        return hw_settle(read, HW_OUTCOME_INVALID, "there is no such tool");
    if (!hw_stage_arguments(gate, read))
        return false;
    return read->tool->config->effect == HW_EFFECT_READ ||
           hw_settle(read, HW_OUTCOME_INVALID, "the tool does not only read");
}

/* The journal cannot be erased, so it gets no more of a result than the guard has gone by. */
static hw_json *facts_of(const hw_lookup *lookup, const hw_json *result)
{
    hw_json *facts = hw_json_new_object();
    HW_JSON_EACH (name, lookup->facts) {
        HW_AUTO_FREE char *keys = strdup(hw_json_text(name));
        const char *path = strchr(hw_json_text(name), '.');
        hw_json *parent = facts;
        char *rest = keys;
        const char *key = strsep(&rest, ".");
        for (; rest; key = strsep(&rest, "."))
            parent = hw_json_get(parent, key) ?: hw_json_add(parent, key, hw_json_new_object());
        if (key && hw_json_is(parent, HW_JSON_OBJECT))
            hw_json_put(parent, key,
                        hw_json_copy(path ? hw_json_get_path(result, path + 1) : result));
    }
    return facts;
}

static void journal(hw_gate *gate, const hw_gate_call *call, const hw_lookup *lookup,
                    const hw_gate_call *read, const hw_json *result)
{
    HW_AUTO(hw_json) *fields = hw_json_new_object();
    hw_json_put_text(fields, "call_id", call->id[0] ? call->id : call->repeats);
    hw_json_put_text(fields, "tool", lookup->tool);
    hw_json_put(fields, "arguments", hw_json_borrow(lookup->shown ?: lookup->arguments));
    hw_json_put_text(fields, "outcome", result ? "ok" : "error");
    if (!result)
        hw_json_put_text(fields, "reason", read->reason.message);
    else if (lookup->name)
        hw_json_put(fields, "facts", facts_of(lookup, result));
    (void)hw_gate_journal(gate, "lookup", fields, NULL); /* a failure halts the run */
}

static bool has_facts(const hw_json *record, const hw_lookup *lookup)
{
    const hw_json *facts = hw_json_get(record, "facts");
    HW_JSON_EACH (name, lookup->facts)
        if (!hw_json_get_path(facts, hw_json_text(name)))
            return false;
    return lookup->name && hw_json_get(facts, lookup->name) &&
           !hw_json_get(record, "arguments_truncated") &&
           strcmp(hw_json_get_text(record, "tool", ""), lookup->tool) == 0 &&
           hw_json_equal(hw_json_get(record, "arguments"), lookup->arguments) == 1;
}

/* What was so at the time says more than what is so now. */
static hw_json *recall(const hw_rehearsal *rehearsal, const hw_lookup *lookup)
{
    HW_JSON_EACH (record, rehearsal->lookups)
        if (has_facts(record, lookup))
            return hw_json_copy(hw_json_get(hw_json_get(record, "facts"), lookup->name));
    return NULL;
}

int hw_lookup_make(hw_gate *gate, const hw_gate_call *call, const hw_lookup *lookup,
                   hw_json **result, hw_error *why)
{
    const hw_rehearsal *rehearsal = gate->scope.rehearsal;
    if (rehearsal && (*result = recall(rehearsal, lookup)))
        return 0;
    if (rehearsal && !rehearsal->makes_lookups)
        return hw_fail(why, -ENODATA, "it needs a lookup with %s", lookup->tool);

    HW_AUTO_SHARE hw_share share = { .use = HW_MEMORY_RESULT };
    HW_AUTO_CALL hw_gate_call read = { .tool_name = lookup->tool,
                                       .requested = lookup->arguments,
                                       .files = call->files,
                                       .is_lookup = true,
                                       .shares.result = &share };
    hw_id id = { "" };
    (void)hw_id_new(&id, NULL);
    (void)snprintf(read.id, sizeof read.id, "%s-lookup", id.text);
    hw_call_span_start(gate, &read, call->span ?: gate->scope.span);
    if (prepare(gate, lookup, &read) && (rehearsal || hw_stage_pause(gate, &read)))
        (void)hw_stage_execute(gate, &read);
    hw_call_span_end(&read);
    *result = hw_json_printed(read.value) ? hw_lookup_read_value(read.value) : HW_TAKE(read.value);
    if (read.value && !*result)
        hw_error_set(&read.reason, "its result is over 4MiB, or max_memory has no room for it");
    if (!rehearsal)
        journal(gate, call, lookup, &read, *result);
    return *result ? 0 : hw_fail(why, -EIO, "%s", read.reason.message);
}
