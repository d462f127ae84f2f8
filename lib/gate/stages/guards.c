/* The stage of `guards`: what the host looks up, what it requires, and the totals that it keeps. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "gate/stages.h"
#include "store/totals.h"

#define LONGEST_SHOWN 80

/* One guard, as it meets one call. */
typedef struct check {
    hw_gate *gate;
    hw_gate_call *call;
    const hw_guard *guard;
    size_t index;
    hw_json *lookups; /* those that have succeeded, by name */
    bool lacks_facts; /* in a rehearsal */
} check;

/* The totals of all the guards, which are reserved together. */
typedef struct tally {
    hw_total_claim *claims;
    struct total_use {
        const check *check;
        size_t index; /* among its guard's */
    } * uses;
    size_t count;
} tally;

typedef struct setting {
    char text[48];
} setting;

static setting setting_of(const check *c, const char *part, size_t index)
{
    setting s;
    (void)snprintf(s.text, sizeof s.text, "guards[%zu].%s[%zu]", c->index, part, index);
    return s;
}

static const hw_json *value_among(const check *c, size_t lookups, const char *text)
{
    hw_name name = hw_guard_read_name(c->guard->config, lookups, text);
    const hw_json *const sources[] = {
        [HW_NAME_IN_ARGUMENTS] = c->call->arguments,
        [HW_NAME_IN_PRINCIPAL] = c->gate->who,
        [HW_NAME_IN_LOOKUPS] = c->lookups,
        [HW_NAME_IN_RUN] = NULL,
    };
    return hw_json_get_path(sources[name.source], name.path);
}

static const hw_json *value_of(const check *c, const char *name)
{
    return value_among(c, c->guard->config->lookup_count, name);
}

/* Whether the name is of a lookup that has no result, to which there is an objection already. */
static bool is_unread(const check *c, const char *text)
{
    const hw_guard_config *config = c->guard->config;
    hw_name name = hw_guard_read_name(config, config->lookup_count, text);
    return name.source == HW_NAME_IN_LOOKUPS &&
           !hw_json_get(c->lookups, hw_json_key(config->lookups[name.lookup].definition));
}

static const char *last_key(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

/* Masked by its name, as the journal would have it, and short. */
static void show(const check *c, hw_buf *out, const char *name, const hw_json *value)
{
    HW_AUTO(hw_json) *named = hw_json_new_object();
    hw_json *parent = named;
    HW_AUTO_FREE char *keys = strdup(name);
    for (char *rest = keys; rest;) {
        const char *key = strsep(&rest, ".");
        parent = hw_json_add(parent, key, rest ? hw_json_new_object() : hw_json_borrow(value));
    }
    HW_AUTO(hw_json) *masked = hw_redact_for_log(c->gate->shared->redactor, named);
    const hw_json *safe = hw_json_get_path(masked, name);
    const char *text = safe ? hw_json_scalar_text(safe) : "[redacted]";
    HW_AUTO_FREE char *printed = text ? NULL : hw_json_print(safe);
    text = text ?: printed ?: "";
    size_t size = hw_utf8_whole_size(text, strnlen(text, LONGEST_SHOWN));
    hw_buf_printf(out, "%.*s%s", (int)size, text, text[size] ? "..." : "");
}

static void object(const check *c, hw_objection objection)
{
    const hw_guard_config *config = c->guard->config;
    HW_AUTO_FREE char *both =
        config->reason ? hw_format("%s (%s)", objection.advice, config->reason) : NULL;
    objection.advice = both ?: objection.advice;
    objection.mode = config->mode;
    hw_object(c->gate, c->call, &objection);
}

/* ---- Lookups ---- */

static int look_up(check *c, size_t index, hw_error *why)
{
    const hw_lookup_config *config = &c->guard->config->lookups[index];
    const char *name = hw_json_key(config->definition);
    HW_AUTO(hw_json) *arguments = hw_json_new_object();
    HW_JSON_EACH (given, config->with) {
        const hw_json *value = value_among(c, index, hw_json_text(given));
        if (!value)
            return hw_fail(why, c->lacks_facts ? -ENODATA : -EINVAL, "%s is missing",
                           hw_json_text(given));
        hw_json_add(arguments, hw_json_key(given), hw_json_borrow(value));
    }
    if (!hw_json_is_whole(arguments))
        return hw_fail_memory(why);
    hw_json *result = NULL;
    hw_lookup lookup = { config->tool, arguments, name, hw_json_get(c->guard->facts, name) };
    int rc = hw_lookup_make(c->gate, c->call, &lookup, &result, why);
    return rc < 0 || hw_json_add(c->lookups, name, result) ? rc : hw_fail_memory(why);
}

static void make_lookups(check *c)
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
        object(c, (hw_objection){ .action = rc == -ENODATA ? HW_ACTION_AUTO : config->otherwise,
                                  .setting = setting_of(c, "lookup", i).text,
                                  .reason = why.message,
                                  .advice = advice.message });
    }
}

