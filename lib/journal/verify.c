#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "journal/audit.h"
#include "journal/fault.h"

/* ---- Each text beside the chain must be one that a record has the digest of, or erased ---- */

/* Set the first three members; zero the rest. */
typedef struct hw_text_check {
    const hw_journal_dir *folder;
    hw_text_fn *on_text; /* optional */
    void *context;

    int64_t erased;
    hw_json *unproved; /* by run: the `seq` of its start */
} hw_text_check;

static void text_check_clear(hw_text_check *check)
{
    hw_json_free(HW_TAKE(check->unproved));
}

static bool is_of_type(const hw_json *record, const char *type)
{
    return strcmp(hw_json_get_text(record, "type", ""), type) == 0;
}

/* 1 if the entry is erased or is the one that the record describes, else 0; or a negative errno. */
static int prove(hw_text_check *check, const hw_json *record, const hw_text_place *place,
                 bool passes_on, hw_error *err)
{
    HW_AUTO_BUF hw_buf entry = { 0 };
    hw_digest digest;
    int rc = hw_text_load(check->folder, place, &entry, err);
    if (rc == 0 && entry.size == 0) {
        check->erased++;
        return 1;
    }
    if (rc == 0)
        rc = hw_sha256(entry.data, entry.size, &digest, err);
    if (rc < 0 ||
        strcmp(digest.hex, hw_json_get_text(hw_json_get(record, "text"), "sha256", "")) != 0)
        return rc;
    rc = passes_on && check->on_text ? check->on_text(check->context, place, &entry, err) : 0;
    return rc < 0 ? rc : 1;
}

/* A text that was masked since its run's start has its digest in a later record. */
static int see_masking(hw_text_check *check, const hw_json *record, bool passes_on, hw_error *err)
{
    hw_text_place place;
    if (!hw_text_place_read(record, &place) || !hw_json_get(check->unproved, place.run_id))
        return 0;
    int rc = prove(check, record, &place, passes_on, err);
    if (rc > 0)
        hw_json_free(hw_json_take(check->unproved, place.run_id));
    return rc < 0 ? rc : 0;
}

/* For each record, in order. */
static int text_check_see(hw_text_check *check, const hw_json *record, hw_error *err)
{
    hw_text_place place;
    if (!is_of_type(record, "run_start") || !hw_text_place_read(record, &place))
        return see_masking(check, record, true, err);
    int rc = prove(check, record, &place, true, err);
    if (rc != 0)
        return rc < 0 ? rc : 0;
    check->unproved = check->unproved ?: hw_json_new_object();
    hw_json *seq = hw_json_copy(hw_json_get(record, "seq"));
    return hw_json_put(check->unproved, place.run_id, seq) ? 0 : hw_fail_memory(err);
}

static int see_newer(void *check, hw_json *record, const char *line, hw_error *err)
{
    (void)line;
    return see_masking(check, record, false, err);
}

/* After the last one. Sets `fault` if a text was changed. */
static int text_check_conclude(hw_text_check *check, hw_fault *fault, hw_error *err)
{
    if (!hw_json_first(check->unproved))
        return 0;
    /* A run that is under way may have masked it after the journal's end was noted. */
    HW_AUTO_VIEW hw_view now = HW_VIEW_INIT;
    int rc = hw_view_open(&now, check->folder->path, NULL, err);
    if (rc == 0 && !now.files.head.is_signed)
        rc = hw_view_each(&now, NULL, see_newer, check, err);
    const hw_json *first = hw_json_first(check->unproved);
    if (rc < 0 || !first)
        return rc;
    int64_t seq = hw_json_int(first, 0);
    hw_fault_set(fault, "edit", seq, &(hw_place){ { HW_TEXTS_FILE }, 0 },
                 "the text of run %s, which record %" PRId64 " starts, was edited",
                 hw_json_key(first), seq);
    return 0;
}

