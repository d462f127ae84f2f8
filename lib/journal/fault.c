#include "journal/fault.h"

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

void hw_fault_set(hw_fault *fault, const char *kind, int64_t seq, const hw_place *place,
                  const char *format, ...)
{
    *fault = (hw_fault){ .kind = kind, .seq = seq, .place = *place };
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault->message, sizeof fault->message, format, arguments);
    va_end(arguments);
}

hw_json *hw_fault_describe(const hw_fault *fault)
{
    if (!fault->kind)
        return hw_json_new_null();
    hw_json *json = hw_json_new_object();
    hw_json_put_int(json, "seq", fault->seq);
    hw_json_put_text(json, "kind", fault->kind);
    hw_json_put_text(json, "file", fault->place.file.text);
    hw_json_put(json, "line",
                fault->place.line ? hw_json_new_int(fault->place.line) : hw_json_new_null());
    hw_json_put_text(json, "message", fault->message);
    return json;
}

/* What the rest of the journal says about a bad line. */
typedef struct evidence {
    bool at_end;
    bool vouched;      /* a later record, or the head, holds its hash: it is as it was written */
    bool due_is_later; /* the record that belongs in its place comes further on */
    bool repeated;     /* so does the line itself */
} evidence;

static bool same_hash(const hw_digest *a, const hw_digest *b)
{
    return strcmp(a->hex, b->hex) == 0;
}

static int gather(const hw_line *good, const hw_line *bad, hw_reader *reader, evidence *out,
                  hw_error *err)
{
    const hw_digest *hash = &bad->record.link.hash;
    *out =
        (evidence){ .at_end = true, .vouched = same_hash(&reader->snapshot->head.last.hash, hash) };
    int rc = 0;
    for (; (rc = hw_reader_next(reader, err)) > 0; out->at_end = false) {
        hw_record later;
        rc = hw_record_parse(reader->line, reader->size, &later, err);
        if (rc == -EBADMSG)
            continue;
        if (rc < 0)
            return rc;
        out->vouched |= same_hash(&later.prev, hash);
        out->due_is_later |= hw_record_follows(&later, &good->record.link);
        out->repeated |= same_hash(&later.link.hash, hash);
    }
    return rc;
}

/* A record in its right place whose `prev` is wrong: either it or the one before has changed. */
static void blame_link(hw_fault *fault, const hw_line *good, const hw_line *bad,
                       const evidence *seen)
{
    int64_t before = good->record.link.seq;
    if (before > 0 && !good->proven && (bad->proven || seen->vouched))
        hw_fault_set(fault, "edit", before, &good->place,
                     "record %" PRId64 " was edited: the next one holds another hash for it",
                     before);
    else
        hw_fault_set(fault, "edit", before + 1, &bad->place,
                     "record %" PRId64 " was edited or replaced: its `prev` is not the hash of the "
                     "line before it",
                     before + 1);
}

/* A sound record that has another number than the one that is due, which never comes. */
static void blame_number(hw_fault *fault, int64_t due, const hw_line *bad)
{
    int64_t seq = bad->record.link.seq;
    if (seq < due)
        hw_fault_set(fault, "insertion", due, &bad->place,
                     "a second record %" PRId64 " was inserted after record %" PRId64, seq,
                     due - 1);
    else if (seq == due + 1)
        hw_fault_set(fault, "deletion", due, &bad->place, "record %" PRId64 " was deleted", due);
    else
        hw_fault_set(fault, "deletion", due, &bad->place,
                     "records %" PRId64 " to %" PRId64 " were deleted", due, seq - 1);
}

static void blame_displacement(hw_fault *fault, int64_t due, const hw_line *bad,
                               const evidence *seen)
{
    int64_t seq = bad->record.link.seq;
    if (!bad->flaw && seq > due && !seen->repeated)
        hw_fault_set(fault, "reordering", due, &bad->place,
                     "records were reordered: record %" PRId64 " comes before record %" PRId64, seq,
                     due);
    else
        hw_fault_set(fault, "insertion", due, &bad->place,
                     "a line was inserted before record %" PRId64, due);
}

static void blame_flaw(hw_fault *fault, int64_t due, const hw_line *bad, const evidence *seen,
                       const hw_head *head)
{
    if (head->present && due > head->last.seq && !seen->vouched)
        hw_fault_set(fault, "insertion", due, &bad->place,
                     "a line was inserted after the last record, %" PRId64 ": %s", due - 1,
                     bad->flaw);
    else
        hw_fault_set(fault, "edit", due, &bad->place, "record %" PRId64 " was edited: %s", due,
                     bad->flaw);
}

int hw_fault_diagnose(hw_fault *fault, const hw_line *good, const hw_line *bad, hw_reader *reader,
                      hw_error *err)
{
    evidence seen;
    int rc = gather(good, bad, reader, &seen, err);
    if (rc < 0)
        return rc;
    const hw_link *last = &good->record.link;
    int64_t due = last->seq + 1;
    bool chained = same_hash(&bad->record.prev, &last->hash);

    if (seen.due_is_later)
        blame_displacement(fault, due, bad, &seen);
    else if (bad->flaw)
        blame_flaw(fault, due, bad, &seen, &reader->snapshot->head);
    else if (bad->record.link.seq != due && !chained)
        blame_number(fault, due, bad);
    else if (!chained)
        blame_link(fault, good, bad, &seen);
    else if (bad->record.link.seq == due && (seen.vouched || seen.at_end))
        hw_fault_set(fault, "key", due, &bad->place,
                     "record %" PRId64 " is sealed by the key %s, which is not among the trusted "
                     "public keys",
                     due, bad->record.key.hex);
    else
        hw_fault_set(fault, "edit", due, &bad->place,
                     "record %" PRId64 " was edited: its number or its key is wrong", due);
    return 0;
}