/* ---- Conditions ---- */

static void check_condition(const check *c, const hw_json *source, size_t index)
{
    const char *name = hw_json_key(source);
    const hw_json *value = value_of(c, name);
    hw_error why;
    if (is_unread(c, name) || hw_schema_judge(c->guard->conditions[index], value, &why) == HW_HOLDS)
        return;
    HW_AUTO_BUF hw_buf advice = { 0 };
    HW_AUTO_BUF hw_buf reason = { 0 };
    hw_buf_printf(&advice, "%s must fit ", name);
    hw_json_write(&advice, source);
    hw_buf_printf(&reason, "%s, and is %s", hw_buf_text(&advice), value ? "" : "missing");
    if (value)
        show(c, &reason, name, value);
    object(c, (hw_objection){ .action = c->guard->config->otherwise,
                              .setting = setting_of(c, "require", index).text,
                              .reason = hw_buf_text(&reason),
                              .advice = hw_buf_text(&advice) });
}

/* ---- Totals ---- */

/* Hosts often keep decimals as text. */
static const char *number_in(const hw_json *value)
{
    const char *text = hw_json_scalar_text(value);
    return text && *text && hw_decimal_scan(text, strlen(text)) == strlen(text) ? text : NULL;
}

/* 42, 42.0 and "42" are one key, or a program could choose among three totals. */
static bool add_key(const check *c, const char *name, hw_buf *out)
{
    const hw_json *value = value_of(c, name);
    const char *text = hw_json_scalar_text(value);
    if (strcmp(name, "run") == 0)
        text = c->gate->memory->lineage.text;
    else if (strcmp(name, "caller") == 0)
        text = c->gate->scope.account ?: text;
    hw_buf_printf(out, "%zu:%s", strlen(name), name);
    if (strcmp(name, "caller") != 0 && number_in(value)) {
        hw_buf_add_char(out, '(');
        hw_decimal_canonical(out, text);
        hw_buf_add_char(out, ')');
    } else if (text) {
        hw_buf_printf(out, "%zu:%s", strlen(text), text);
    }
    return text;
}

/* By what is summed and its key alone, so that a new `max` or `window` counts earlier calls too. */
static int identify(const check *c, const hw_total_config *total, hw_total_claim *claim,
                    const char **missing)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_printf(&text, "%s\n%s\n", c->guard->config->tool, total->sum ?: "");
    HW_JSON_EACH (name, total->per)
        if (!add_key(c, hw_json_text(name), &text))
            *missing = hw_json_text(name);
    hw_digest digest;
    if (text.failed || hw_sha256(text.data, text.size, &digest, NULL) < 0)
        return -ENOMEM;
    memcpy(claim->total, digest.hex, sizeof claim->total - 1);
    return 0;
}

