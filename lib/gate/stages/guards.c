/* The stage of `guards`: what the host looks up, what it requires, and the totals that it keeps. */
#include <string.h>

#include "gate/guards/tally.h"

/* ---- Lookups ---- */

/* What the host reads with a program's values goes out as surely as the program's own read would.
 */
static int check_flow(const hw_guarding *c, const hw_lookup *lookup, hw_error *why)
{
    HW_AUTO_CALL hw_gate_call read = {
        .tool = hw_registry_find(c->gate->shared->registry, lookup->tool),
        .arguments = hw_json_borrow(lookup->arguments),
        .is_rejudged = true,
    };
    if (!read.arguments)
        return hw_fail_memory(why);
    memcpy(read.id, c->call->id, sizeof read.id);
    if (read.tool && !c->call->is_approved)
        (void)hw_stage_flow(c->gate, &read);
    return read.objections.action == HW_ACTION_AUTO
               ? 0
               : hw_fail(why, -EPERM, "%s", hw_buf_text(&read.objections.reason));
}

static int look_up(hw_guarding *c, size_t index, hw_error *why)
{
    const hw_lookup_config *config = &c->guard->config->lookups[index];
    const char *name = hw_json_key(config->definition);
    HW_AUTO(hw_json) *arguments = hw_json_new_object();
    HW_AUTO(hw_json) *shown = hw_json_new_object();
    bool is_programs = false;
    HW_JSON_EACH (given, config->with) {
        const hw_json *value = hw_guarding_value_among(c, index, hw_json_text(given));
        if (!value)
            return hw_fail(why, c->lacks_facts ? -ENODATA : -EINVAL, "%s is missing",
                           hw_json_text(given));
        hw_json_add(arguments, hw_json_key(given), hw_json_borrow(value));
        hw_json_add(shown, hw_json_key(given), hw_guarding_mask(c, hw_json_text(given), value));
        is_programs |= hw_guard_read_name(c->guard->config, index, hw_json_text(given)).source ==
                       HW_NAME_IN_ARGUMENTS;
    }
    if (!hw_json_is_whole(arguments) || !hw_json_is_whole(shown))
        return hw_fail_memory(why);
    hw_json *result = NULL;
    hw_lookup lookup = { config->tool, arguments, name, hw_json_get(c->guard->facts, name), shown };
    int rc = is_programs ? check_flow(c, &lookup, why) : 0;
    if (rc == 0)
        rc = hw_lookup_make(c->gate, c->call, &lookup, &result, why);
    return rc < 0 || hw_json_add(c->lookups, name, result) ? rc : hw_fail_memory(why);
}

static void make_lookups(hw_guarding *c)
{
    const hw_guard_config *config = c->guard->config;
    for (size_t i = 0; i < config->lookup_count; i++) {
        hw_error why, advice;
        int rc = look_up(c, i, &why);
        if (rc == 0)
            continue;
        c->lacks_facts |= rc == -ENODATA;
        hw_error_set(&advice, "the host could not look up %s with %s",
                     hw_json_key(config->lookups[i].definition), config->lookups[i].tool);
        if (rc != -ENODATA)
            hw_error_prepend(&why, "%s", advice.message);
        hw_guarding_object(
            c, (hw_objection){ .action = rc == -ENODATA ? HW_ACTION_AUTO : config->otherwise,
                               .setting = hw_guarding_setting(c, "lookup", i).text,
                               .reason = why.message,
                               .advice = advice.message });
    }
}

/* ---- Conditions ---- */

static void check_condition(const hw_guarding *c, const hw_json *source, size_t index)
{
    const char *name = hw_json_key(source);
    const hw_json *value = hw_guarding_value(c, name);
    hw_error why;
    if (hw_guarding_is_unread(c, name) ||
        hw_schema_judge(c->guard->conditions[index], value, &why) == HW_HOLDS)
        return;
    HW_AUTO_BUF hw_buf advice = { 0 };
    HW_AUTO_BUF hw_buf reason = { 0 };
    hw_buf_printf(&advice, "%s must fit ", name);
    hw_json_write(&advice, source);
    hw_buf_printf(&reason, "%s, and is %s", hw_buf_text(&advice), value ? "" : "missing");
    size_t start = reason.size;
    if (value)
        hw_guarding_show(c, &reason, name, value);
    hw_guarding_object(c, (hw_objection){ .action = c->guard->config->otherwise,
                                          .setting = hw_guarding_setting(c, "require", index).text,
                                          .value = hw_buf_text(&reason) + start,
                                          .reason = hw_buf_text(&reason),
                                          .advice = hw_buf_text(&advice) });
}