typedef struct walk {
    const hw_view *view;
    const hw_head *head;
    hw_verification *asked;
    hw_notes *notes;
    hw_text_check *texts;
    hw_fault fault;

    hw_line good;         /* the last line that passed; its text is gone */
    hw_place first_loose; /* the first line after the last one that was proven */
    int64_t proven_seq;
    bool any_seal;
    hw_key_id head_mac_key; /* of the record that the head names */

    bool has_begun;
    hw_link checkpoint; /* that record's own place; seq 0 without one */
    hw_link pruned;     /* what it stands for */
} walk;

static const hw_place checkpoint_place = { { HW_CHECKPOINT_FILE }, 0 };

static const hw_place head_place = { { HW_HEAD_FILE }, 0 };

static int inspect(const hw_reader *reader, const hw_keys *keys, hw_line *line, hw_json **json,
                   hw_error *err)
{
    *line = (hw_line){ .place = { reader->file, reader->line_number } };
    int rc = hw_record_parse(reader->line, reader->size, &line->record, err);
    if (rc < 0 && rc != -EBADMSG)
        return rc;
    if (rc == 0 && !reader->broken &&
        hw_json_parse(reader->line, reader->size, HW_JSON_FOREIGN, json, NULL) == -ENOMEM)
        return hw_fail_memory(err);
    if (!*json) {
        line->flaw = "the line is not a whole record of format version 1";
        return 0;
    }
    hw_proof mac = hw_record_check_mac(&line->record, keys);
    hw_proof seal = hw_record_check_seal(&line->record, keys);
    if (mac == HW_PROOF_BAD)
        line->flaw = "its MAC is wrong";
    else if (seal == HW_PROOF_BAD)
        line->flaw = "its seal is wrong, for it or for a record since the seal before";
    line->proven = mac == HW_PROOF_GOOD || seal == HW_PROOF_GOOD;
    line->seal_unknown = line->record.sig_at && seal == HW_PROOF_NO_KEY;
    return 0;
}

static void compare_with(walk *state, const hw_link *known, const char *source)
{
    const hw_link *link = &state->good.record.link;
    if (!state->fault.kind && known && known->seq == link->seq && !hw_link_equal(known, link))
        hw_fault_set(&state->fault, "edit", link->seq, &state->good.place,
                     "record %" PRId64 " is not the one that %s names: it, or the journal up to "
                     "it, was edited",
                     link->seq, source);
}

static void advance(walk *state, const hw_line *line)
{
    if (state->proven_seq == state->good.record.link.seq)
        state->first_loose = line->place;
    state->good = *line;
    if (line->proven)
        state->proven_seq = line->record.link.seq;
    state->any_seal |= line->record.sig_at > 0;
    if (line->record.link.seq == state->head->last.seq)
        state->head_mac_key = line->record.mac_key;
    if (state->head->proof != HW_PROOF_BAD)
        compare_with(state, &state->head->last, "the stored head");
    compare_with(state, state->asked->anchor, "the anchor");
    compare_with(state, &state->pruned, "the checkpoint");
    compare_with(state, &state->checkpoint, HW_CHECKPOINT_FILE);
}

/* ---- The start: the origin, or a checkpoint ---- */