/* No reviewer can let it pass: every call that runs is in the total. */
static void refuse_to_count(const check *c, size_t index, const char *name, const char *fault)
{
    hw_error why;
    hw_error_set(&why, "the call cannot be counted, since %s %s", name,
                 is_unread(c, name) ? "could not be looked up" : fault);
    if (!c->lacks_facts || !is_unread(c, name))
        object(c, (hw_objection){ .action = HW_ACTION_DENY,
                                  .setting = setting_of(c, "totals", index).text,
                                  .reason = why.message,
                                  .advice = why.message });
}

static const char *amount_of(const check *c, const hw_total_config *total)
{
    const hw_guard_config *config = c->guard->config;
    if (!total->sum)
        return "1";
    const hw_json *value = value_of(c, total->sum);
    bool is_hosts =
        hw_guard_read_name(config, config->lookup_count, total->sum).source != HW_NAME_IN_ARGUMENTS;
    const char *amount = is_hosts ? number_in(value) : hw_json_digits(value);
    return amount && hw_decimal_is_amount(amount) ? amount : NULL;
}

static int add_claim(const check *c, size_t index, tally *t)
{
    const hw_guard_config *config = c->guard->config;
    const hw_total_config *total = &config->totals[index];
    bool is_per_run = hw_json_has_text(total->per, "run");
    int64_t retention_ms = c->gate->shared->config->state.retention_ms;
    hw_total_claim claim = {
        .amount = amount_of(c, total),
        .max = hw_total_max_is_number(total) ? total->max : number_in(value_of(c, total->max)),
        .window_ms = total->window_ms,
        .keep_ms = total->window_ms || is_per_run ? total->window_ms + retention_ms : 0,
        .lineage = is_per_run ? c->gate->memory->lineage.text : NULL,
        .refuses = total->otherwise == HW_ACTION_DENY && config->mode == HW_MODE_ENFORCE,
    };
    const char *missing = NULL;
    if (identify(c, total, &claim, &missing) < 0)
        return -ENOMEM;
    if (missing || !claim.amount) {
        refuse_to_count(c, index, missing ?: total->sum,
                        missing ? "is missing, or is not text or a number"
                                : "must be a number that is not negative, with at most 30 digits "
                                  "on either side of its point");
        return 0;
    }
    if (!claim.max && !(c->lacks_facts && is_unread(c, total->max))) {
        hw_error why;
        hw_error_set(&why, "the limit %s is missing, or is not a number", total->max);
        object(c, (hw_objection){ .action = total->otherwise,
                                  .setting = setting_of(c, "totals", index).text,
                                  .reason = why.message,
                                  .advice = why.message });
    }
    t->uses[t->count] = (struct total_use){ c, index };
    t->claims[t->count++] = claim;
    return 0;
}

/* Totals that differ only in their windows share their charges, which must serve the longest. */
static void keep_for_longest(tally *t)
{
    for (hw_total_claim *a = t->claims; a < t->claims + t->count; a++)
        for (const hw_total_claim *b = t->claims; b < t->claims + t->count; b++)
            if (strcmp(a->total, b->total) == 0)
                a->keep_ms = a->keep_ms && b->keep_ms ? MAX(a->keep_ms, b->keep_ms) : 0;
}

/* "order O-2", for order.id and order_id alike. */
static void add_subject(const check *c, const hw_total_config *total, hw_buf *out)
{
    HW_JSON_EACH (key, total->per) {
        const char *name = hw_json_text(key);
        size_t size = strlen(name);
        bool is_id = size > 3 && strchr("._", name[size - 3]) && strcmp(name + size - 2, "id") == 0;
        const char *noun = is_id ? name : last_key(name);
        if (strcmp(name, "run") == 0) {
            hw_buf_add_text(out, "this run");
        } else {
            hw_buf_printf(out, "%.*s ", (int)(strlen(noun) - (is_id ? 3 : 0)), noun);
            show(c, out, name, value_of(c, name));
        }
        hw_buf_add_text(out, hw_json_next(key) ? " and " : "");
    }
    hw_buf_add_text(out, hw_json_first(total->per) ? "" : "the total");
}