/* ---- The stage ---- */

typedef struct judgement {
    hw_guarding *checks;
    size_t count;
    hw_tally tally;
} judgement;

static void judgement_clear(judgement *j)
{
    for (size_t i = 0; i < j->count; i++)
        hw_json_free(j->checks[i].lookups);
    free(j->checks);
    free(j->tally.claims);
    free(j->tally.uses);
}

static int run_check(hw_guarding *c, hw_tally *t)
{
    const hw_guard_config *config = c->guard->config;
    if (config->lookup_count > 0 && hw_gate_is_closed(c->gate))
        return -ECANCELED;
    c->lookups = hw_json_new_object();
    make_lookups(c);
    size_t index = 0;
    HW_JSON_EACH (source, config->require)
        check_condition(c, source, index++);
    for (size_t i = 0; i < config->total_count; i++)
        if (hw_tally_add(t, c, i) < 0)
            return -ENOMEM;
    return 0;
}

/* A guard that only logs must not change what the policy decides. */
static void keep_lookups(const judgement *j, hw_gate_call *call)
{
    hw_json_free(call->lookups);
    call->lookups = hw_json_new_object();
    for (const hw_guarding *c = j->checks; c < j->checks + j->count; c++)
        HW_JSON_EACH (result, c->guard->config->mode == HW_MODE_ENFORCE ? c->lookups : NULL)
            if (!hw_json_get(call->lookups, hw_json_key(result)))
                hw_json_add(call->lookups, hw_json_key(result), hw_json_copy(result));
}

static bool judge(hw_gate *gate, hw_gate_call *call, const hw_guards *guards, bool replaces)
{
    size_t first = 0;
    while (first < guards->count &&
           !hw_glob_names(guards->items[first].config->tool, HW_ACTION_ASK, call->tool))
        first++;
    if (first == guards->count)
        return true;

    __attribute__((cleanup(judgement_clear))) judgement j = {
        .checks = calloc(guards->count, sizeof *j.checks),
        .tally = { calloc(guards->total_count + 1, sizeof(hw_total_claim)),
                   calloc(guards->total_count + 1, sizeof(struct hw_total_use)), 0 },
    };
    hw_tally *t = &j.tally;
    int rc = j.checks && t->claims && t->uses ? 0 : -ENOMEM;
    for (size_t i = first; rc == 0 && i < guards->count; i++) {
        if (i > first && !hw_glob_names(guards->items[i].config->tool, HW_ACTION_ASK, call->tool))
            continue;
        j.checks[j.count] = (hw_guarding){ gate, call, &guards->items[i], .index = i };
        rc = run_check(&j.checks[j.count++], t);
    }
    if (rc < 0)
        return hw_settle(call, HW_OUTCOME_DENIED, "%s",
                         rc == -ECANCELED ? "the run had ended" : "the host ran out of memory");
    if (gate->shared->config->approval.policy.handler.kind != HW_HANDLER_AUTO)
        keep_lookups(&j, call);
    if (t->count == 0 || call->objections.action == HW_ACTION_DENY)
        return true;

    rc = hw_tally_reserve(t, gate, call, replaces, &call->reason);
    if (rc == -ECANCELED)
        return hw_settle(call, HW_OUTCOME_DENIED, "the run had ended");
    return rc >= 0 || hw_gate_refuse_for_state(gate, call);
}

bool hw_stage_guards(hw_gate *gate, hw_gate_call *call)
{
    return judge(gate, call, hw_policy_guards(gate->shared->policy), true);
}

bool hw_guards_judge_more(hw_gate *gate, hw_gate_call *call, const hw_guards *guards)
{
    return judge(gate, call, guards, false);
}

/* A read that has run counts, whatever came of it. */
void hw_epilogue_totals(hw_gate *gate, hw_gate_call *call)
{
    bool has_read = call->ran && call->tool->config->effect == HW_EFFECT_READ;
    if (call->is_charged && !call->was_tried && !has_read && hw_execute_had_no_effect(call))
        hw_tally_release(gate, call);
}