/* It needs a seal, so that the public key alone is enough, and must turn up in the chain. */
static int read_checkpoint(walk *state, hw_error *err)
{
    const hw_buf *file = &state->view->checkpoint;
    size_t size = strcspn(hw_buf_text(file), "\n");
    hw_reader reader = { .line = hw_buf_text(file),
                         .size = size,
                         .broken = size + 1 != file->size };
    hw_line line;
    HW_AUTO(hw_json) *json = NULL;
    int rc = inspect(&reader, state->view->keys, &line, &json, err);
    if (rc < 0)
        return rc;
    const char *pruned = hw_json_text(hw_json_get_path(json, "pruned.anchor"));
    if (line.flaw || reader.line[size] != '\n' || !hw_record_is(&line.record, "checkpoint") ||
        !pruned || !hw_link_parse(pruned, &state->pruned) ||
        line.record.link.seq <= state->pruned.seq)
        hw_fault_set(&state->fault, "checkpoint", 1, &checkpoint_place,
                     "the checkpoint was forged or edited, so records may have been deleted");
    else if (line.seal_unknown)
        hw_fault_set(
            &state->fault, "key", 1, &checkpoint_place,
            "the checkpoint is sealed by the key %s, which is not among the trusted public "
            "keys",
            line.record.key.hex);
    if (state->fault.kind) {
        state->pruned = hw_link_origin();
        return 0;
    }
    state->checkpoint = line.record.link;
    state->good.record.link = state->pruned;
    state->good.proven = true;
    state->proven_seq = state->pruned.seq;
    return 0;
}

/* A prune that was killed leaves records from before its checkpoint. They must lead up to it. */
static void begin_at(walk *state, const hw_line *first)
{
    int64_t seq = first->record.link.seq;
    state->has_begun = true;
    if (first->flaw || seq < 1 || seq > state->pruned.seq)
        return;
    state->good.record.link = (hw_link){ seq - 1, first->record.prev };
    state->proven_seq = seq - 1;
}

static int step(walk *state, hw_reader *reader, hw_error *err)
{
    hw_line line;
    HW_AUTO(hw_json) *json = NULL;
    int rc = inspect(reader, state->view->keys, &line, &json, err);
    if (rc < 0)
        return rc;
    if (!state->has_begun)
        begin_at(state, &line);
    if (line.flaw || line.seal_unknown ||
        !hw_record_follows(&line.record, &state->good.record.link))
        return hw_fault_diagnose(&state->fault, &state->good, &line, reader, err);
    advance(state, &line);
    if (line.record.link.seq <= state->pruned.seq)
        return 0;
    hw_notes_observe(state->notes, &line.record, json);
    const hw_verification *asked = state->asked;
    rc = asked->on_line ? asked->on_line(asked->context, reader->line, reader->size, err) : 0;
    return rc < 0 ? rc : text_check_see(state->texts, json, err);
}

/* ---- The end: each check sets a fault, adds a note, or does nothing ---- */

static bool is_export(const hw_view *view)
{
    return view->folder.fd >= 0 && faccessat(view->folder.fd, HW_PUBLIC_KEYS_FILE, F_OK, 0) == 0;
}

static void report_cut(walk *state, int64_t known_seq, const char *source)
{
    int64_t seq = state->good.record.link.seq;
    hw_place place = { state->good.place.file, state->good.place.line + 1 };
    hw_fault_set(&state->fault, "cut_tail", seq + 1, &place,
                 "the tail was cut: the journal has %" PRId64 " records, and %s names record "
                 "%" PRId64,
                 seq, source, known_seq);
}

static void check_anchor(walk *state)
{
    const hw_link *anchor = state->asked->anchor;
    if (anchor && anchor->seq > state->good.record.link.seq)
        report_cut(state, anchor->seq, "the anchor");
}

static void check_checkpoint(walk *state)
{
    if (state->checkpoint.seq > state->good.record.link.seq)
        report_cut(state, state->checkpoint.seq, "the checkpoint");
}

/* No pass: whoever holds the keys could otherwise prune their way past any anchor. */
static void check_anchor_age(walk *state)
{
    const hw_link *anchor = state->asked->anchor;
    if (anchor && anchor->seq > 0 && anchor->seq < state->pruned.seq)
        hw_fault_set(&state->fault, "pruned", anchor->seq, &checkpoint_place,
                     "the anchor is older than the checkpoint, and cannot be checked: the records "
                     "up to %" PRId64 " were pruned. The rest has no fault; give a later anchor, "
                     "or verify an export from before",
                     state->pruned.seq);
}