static void add_advice(const check *c, const hw_total_config *total, hw_buf *out)
{
    hw_buf_printf(out, "this would take the %s %s", total->sum ? "total of" : "number of calls to",
                  total->sum ?: c->guard->config->tool);
    HW_JSON_EACH (key, total->per)
        hw_buf_printf(out, "%s%s", key == hw_json_first(total->per) ? " per " : " and ",
                      hw_json_text(key));
    hw_buf_printf(out, " past %s", total->max);
}

static void object_to_excess(const struct total_use *use, const hw_total_claim *claim)
{
    const check *c = use->check;
    const hw_total_config *total = &c->guard->config->totals[use->index];
    HW_AUTO(hw_json) *reached = hw_json_new_number(claim->reached.text);
    HW_AUTO(hw_json) *max = hw_json_new_number(claim->max);
    HW_AUTO_BUF hw_buf figure = { 0 };
    HW_AUTO_BUF hw_buf reason = { 0 };
    HW_AUTO_BUF hw_buf advice = { 0 };
    show(c, &figure, total->sum ?: "calls", reached);
    hw_buf_add_text(&reason, "takes ");
    add_subject(c, total, &reason);
    hw_buf_printf(&reason, " to %s of ", hw_buf_text(&figure));
    show(c, &reason, hw_total_max_is_number(total) ? "max" : total->max, max);
    hw_buf_add_text(&reason, total->sum ? "" : " calls");
    add_advice(c, total, &advice);
    if (total->window_ms) {
        hw_buf_printf(&reason, " within %s", hw_duration_text(total->window_ms).text);
        hw_buf_printf(&advice, " within %s", hw_duration_text(total->window_ms).text);
    }
    bool is_masked = strcmp(hw_buf_text(&figure), claim->reached.text) != 0;
    object(c, (hw_objection){ .action = total->otherwise,
                              .setting = setting_of(c, "totals", use->index).text,
                              .reason = hw_buf_text(&reason),
                              .advice = hw_buf_text(&advice),
                              .figure = is_masked ? NULL : claim->reached.text });
}

/* For a call that is only planned: as if the plan's earlier calls had been made. */
static int try_out(hw_gate *gate, hw_reservation *reservation, tally *t, hw_error *err)
{
    HW_LOCK(&gate->policy_mutex);
    hw_json *sums = gate->planned_sums = gate->planned_sums ?: hw_json_new_object();
    for (size_t i = 0; i < t->count; i++)
        t->claims[i].planned = hw_json_get_text(sums, t->claims[i].total, NULL);
    reservation->is_trial = true;
    int rc = hw_totals_reserve(&gate->store, reservation, t->claims, t->count, err);
    for (size_t i = 0; i < t->count; i++)
        if (t->claims[i].exceeds && t->claims[i].refuses)
            return rc;
    for (const hw_total_claim *claim = t->claims; rc == 0 && claim < t->claims + t->count; claim++)
        hw_json_put_text(
            sums, claim->total,
            hw_decimal_add(hw_json_get_text(sums, claim->total, "0"), claim->added.text).text);
    return rc < 0 || hw_json_is_whole(sums) ? rc : hw_fail_memory(err);
}

static int reserve(hw_gate *gate, hw_gate_call *call, tally *t, bool replaces, hw_error *err)
{
    const hw_gate_scope *scope = &gate->scope;
    bool is_change = call->tool->config->effect != HW_EFFECT_READ;
    bool is_in_ledger = is_change && scope->ledger;
    hw_reservation reservation = {
        .call_id = hw_record_key(call),
        .run_id = call->was_tried || !is_in_ledger
                      ? NULL
                      : scope->task_id ?: scope->principal.run_id,
        .now_ms = (scope->rehearsal ? scope->rehearsal->at_ms : 0) ?: hw_wall_ms(),
        .is_new = !call->is_charged && !call->repeats[0] && !gate->playback,
        .replaces = replaces && !call->was_tried,
        /* The ledger's own commit comes next, and takes this one to disk with it. */
        .is_durable = is_change && scope->plan_reviewer,
    };
    keep_for_longest(t);
    if (!call->id[0] || (is_change && scope->planner))
        return try_out(gate, &reservation, t, err);
    int rc = hw_totals_reserve(&gate->store, &reservation, t->claims, t->count, err);
    call->is_charged |= rc > 0;
    return rc;
}

