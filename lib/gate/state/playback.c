#include "gate/state/playback.h"

#include <stdio.h>
#include <string.h>

#include "gate/files/files.h"

/* How long a new change waits for other threads, when none of them makes an earlier call again. */
#define STALL_MS 2000

/* A call from before the suspension. */
typedef struct earlier {
    hw_recorded recorded; /* its `text` is NULL if it was cut short */
    const hw_json *saved; /* in that case */
    hw_holding *held;     /* likewise */
    size_t order;
    size_t taken; /* in the first of those with the same key: how many of them are met */
    bool is_met;
    bool had_other_files; /* the call that met it */
    bool is_needed;       /* a change, or a call that has a request */
} earlier;

/* Its gate's mutex guards it. */
typedef struct hw_playback {
    earlier *calls; /* by key, and then in order */
    size_t count, met, needed;
    hw_holding *held;
    size_t held_count;
    hw_json *first_new;    /* the first call that was not known, while some were not met */
    bool has_seen_threads; /* in the program as it runs now */
    bool has_stalled;      /* those that are not met are no longer waited for */
} hw_playback;

/* ---- Held requests ---- */

void hw_held_request_clear(hw_held_request *request)
{
    hw_json_free(request->request);
    hw_json_free(request->masks);
    *request = (hw_held_request){ 0 };
}

void hw_holding_clear(hw_holding *held)
{
    for (size_t i = 0; i < HW_QUESTION_COUNT; i++)
        hw_held_request_clear(&held->requests[i]);
}

bool hw_holding_has_request(const hw_holding *held)
{
    bool has = false;
    for (size_t i = 0; i < HW_QUESTION_COUNT; i++)
        has |= held->requests[i].id.text[0] != '\0';
    return has;
}

hw_json *hw_holding_save(const hw_holding *held)
{
    hw_json *saved = hw_json_new_object();
    hw_json_put_int(saved, "waived", held->waived);
    hw_json *requests = hw_json_put(saved, "requests", hw_json_new_array());
    for (const hw_held_request *r = held->requests; r < held->requests + HW_QUESTION_COUNT; r++) {
        hw_json *entry = hw_json_append(requests, hw_json_new_object());
        if (!r->id.text[0])
            continue;
        hw_json_put_text(entry, "id", r->id.text);
        hw_json_put_text(entry, "topic", r->topic.hex);
        hw_json_put_int(entry, "asked_ms", r->asked_ms);
        hw_json_put_int(entry, "expires_ms", r->expires_ms);
        hw_json_put(entry, "request", hw_json_copy(r->request));
        hw_json_put(entry, "masks", hw_json_copy(r->masks));
        hw_json_put_bool(entry, "is_awaited", r->is_awaited);
    }
    return saved;
}

int hw_holding_restore(hw_holding *held, const hw_json *saved, hw_error *err)
{
    held->waived = (unsigned)hw_json_int(hw_json_get(saved, "waived"), 0);
    const hw_json *entry = hw_json_first(hw_json_get(saved, "requests"));
    for (size_t i = 0; entry && i < HW_QUESTION_COUNT; i++, entry = hw_json_next(entry)) {
        hw_held_request *r = &held->requests[i];
        if (!hw_json_get(entry, "id"))
            continue;
        (void)snprintf(r->id.text, sizeof r->id, "%s", hw_json_get_text(entry, "id", ""));
        (void)snprintf(r->topic.hex, sizeof r->topic, "%s", hw_json_get_text(entry, "topic", ""));
        r->asked_ms = hw_json_int(hw_json_get(entry, "asked_ms"), 0);
        r->expires_ms = hw_json_int(hw_json_get(entry, "expires_ms"), 0);
        r->request = hw_json_copy(hw_json_get(entry, "request"));
        r->masks = hw_json_copy(hw_json_get(entry, "masks"));
        if (!r->request || !r->masks)
            return hw_fail_memory(err);
    }
    return 0;
}

/* ---- Calls that were cut short ---- */

static hw_json *describe(const hw_gate_call *call)
{
    hw_json *description = hw_json_new_object();
    HW_AUTO(hw_json) *arguments = hw_record_shorten(call->requested);
    hw_json_put(description, "tool", hw_record_tool_name(call));
    hw_json_put(description, "arguments", hw_json_copy(arguments));
    hw_json_put(description, "line",
                call->line > 0 ? hw_json_new_int(call->line) : hw_json_new_null());
    return description;
}