/* What is wrong with the head itself, or NULL. */
static const char *judge_head(const walk *state)
{
    const hw_head *head = state->head;
    if (!head->present)
        return state->good.record.link.seq > 0 || is_export(state->view) ? "is missing" : NULL;
    if (head->proof == HW_PROOF_BAD)
        return "was forged or edited";
    if (head->is_signed)
        return head->proof == HW_PROOF_GOOD ? NULL : "is signed by a key that is not trusted";
    if (is_export(state->view))
        return "is not signed, as that of an export is";
    if (head->proof == HW_PROOF_GOOD)
        return NULL;
    if (state->view->pinned)
        return "cannot be checked without its MAC key (set HATCHWAY_MAC_KEY, or verify an export)";
    bool comparable = *state->head_mac_key.hex != '\0';
    return comparable && strcmp(state->head_mac_key.hex, head->key.hex) != 0
               ? "names another MAC key than its record does"
               : NULL;
}

static void check_head(walk *state)
{
    const char *wrong = judge_head(state);
    int64_t seq = state->good.record.link.seq;
    if (wrong)
        hw_fault_set(&state->fault, "head", seq + 1, &head_place,
                     "the stored head %s, so the tail may have been cut after record %" PRId64,
                     wrong, seq);
    else if (seq < state->head->last.seq && !hw_head_excuses(state->head, seq))
        report_cut(state, state->head->last.seq, "the stored head");
    else if (seq < state->head->last.seq)
        hw_notes_add(state->notes,
                     "the records after %" PRId64 ", up to %" PRId64 ", were lost in a restart of "
                     "the machine; they had not been synced",
                     seq, state->head->last.seq);
}

static void check_export_end(walk *state)
{
    int64_t end = state->head->last.seq;
    if (state->head->is_signed &&
        (state->good.record.link.seq > end || state->view->files.torn_bytes > 0))
        hw_fault_set(&state->fault, "insertion", end + 1, &(hw_place){ { HW_LIVE_FILE }, end + 1 },
                     "something was inserted after the end of the export, record %" PRId64, end);
}

static void check_loose_tail(walk *state)
{
    if (state->head->is_signed || state->proven_seq == state->good.record.link.seq)
        state->asked->end_is_proven = true;
    else if (hw_keys_mac_id(state->view->keys))
        hw_fault_set(&state->fault, "insertion", state->proven_seq + 1, &state->first_loose,
                     "the records from %" PRId64 " have no seal and name an unknown MAC key: they "
                     "were inserted, unless the key was changed (give the old one's path in "
                     "HATCHWAY_PREVIOUS_MAC_KEY)",
                     state->proven_seq + 1);
}

static void check_pin(walk *state)
{
    if (!state->view->pinned || state->head->is_signed)
        return;
    if (!state->any_seal)
        hw_fault_set(&state->fault, "key", 1, &head_place,
                     "nothing in this folder is signed by the given public key");
    else
        hw_notes_add(state->notes, "this is not an export: the given public key vouches for the "
                                   "sealed records, but not for where the journal ends");
}

static void conclude(walk *state)
{
    static void (*const checks[])(walk *) = { check_anchor,     check_head,       check_export_end,
                                              check_checkpoint, check_loose_tail, check_pin,
                                              check_anchor_age };
    for (size_t i = 0; i < HW_COUNT(checks) && !state->fault.kind; i++)
        checks[i](state);
    if (state->fault.kind)
        return;

    const hw_head *head = state->head;
    if (state->pruned.seq > 0)
        hw_notes_add(state->notes,
                     "the records up to %" PRId64 " were pruned; record %" PRId64
                     " is their checkpoint",
                     state->pruned.seq, state->checkpoint.seq);
    hw_notes_conclude(state->notes, state->good.record.link.seq);
    if (state->view->files.torn_bytes > 0)
        hw_notes_add(state->notes,
                     "the journal ends in a torn line of %" PRId64 " bytes, as a crash leaves; the "
                     "next run records its hash",
                     state->view->files.torn_bytes);
    if (state->texts->erased > 0)
        hw_notes_add(state->notes, "programs or tasks whose text is erased: %" PRId64,
                     state->texts->erased);
    if (!head->present)
        hw_notes_add(state->notes, "there is no journal in this folder");
    else if (head->proof == HW_PROOF_NO_KEY)
        hw_notes_add(state->notes,
                     "the MAC key %s is not at hand, so only seals and hashes were checked; "
                     "HATCHWAY_MAC_KEY or HATCHWAY_PREVIOUS_MAC_KEY can name it",
                     head->key.hex);
    else if (head->is_signed && !state->view->pinned)
        hw_notes_add(state->notes,
                     "the export is signed by the key %s, which came with it; pin a copy that you "
                     "trust with --public-key",
                     head->key.hex);
}