/* ---- The stage ---- */

typedef struct judgement {
    check *checks;
    size_t count;
    tally tally;
} judgement;

static void judgement_clear(judgement *j)
{
    for (size_t i = 0; i < j->count; i++)
        hw_json_free(j->checks[i].lookups);
    free(j->checks);
    free(j->tally.claims);
    free(j->tally.uses);
}

static int run_check(check *c, tally *t)
{
    const hw_guard_config *config = c->guard->config;
    c->lookups = hw_json_new_object();
    make_lookups(c);
    size_t index = 0;
    HW_JSON_EACH (source, config->require)
        check_condition(c, source, index++);
    for (size_t i = 0; i < config->total_count; i++)
        if (add_claim(c, i, t) < 0)
            return -ENOMEM;
    return 0;
}

/* A guard that only logs must not change what the policy decides. */
static void keep_lookups(const judgement *j, hw_gate_call *call)
{
    hw_json_free(call->lookups);
    call->lookups = hw_json_new_object();
    for (const check *c = j->checks; c < j->checks + j->count; c++)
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
                   calloc(guards->total_count + 1, sizeof(struct total_use)), 0 },
    };
    tally *t = &j.tally;
    int rc = j.checks && t->claims && t->uses ? 0 : -ENOMEM;
    for (size_t i = first; rc == 0 && i < guards->count; i++) {
        if (i > first && !hw_glob_names(guards->items[i].config->tool, HW_ACTION_ASK, call->tool))
            continue;
        j.checks[j.count] = (check){ gate, call, &guards->items[i], .index = i };
        rc = run_check(&j.checks[j.count++], t);
    }
    if (rc < 0)
        return hw_settle(call, HW_OUTCOME_DENIED, "the host ran out of memory");
    if (gate->shared->config->approval.policy.handler.kind != HW_HANDLER_AUTO)
        keep_lookups(&j, call);
    if (t->count == 0 || call->objections.action == HW_ACTION_DENY)
        return true;

    rc = reserve(gate, call, t, replaces, &call->reason);
    if (rc == -ECANCELED)
        return hw_settle(call, HW_OUTCOME_DENIED, "the run had ended");
    if (rc < 0)
        return hw_gate_refuse_for_state(gate, call);
    for (size_t i = 0; i < t->count; i++)
        if (t->claims[i].exceeds)
            object_to_excess(&t->uses[i], &t->claims[i]);
    return true;
}

bool hw_stage_guards(hw_gate *gate, hw_gate_call *call)
{
    return judge(gate, call, hw_policy_guards(gate->shared->policy), true);
}

bool hw_guards_judge_more(hw_gate *gate, hw_gate_call *call, const hw_guards *guards)
{
    return judge(gate, call, guards, false);
}

/* A read that has run counts, whatever came of it. If this fails, the totals only stay too high. */
void hw_epilogue_totals(hw_gate *gate, hw_gate_call *call)
{
    if (!call->is_charged || call->was_tried || !hw_execute_had_no_effect(call) ||
        (call->ran && call->tool->config->effect == HW_EFFECT_READ))
        return;
    HW_AUTO_TXN hw_txn txn = { 0 };
    if (hw_txn_begin(&txn, &gate->store, HW_TXN_WRITE, NULL) == 0 &&
        hw_totals_release(&txn, hw_record_key(call), NULL) == 0)
        (void)hw_txn_commit(&txn, NULL);
}