hw_json *hw_open_call_save(const hw_gate_call *call)
{
    hw_json *saved = describe(call);
    hw_json_put_text(saved, "call_id", call->id);
    hw_json_put_text(saved, "key", call->key.hex);
    hw_json_put_int(saved, "index", (int64_t)call->index);
    hw_json_put(saved, "held", hw_holding_save(&call->held));
    hw_files_save(call, saved);
    return saved;
}

void hw_playback_save_unmet(const hw_gate *gate, hw_json *open)
{
    for (size_t i = 0; gate->playback && i < gate->playback->count; i++) {
        const earlier *call = &gate->playback->calls[i];
        if (call->held && !call->is_met)
            hw_json_put(hw_json_append(open, hw_json_copy(call->saved)), "held",
                        hw_holding_save(call->held));
    }
}

hw_holding *hw_playback_held(const hw_gate *gate, size_t n)
{
    return gate->playback && n < gate->playback->held_count ? &gate->playback->held[n] : NULL;
}

/* ---- Starting ---- */

static bool is_call(const hw_recorded *entry)
{
    return entry->kind == HW_RECORDED_READ || entry->kind == HW_RECORDED_CHANGE;
}

static int by_key(const void *a, const void *b)
{
    const earlier *x = a;
    const earlier *y = b;
    return strcmp(x->recorded.key.hex, y->recorded.key.hex)
               ?: (x->order > y->order) - (x->order < y->order);
}

static void add(hw_playback *p, earlier call)
{
    call.order = p->count;
    p->needed += call.is_needed;
    p->calls[p->count++] = call;
}

static int add_open(hw_playback *p, const hw_gate *gate, const hw_json *saved, hw_error *err)
{
    earlier call = { .saved = saved, .held = &p->held[p->held_count++] };
    call.recorded.index = hw_json_int(hw_json_get(saved, "index"), -1);
    (void)snprintf(call.recorded.key.hex, sizeof(hw_digest), "%s",
                   hw_json_get_text(saved, "key", ""));
    if ((size_t)call.recorded.index >= gate->requests)
        return hw_fail(err, -EIO, "what is stored of the run's calls is damaged");
    int rc = hw_holding_restore(call.held, hw_json_get(saved, "held"), err);
    call.is_needed = hw_holding_has_request(call.held);
    add(p, call);
    return rc;
}

static bool has_outcome(const hw_recorded *call, hw_outcome outcome)
{
    char start[32];
    int size = snprintf(start, sizeof start, "{\"outcome\":\"%s\"", hw_outcome_name(outcome));
    return call->size >= (size_t)size && memcmp(call->text, start, (size_t)size) == 0;
}

static bool has_succeeded(const hw_recorded *call)
{
    return has_outcome(call, HW_OUTCOME_OK) || has_outcome(call, HW_OUTCOME_REPLAYED);
}

/* From here on only this answers those calls, so the ledger must not replay them as well. */
static int meet_in_ledger(const hw_playback *p, hw_precedents *precedents, hw_error *err)
{
    HW_AUTO_FREE hw_met_call *calls = calloc(p->count + 1, sizeof *calls);
    if (!calls)
        return hw_fail_memory(err);
    for (size_t i = 0; i < p->count; i++)
        calls[i] =
            (hw_met_call){ p->calls[i].recorded.ledger_id, has_succeeded(&p->calls[i].recorded) };
    return hw_precedents_meet(precedents, calls, p->count, err);
}

int hw_playback_start(hw_gate *gate, const hw_continuation *continuation, hw_error *err)
{
    const hw_json *open = hw_json_get(continuation->saved, "open");
    size_t count = hw_json_count(open);
    hw_recorded entry;
    hw_recorded_span rest = continuation->calls;
    while (hw_recorded_next(&rest, &entry))
        count++;
    if (rest.size > 0)
        return hw_fail(err, -EIO, "the run's recorded calls are damaged");
    hw_playback *p = gate->playback = calloc(1, sizeof *p);
    if (!p || !(p->calls = calloc(count + 1, sizeof *p->calls)) ||
        !(p->held = calloc(hw_json_count(open) + 1, sizeof *p->held)))
        return hw_fail_memory(err);

    for (rest = continuation->calls; hw_recorded_next(&rest, &entry);)
        if (is_call(&entry))
            add(p, (earlier){ entry, .is_needed = entry.kind == HW_RECORDED_CHANGE });
    int rc = 0;
    HW_JSON_EACH (saved, open)
        rc = rc < 0 ? rc : add_open(p, gate, saved, err);
    qsort(p->calls, p->count, sizeof *p->calls, by_key);
    return rc < 0 || !gate->precedents ? rc : meet_in_ledger(p, gate->precedents, err);
}

