#include "journal/aftermath.h"

#include <stdio.h>
#include <string.h>

#include "journal/audit.h"

typedef struct reading {
    const hw_link *since;
    const char *since_time;
    bool has_met; /* that record, or the one that follows it */
    bool has_gap; /* an earlier restore has taken records out of this chain */
    char until[sizeof(hw_aftermath){ 0 }.until];
    hw_json *calls;  /* by call id */
    hw_json *erased; /* as keys */
} reading;

void hw_aftermath_clear(hw_aftermath *aftermath)
{
    hw_json_free(HW_TAKE(aftermath->calls));
    hw_json_free(HW_TAKE(aftermath->erased));
}

static const char *call_id_of(const hw_json *record)
{
    return hw_json_get_text(record, "call_id", "");
}

static void see_intent(reading *r, hw_json *record)
{
    static const char *const kept[] = { "time", "run_id", "caller",   "call_id",
                                        "tool", "effect", "arguments" };
    if (strcmp(hw_json_get_text(record, "effect", ""), "read") == 0)
        return;
    hw_json *call = hw_json_put(r->calls, call_id_of(record), hw_json_new_object());
    for (size_t i = 0; i < HW_COUNT(kept); i++)
        hw_json_put(call, kept[i], hw_json_take(record, kept[i]) ?: hw_json_new_null());
    hw_json_put_text(call, "outcome", "unknown");
}

static void see_outcome(reading *r, const hw_json *record, bool is_since)
{
    const char *outcome = hw_json_get_text(record, "outcome", "unknown");
    hw_json *call = hw_json_get(r->calls, call_id_of(record));
    /* One that has its own decision had no intent. */
    if (!call || hw_json_get(record, "decision"))
        return;
    if (is_since && strcmp(outcome, "denied") != 0)
        hw_json_put_text(call, "outcome", outcome);
    else
        hw_json_free(hw_json_take(r->calls, call_id_of(record)));
}

/* What that restore forgot is in no other record of this chain. */
static void see_restore(reading *r, const hw_json *record)
{
    HW_JSON_EACH (call, hw_json_get(record, "forgotten"))
        hw_json_put(r->calls, call_id_of(call), hw_json_copy(call));
    HW_JSON_EACH (caller, hw_json_get(record, "erased_callers"))
        hw_json_put(r->erased, hw_json_text(caller) ?: "", hw_json_new_null());
    const hw_json *forgotten = hw_json_get(record, "forgotten");
    r->has_gap |=
        !hw_json_is_true(hw_json_get(record, "exact")) ||
        hw_json_int(hw_json_get(record, "forgotten_count"), 0) != (int64_t)hw_json_count(forgotten);
}

static int see_line(void *context, const char *line, size_t size, hw_error *err)
{
    reading *r = context;
    hw_record envelope;
    HW_AUTO(hw_json) *record = NULL;
    int rc = hw_record_parse(line, size, &envelope, err);
    if (rc == 0)
        rc = hw_json_parse(line, size, HW_JSON_FOREIGN, &record, err);
    if (rc < 0)
        return rc;
    r->has_met |= hw_link_equal(&envelope.link, r->since) || hw_record_follows(&envelope, r->since);
    const char *time = hw_json_get_text(record, "time", "");
    /* A journal that was pruned or begun since then still shows some of what was done. */
    bool is_since = r->has_met || strcmp(time, r->since_time) >= 0;
    if (is_since && hw_record_is(&envelope, "restore"))
        see_restore(r, record);
    if (r->has_met && !r->has_gap)
        (void)snprintf(r->until, sizeof r->until, "%s", time);

    if (hw_record_is(&envelope, "intent"))
        see_intent(r, record);
    else if (hw_record_is(&envelope, "outcome"))
        see_outcome(r, record, is_since);
    else if (hw_record_is(&envelope, "erase") && is_since)
        hw_json_put(r->erased, hw_json_get_text(record, "caller", ""), hw_json_new_null());
    else if (hw_record_is(&envelope, "recovery") && !is_since)
        HW_JSON_EACH (call, hw_json_get(record, "unknown"))
            see_outcome(r, call, false);
    return 0;
}

int hw_aftermath_read(const char *dir, const hw_link *since, const char *since_time,
                      hw_aftermath *out, hw_error *err)
{
    HW_AUTO(hw_json) *calls = hw_json_new_object();
    HW_AUTO(hw_json) *erased = hw_json_new_object();
    reading r = { .since = since, .since_time = since_time, .calls = calls, .erased = erased };
    HW_AUTO_VIEW hw_view view = HW_VIEW_INIT;
    hw_verification verification = { .on_line = see_line, .context = &r };
    int rc = hw_view_open(&view, dir, NULL, err);
    if (rc == 0)
        rc = hw_view_require_sound(&view, &verification, err);
    if (rc == -ENOMEM || !hw_json_is_whole(calls) || !hw_json_is_whole(erased))
        return hw_fail_memory(err);

    *out = (hw_aftermath){
        .is_whole = rc == 0 && r.has_met && !r.has_gap,
        .last = verification.last,
        .calls = hw_json_new_array(),
        .erased = hw_json_new_array(),
    };
    memcpy(out->until, r.until, sizeof out->until);
    HW_JSON_EACH (call, calls)
        hw_json_append(out->calls, hw_json_copy(call));
    HW_JSON_EACH (caller, erased)
        hw_json_append(out->erased, hw_json_new_text(hw_json_key(caller)));
    return hw_json_is_whole(out->calls) && hw_json_is_whole(out->erased) ? 0 : hw_fail_memory(err);
}
