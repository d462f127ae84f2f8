#include "journal/fault.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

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
