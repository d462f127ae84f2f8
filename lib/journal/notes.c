#include "journal/notes.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Of each kind of note. The rest are only counted. */
#define MAX_LISTED 20
#define MAX_OPEN_CALLS 1024

typedef struct name {
    char text[72];
} name;

typedef struct open_call {
    int64_t seq;
    name run_id;
    name call_id;
    name tool;
} open_call;

struct hw_notes {
    hw_json *lines;
    int64_t recoveries;
    int64_t last_sealed;
    hw_key_id key;
    int64_t key_changes;
    int64_t calls_dropped;
    size_t call_count;
    open_call calls[MAX_OPEN_CALLS]; /* oldest first */
};

int hw_notes_new(hw_notes **out, hw_error *err)
{
    HW_AUTO(hw_notes) *notes = calloc(1, sizeof *notes);
    if (!notes || !(notes->lines = hw_json_new_array()))
        return hw_fail_memory(err);
    *out = HW_TAKE(notes);
    return 0;
}

void hw_notes_free(hw_notes *notes)
{
    if (notes)
        hw_json_free(notes->lines);
    free(notes);
}

hw_json *hw_notes_take(hw_notes *notes)
{
    return HW_TAKE(notes->lines);
}

void hw_notes_add(hw_notes *notes, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    hw_json_append(notes->lines, hw_json_new_text(text));
}

static name name_of(const hw_json *json, const char *key)
{
    name out;
    snprintf(out.text, sizeof out.text, "%s", hw_json_get_text(json, key, ""));
    return out;
}

static void open_intent(hw_notes *notes, int64_t seq, const hw_json *json)
{
    if (notes->call_count == MAX_OPEN_CALLS) {
        memmove(notes->calls, notes->calls + 1, --notes->call_count * sizeof *notes->calls);
        notes->calls_dropped++;
    }
    notes->calls[notes->call_count++] =
        (open_call){ seq, name_of(json, "run_id"), name_of(json, "call_id"),
                     name_of(json, "tool") };
}

static void close_intent(hw_notes *notes, const name *run_id, const hw_json *call)
{
    name call_id = name_of(call, "call_id");
    for (size_t i = notes->call_count; i-- > 0;) {
        open_call *found = &notes->calls[i];
        if (strcmp(found->call_id.text, call_id.text) == 0 &&
            strcmp(found->run_id.text, run_id->text) == 0) {
            memmove(found, found + 1, (--notes->call_count - i) * sizeof *found);
            return;
        }
    }
}

static void observe_recovery(hw_notes *notes, int64_t seq, const hw_json *json)
{
    name run_id = name_of(json, "run_id");
    const hw_json *unknown = hw_json_get(json, "unknown");
    HW_JSON_EACH (call, unknown)
        close_intent(notes, &run_id, call);
    if (++notes->recoveries > MAX_LISTED)
        return;

    const hw_json *torn = hw_json_get(json, "torn");
    const hw_json *lost = hw_json_get(json, "lost");
    if (*run_id.text)
        hw_notes_add(notes,
                     "record %" PRId64 " is the recovery of run %s, which crashed; calls whose "
                     "outcome is unknown: %zu",
                     seq, run_id.text, hw_json_count(unknown));
    if (torn)
        hw_notes_add(notes, "record %" PRId64 ", a recovery, replaced a torn line with SHA-256 %s",
                     seq, name_of(torn, "sha256").text);
    if (lost)
        hw_notes_add(notes,
                     "record %" PRId64 ", a recovery, found the records up to %" PRId64
                     " lost after a restart of the machine; they had not been synced",
                     seq, hw_json_int(hw_json_get(lost, "seq"), 0));
}

static void observe_seal(hw_notes *notes, const hw_record *record)
{
    if (notes->last_sealed > 0 && strcmp(notes->key.hex, record->key.hex) != 0 &&
        ++notes->key_changes <= MAX_LISTED)
        hw_notes_add(notes, "at record %" PRId64 " the signing key changes from %s to %s",
                     record->link.seq, notes->key.hex, record->key.hex);
    notes->key = record->key;
    notes->last_sealed = record->link.seq;
}

void hw_notes_observe(hw_notes *notes, const hw_record *record, const hw_json *json)
{
    if (record->sig_at)
        observe_seal(notes, record);
    if (hw_record_is(record, "intent")) {
        open_intent(notes, record->link.seq, json);
    } else if (hw_record_is(record, "outcome")) {
        name run_id = name_of(json, "run_id");
        close_intent(notes, &run_id, json);
    } else if (hw_record_is(record, "recovery")) {
        observe_recovery(notes, record->link.seq, json);
    }
}

static void add_rest(hw_notes *notes, int64_t count, const char *what)
{
    if (count > MAX_LISTED)
        hw_notes_add(notes, "%" PRId64 " more %s are not listed", count - MAX_LISTED, what);
}

void hw_notes_conclude(hw_notes *notes, int64_t last_seq)
{
    add_rest(notes, notes->recoveries, "recovery records");
    add_rest(notes, notes->key_changes, "changes of key");
    for (size_t i = 0; i < notes->call_count && i < MAX_LISTED; i++) {
        const open_call *call = &notes->calls[i];
        hw_notes_add(notes,
                     "record %" PRId64 " is an open intent: the outcome of call %s to %s, in run "
                     "%s, is unknown so far",
                     call->seq, call->call_id.text, call->tool.text, call->run_id.text);
    }
    add_rest(notes, (int64_t)notes->call_count, "open intents");
    if (notes->calls_dropped > 0)
        hw_notes_add(notes, "%" PRId64 " earlier intents may be open too: only %d are followed",
                     notes->calls_dropped, MAX_OPEN_CALLS);
    if (last_seq > notes->last_sealed)
        hw_notes_add(notes,
                     "the tail from record %" PRId64 " to %" PRId64 " is unsealed: a run is under "
                     "way, or has crashed and the next one will recover it",
                     notes->last_sealed + 1, last_seq);
}
