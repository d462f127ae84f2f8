#include "gate/guards/tally.h"

#include <string.h>
#include <sys/param.h>

#include "redact/redactor.h"
#include "store/lineages.h"

int hw_tally_name_run(hw_gate *gate, hw_error *err)
{
    const hw_gate_scope *scope = &gate->scope;
    const char *own = scope->owners.lineage ?: "";
    hw_id *first = &gate->memory->lineage;
    if (!first->text[0] && scope->resumes && scope->ledger)
        return hw_lineage_find_first(&gate->store, own, first, err);
    if (!first->text[0])
        (void)strncat(first->text, own, sizeof first->text - 1);
    bool is_later_step = scope->ledger && strcmp(first->text, own) != 0;
    return is_later_step && hw_policy_guards(gate->shared->policy)->total_count > 0
               ? hw_lineage_count_with(&gate->store, own, first->text, err)
               : 0;
}

static const char *last_key(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

/* Hosts often keep decimals as text. */
static const char *number_in(const hw_json *value)
{
    const char *text = hw_json_scalar_text(value);
    return text && *text && hw_decimal_scan(text, strlen(text)) == strlen(text) ? text : NULL;
}

/* 42, 42.0 and "42" are one key, or a program could choose among three totals. */
static bool add_key(const hw_guarding *c, const char *name, hw_buf *out)
{
    const hw_json *value = hw_guarding_value(c, name);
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
static int identify(const hw_guarding *c, const hw_total_config *total, hw_total_claim *claim,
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
static void refuse_to_count(const hw_guarding *c, size_t index, const char *name, const char *fault)
{
    hw_error why;
    hw_error_set(&why, "the call cannot be counted, since %s %s", name,
                 hw_guarding_is_unread(c, name) ? "could not be looked up" : fault);
    if (!c->lacks_facts || !hw_guarding_is_unread(c, name))
        hw_guarding_object(c,
                           (hw_objection){ .action = HW_ACTION_DENY,
                                           .setting = hw_guarding_setting(c, "totals", index).text,
                                           .reason = why.message,
                                           .advice = why.message });
}

static const char *amount_of(const hw_guarding *c, const hw_total_config *total)
{
    const hw_guard_config *config = c->guard->config;
    if (!total->sum)
        return "1";
    const hw_json *value = hw_guarding_value(c, total->sum);
    hw_name name = hw_guard_read_name(config, config->lookup_count, total->sum);
    bool may_be_text =
        name.source != HW_NAME_IN_ARGUMENTS ||
        strcmp(hw_json_get_text(hw_tool_declares(c->call->tool, name.path), "type", ""),
               "string") == 0;
    const char *amount = may_be_text ? number_in(value) : hw_json_digits(value);
    return amount && hw_decimal_is_amount(amount) ? amount : NULL;
}

int hw_tally_add(hw_tally *t, const hw_guarding *c, size_t index)
{
    const hw_guard_config *config = c->guard->config;
    const hw_total_config *total = &config->totals[index];
    bool is_per_run = hw_json_has_text(total->per, "run");
    int64_t retention_ms = c->gate->shared->config->state.retention_ms;
    hw_total_claim claim = {
        .amount = amount_of(c, total),
        .max = hw_total_max_is_number(total) ? total->max
                                             : number_in(hw_guarding_value(c, total->max)),
        .window_ms = total->window_ms,
        .keep_ms = total->window_ms || is_per_run ? total->window_ms + retention_ms : 0,
        .lineage = is_per_run ? c->gate->memory->lineage.text : NULL,
        .refuses = total->otherwise == HW_ACTION_DENY && config->mode == HW_MODE_ENFORCE,
    };
    const char *missing = NULL;
    if (identify(c, total, &claim, &missing) < 0)
        return -ENOMEM;
    if (!missing && !claim.amount && !hw_guarding_value(c, total->sum))
        missing = total->sum;
    if (missing || !claim.amount) {
        refuse_to_count(c, index, missing ?: total->sum,
                        missing ? "is missing, or is not text or a number"
                                : "must be a number that is not negative, with at most 30 digits "
                                  "on either side of its point");
        return 0;
    }
    if (!claim.max && !(c->lacks_facts && hw_guarding_is_unread(c, total->max))) {
        hw_error why;
        hw_error_set(&why, "the limit %s %s", total->max,
                     hw_guarding_is_unread(c, total->max) ? "could not be looked up"
                                                          : "is missing, or is not a number");
        hw_guarding_object(c,
                           (hw_objection){ .action = total->otherwise,
                                           .setting = hw_guarding_setting(c, "totals", index).text,
                                           .reason = why.message,
                                           .advice = why.message });
    }
    t->uses[t->count] = (struct hw_total_use){ c, index };
    t->claims[t->count++] = claim;
    return 0;
}

/* Totals that differ only in their windows share their charges, which must serve the longest. */
static void keep_for_longest(hw_tally *t)
{
    for (hw_total_claim *a = t->claims; a < t->claims + t->count; a++)
        for (const hw_total_claim *b = t->claims; b < t->claims + t->count; b++)
            if (strcmp(a->total, b->total) == 0)
                a->keep_ms = a->keep_ms && b->keep_ms ? MAX(a->keep_ms, b->keep_ms) : 0;
}

/* "order O-2", for order.id and order_id alike. */
static void add_subject(const hw_guarding *c, const hw_total_config *total, hw_buf *out)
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
            hw_guarding_show(c, out, name, hw_guarding_value(c, name));
        }
        hw_buf_add_text(out, hw_json_next(key) ? " and " : "");
    }
    hw_buf_add_text(out, hw_json_first(total->per) ? "" : "the total");
}