static hw_json *describe(walk *state)
{
    hw_json *report = hw_json_new_object();
    hw_json_put_bool(report, "ok", !state->fault.kind);
    int64_t sound_seq = state->fault.kind && state->fault.seq > 0 ? state->fault.seq - 1
                                                                  : state->good.record.link.seq;
    hw_json_put_int(report, "records", MAX(sound_seq - state->pruned.seq, 0));
    if (state->pruned.seq > 0)
        hw_link_describe(&state->pruned, hw_json_put(report, "checkpoint", hw_json_new_object()));
    hw_json_put(report, "fault", hw_fault_describe(&state->fault));
    hw_json_put(report, "notes", hw_notes_take(state->notes));
    return report;
}

int hw_view_verify(const hw_view *view, hw_verification *verification, hw_error *err)
{
    HW_AUTO(hw_notes) *notes = NULL;
    HW_AUTO_READER hw_reader reader = hw_reader_of(&view->files);
    int rc = hw_notes_new(&notes, err);
    __attribute__((cleanup(text_check_clear)))
    hw_text_check texts = { &view->folder, verification->on_text,
                            .context = verification->context };
    walk state = {
        .view = view,
        .head = &view->files.head,
        .asked = verification,
        .notes = notes,
        .texts = &texts,
        .good = { .place.file = reader.file, .record.link = hw_link_origin() },
        .pruned = hw_link_origin(),
    };
    if (rc == 0 && view->has_checkpoint)
        rc = read_checkpoint(&state, err);
    compare_with(&state, verification->anchor, "the anchor");
    while (rc == 0 && !state.fault.kind && (rc = hw_reader_next(&reader, err)) > 0)
        rc = step(&state, &reader, err);
    if (rc < 0)
        return rc;
    conclude(&state);
    rc = state.fault.kind ? 0 : text_check_conclude(&texts, &state.fault, err);
    if (rc < 0)
        return rc;
    verification->pruned = state.pruned;
    verification->last = state.good.record.link;
    verification->report = describe(&state);
    return verification->report ? 0 : hw_fail_memory(err);
}

int hw_view_require_sound(const hw_view *view, hw_verification *verification, hw_error *err)
{
    int rc = hw_view_verify(view, verification, err);
    HW_AUTO(hw_json) *report = HW_TAKE(verification->report);
    if (rc < 0 || hw_json_is_true(hw_json_get(report, "ok")))
        return rc;
    return hw_fail(err, -EBADMSG, "the journal does not verify: %s",
                   hw_json_get_text(hw_json_get(report, "fault"), "message", "no memory"));
}

int hw_journal_verify(const char *dir, const hw_audit_options *options, hw_json **report,
                      hw_error *err)
{
    HW_AUTO_VIEW hw_view view = HW_VIEW_INIT;
    hw_verification verification = { .anchor = options->anchor };
    int rc = hw_view_open(&view, dir, options->public_key, err);
    if (rc == 0)
        rc = hw_view_verify(&view, &verification, err);
    if (rc == 0)
        *report = verification.report;
    return rc;
}