void hw_playback_free(hw_playback *p)
{
    if (!p)
        return;
    for (size_t i = 0; i < p->held_count; i++)
        hw_holding_clear(&p->held[i]);
    free(p->held);
    free(p->calls);
    hw_json_free(p->first_new);
    free(p);
}

/* ---- Answering ---- */

/* The first whose key does not sort before that many digits of this one. */
static earlier *first_with(const hw_playback *p, const hw_digest *key, size_t digits)
{
    size_t low = 0;
    for (size_t high = p->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strncmp(p->calls[middle].recorded.key.hex, key->hex, digits) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return &p->calls[low];
}

static bool has_key(const hw_playback *p, const earlier *call, const hw_digest *key, size_t digits)
{
    return call < p->calls + p->count && strncmp(call->recorded.key.hex, key->hex, digits) == 0;
}

static earlier *find_same(hw_playback *p, const hw_digest *key)
{
    earlier *first = first_with(p, key, sizeof key->hex);
    if (!has_key(p, first + first->taken, key, sizeof key->hex))
        return NULL;
    return first + first->taken++;
}

/*
 * A program seldom writes the same bytes twice: a spreadsheet, for one, holds the time. So a call
 * may stand for an earlier one whose files had the same names. `is_mixed_up` is set if that may
 * have taken one file for another, as when threads have put the calls in another order.
 */
static earlier *find_with_files(hw_playback *p, const hw_digest *key, bool *is_mixed_up)
{
    earlier *same = NULL;
    earlier *next = NULL;
    size_t count = 0;
    for (earlier *call = first_with(p, key, HW_KEY_BY_NAMES);
         has_key(p, call, key, HW_KEY_BY_NAMES); call++, count++) {
        bool is_same = has_key(p, call, key, sizeof key->hex);
        *is_mixed_up |= call->had_other_files && (is_same || p->has_seen_threads);
        if (!call->is_met && is_same && !same)
            same = call;
        if (!call->is_met && (!next || call->order < next->order))
            next = call;
    }
    if (same)
        *is_mixed_up = false;
    if (same || !next || *is_mixed_up || (count > 1 && p->has_seen_threads))
        return same;
    next->had_other_files = true;
    return next;
}

static earlier *take(hw_gate *gate, const hw_gate_call *call, bool *is_mixed_up)
{
    hw_playback *p = gate->playback;
    HW_LOCK(&gate->mutex);
    p->has_seen_threads |= !call->is_alone;
    earlier *found =
        call->files.count ? find_with_files(p, &call->key, is_mixed_up) : find_same(p, &call->key);
    if (!found) {
        if (!p->first_new && p->met < p->count)
            p->first_new = describe(call);
        return NULL;
    }
    found->is_met = true;
    p->met++;
    p->needed -= found->is_needed;
    if (found->is_needed && p->needed == 0)
        pthread_cond_broadcast(&gate->turn);
    return found;
}

bool hw_playback_recall(hw_gate *gate, hw_gate_call *call, hw_json **response)
{
    bool is_mixed_up = false;
    const earlier *found = gate->playback ? take(gate, call, &is_mixed_up) : NULL;
    if (is_mixed_up) {
        hw_gate_stop(gate, HW_DIVERGED,
                     "the program diverged when it was continued: it passes files of one name in "
                     "another order; give each file a name of its own",
                     true);
        return true;
    }
    if (found && found->held) {
        call->index = (size_t)found->recorded.index;
        (void)snprintf(call->id, sizeof call->id, "%s",
                       hw_json_get_text(found->saved, "call_id", ""));
        call->held = *found->held;
        *found->held = (hw_holding){ 0 };
        call->key = found->recorded.key;
        hw_files_restore(gate, call, found->saved);
    }
    if (!found || found->held)
        return false;
    size_t size = found->recorded.size;
    hw_error why;
    int rc = hw_share_await(call->shares.result, HW_RESULT_COPIES * size,
                            hw_deadline_never(gate->closed_fd), &why);
    *response = rc < 0 ? NULL : hw_json_adopt_printed(strndup(found->recorded.text, size));
    if (!*response && rc != -ECANCELED)
        hw_gate_stop(gate, "MemoryError", "the host ran out of memory", true);
    return true;
}

/* ---- Divergence ---- */

static bool has_caught_up(const hw_gate *gate)
{
    return !gate->playback || gate->playback->needed == 0;
}

bool hw_playback_is_catching_up(const hw_gate *gate)
{
    return !has_caught_up(gate) && !gate->playback->has_stalled;
}

/* A call that was cut short before it had a request has left no trace, and is not missed. */
static const earlier *first_unmet(const hw_playback *p)
{
    const earlier *first = NULL;
    for (const earlier *call = p->calls; call < p->calls + p->count; call++)
        if (!call->is_met && (call->is_needed || !call->held) &&
            (!first || call->recorded.index < first->recorded.index))
            first = call;
    return first;
}

static hw_json *describe_earlier(const hw_gate *gate, const earlier *call)
{
    static const char *const keys[] = { "call_id", "tool", "arguments" };
    size_t index = (size_t)call->recorded.index;
    HW_AUTO(hw_json) *record = NULL;
    if (!call->saved && index < gate->requests && gate->records[index])
        (void)hw_json_parse_text(gate->records[index], &record, NULL);
    hw_json *description = hw_json_new_object();
    for (size_t i = 0; i < HW_COUNT(keys); i++)
        hw_json_put(description, keys[i],
                    hw_json_copy(hw_json_get(call->saved ?: record, keys[i])));
    return description;
}

void hw_playback_report(const hw_gate *gate, hw_json *result)
{
    const earlier *missed = gate->playback ? first_unmet(gate->playback) : NULL;
    if (!missed)
        return;
    hw_json *divergence = hw_json_put(result, "diverged", hw_json_new_object());
    hw_json_put(divergence, "expected", describe_earlier(gate, missed));
    hw_json_put(divergence, "made", hw_json_copy(gate->playback->first_new));
}

bool hw_playback_check(const hw_gate *gate, hw_error *why)
{
    if (has_caught_up(gate))
        return true;
    const hw_json *made = gate->playback->first_new;
    HW_AUTO(hw_json) *missed = describe_earlier(gate, first_unmet(gate->playback));
    hw_error instead = { "" };
    if (made)
        hw_error_set(&instead, ", but another to %s, on line %s",
                     hw_json_get_text(made, "tool", ""),
                     hw_json_digits(hw_json_get(made, "line")) ?: "?");
    return hw_fail(why, false,
                   "the program diverged when it was continued: it did not make call %s to %s "
                   "again%s",
                   hw_json_get_text(missed, "call_id", "?"),
                   hw_json_get_text(missed, "tool", "a tool"), instead.message);
}

/* With the mutex held. Other threads may simply be slower than they were. */
static void await_other_threads(hw_gate *gate)
{
    const hw_playback *p = gate->playback;
    for (size_t met = SIZE_MAX; met != p->met;) {
        met = p->met;
        hw_deadline stall = hw_deadline_in(STALL_MS, -1);
        while (p->needed > 0 && !gate->closed && !gate->suspension.has_begun &&
               hw_deadline_check(stall) == 0)
            (void)hw_cond_wait_ms(&gate->turn, &gate->mutex, hw_deadline_left_ms(stall));
    }
}

/* A change that is new could be an earlier one in another form, unless all of those have come. */
bool hw_stage_catch_up(hw_gate *gate, hw_gate_call *call)
{
    if (!gate->playback || call->tool->config->effect == HW_EFFECT_READ ||
        hw_holding_has_request(&call->held))
        return true;
    pthread_mutex_lock(&gate->mutex);
    if (!call->is_alone)
        await_other_threads(gate);
    call->has_diverged = !hw_playback_check(gate, &call->reason);
    gate->playback->has_stalled |= call->has_diverged;
    pthread_mutex_unlock(&gate->mutex);
    if (!call->has_diverged || !call->is_alone)
        return true;
    call->outcome = HW_OUTCOME_DENIED;
    hw_gate_stop(gate, HW_DIVERGED, call->reason.message, true);
    return false;
}