static void add_advice(const hw_guarding *c, const hw_total_config *total, hw_buf *out)
{
    hw_buf_printf(out, "this would take the %s %s", total->sum ? "total of" : "number of calls to",
                  total->sum ?: c->guard->config->tool);
    HW_JSON_EACH (key, total->per)
        hw_buf_printf(out, "%s%s", key == hw_json_first(total->per) ? " per " : " and ",
                      hw_json_text(key));
    hw_buf_printf(out, " past %s", total->max);
}

static void object_to_excess(const struct hw_total_use *use, const hw_total_claim *claim)
{
    const hw_guarding *c = use->check;
    const hw_total_config *total = &c->guard->config->totals[use->index];
    HW_AUTO(hw_json) *reached = hw_json_new_number(claim->reached.text);
    HW_AUTO(hw_json) *max = hw_json_new_number(claim->max);
    HW_AUTO_BUF hw_buf figure = { 0 };
    HW_AUTO_BUF hw_buf reason = { 0 };
    HW_AUTO_BUF hw_buf advice = { 0 };
    hw_guarding_show(c, &figure, total->sum ?: "calls", reached);
    hw_buf_add_text(&reason, "takes ");
    add_subject(c, total, &reason);
    hw_buf_printf(&reason, " to %s of ", hw_buf_text(&figure));
    hw_guarding_show(c, &reason, hw_total_max_is_number(total) ? "max" : total->max, max);
    hw_buf_add_text(&reason, total->sum ? "" : " calls");
    add_advice(c, total, &advice);
    if (total->window_ms) {
        hw_buf_printf(&reason, " within %s", hw_duration_text(total->window_ms).text);
        hw_buf_printf(&advice, " within %s", hw_duration_text(total->window_ms).text);
    }
    bool is_masked = strstr(hw_buf_text(&reason), HW_MASK_OPENING);
    hw_sum excess = hw_decimal_subtract(claim->reached.text,
                                        hw_decimal_is_amount(claim->max) ? claim->max : "0");
    hw_guarding_object(c,
                       (hw_objection){ .action = total->otherwise,
                                       .setting = hw_guarding_setting(c, "totals", use->index).text,
                                       .reason = hw_buf_text(&reason),
                                       .advice = hw_buf_text(&advice),
                                       .excess = is_masked ? NULL : excess.text });
}

/* For a call that is only planned: as if the plan's earlier calls had been made. */
static int try_out(hw_gate *gate, hw_reservation *reservation, hw_tally *t, hw_error *err)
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

/* That of the run whose lease shows that the call may yet be made. */
static const char *stored_run_id(const hw_gate *gate)
{
    return gate->scope.task_id ?: gate->scope.principal.run_id;
}

static int reserve(hw_gate *gate, hw_gate_call *call, hw_tally *t, bool replaces, hw_error *err)
{
    const hw_gate_scope *scope = &gate->scope;
    bool is_change = call->tool->config->effect != HW_EFFECT_READ;
    bool is_in_ledger = is_change && scope->ledger;
    hw_reservation reservation = {
        .call_id = hw_record_charge_id(call),
        .run_id = call->was_tried || !is_in_ledger ? NULL : stored_run_id(gate),
        .now_ms = (scope->rehearsal ? scope->rehearsal->at_ms : 0) ?: hw_wall_ms(),
        .is_new = !call->is_charged && !call->charged_as[0] && !gate->playback,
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

int hw_tally_reserve(hw_tally *t, hw_gate *gate, hw_gate_call *call, bool replaces, hw_error *err)
{
    int rc = reserve(gate, call, t, replaces, err);
    for (size_t i = 0; rc >= 0 && i < t->count; i++)
        if (t->claims[i].exceeds)
            object_to_excess(&t->uses[i], &t->claims[i]);
    return rc;
}

/* ---- After the reservation ---- */

/* A read is in no ledger, so its charge stands at once, unless it has to wait. */
static bool waits_unrecorded(const hw_gate_call *call)
{
    return call->is_charged && call->tool->config->effect == HW_EFFECT_READ;
}

static bool conclude(hw_gate *gate, hw_gate_call *call, hw_txn *txn, int rc)
{
    if (rc == 0)
        rc = hw_txn_commit(txn, &call->reason);
    if (rc == -ECANCELED)
        return hw_settle(call, HW_OUTCOME_DENIED, "the run had ended");
    return rc == 0 || hw_gate_refuse_for_state(gate, call);
}

bool hw_tally_begin_waiting(hw_gate *gate, hw_gate_call *call)
{
    if (!waits_unrecorded(call))
        return true;
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, &gate->store, HW_TXN_WRITE, &call->reason);
    if (rc == 0)
        rc = hw_totals_hold(&txn, hw_record_charge_id(call), stored_run_id(gate), &call->reason);
    return conclude(gate, call, &txn, rc);
}

bool hw_tally_end_waiting(hw_gate *gate, hw_gate_call *call)
{
    if (!call->is_charged)
        return true;
    const char *id = hw_record_charge_id(call);
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, &gate->store, HW_TXN_WRITE, &call->reason);
    if (rc == 0)
        rc = hw_totals_renew(&txn, id, hw_wall_ms(), &call->reason);
    if (rc == 0 && waits_unrecorded(call))
        rc = hw_totals_spend(&txn, id, &call->reason);
    return conclude(gate, call, &txn, rc);
}

void hw_tally_release(hw_gate *gate, const hw_gate_call *call)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    if (hw_txn_begin(&txn, &gate->store, HW_TXN_WRITE, NULL) == 0 &&
        hw_totals_release(&txn, hw_record_charge_id(call), NULL) == 0)
        (void)hw_txn_commit(&txn, NULL);
}
