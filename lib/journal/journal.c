#include "journal/journal.h"

#include <stdio.h>
#include <string.h>

#include "base/os/file.h"
#include "journal/replace.h"
#include "journal/writer.h"

/* What an abridged record keeps, so that it fits in the room that was promised to it. */
#define ABRIDGED_MEMBER_BYTES 512
#define ABRIDGED_FIELDS_BYTES 4096

struct hw_journal {
    char *dir;
    int64_t file_bytes;

    pthread_mutex_t keys_mutex; /* of its own, so that a MAC never waits for the disk */
    hw_keys *keys;
    hw_journal_dir folder; /* opened before the keys are read */

    pthread_mutex_t mutex; /* guards the rest, and the journal's runs */
    bool opened;
    hw_journal_dir markers;
    hw_writer writer;
};

struct hw_journal_run {
    hw_journal *journal;
    char *origin;
    hw_marker marker;
    hw_text_place text;
    hw_json *open_calls; /* by call id */
    bool durable;
    hw_journal_dir_wait wait;
};

int hw_journal_new(const char *state_dir, int64_t file_bytes, hw_journal **out, hw_error *err)
{
    if (file_bytes <= 0)
        return hw_fail(err, -EINVAL, "the size of a journal file must be positive");
    HW_AUTO_FREE char *dir = strdup(state_dir);
    hw_journal *journal = dir ? malloc(sizeof *journal) : NULL;
    if (!journal)
        return hw_fail_memory(err);
    *journal = (hw_journal){
        .dir = HW_TAKE(dir),
        .file_bytes = file_bytes,
        .keys_mutex = PTHREAD_MUTEX_INITIALIZER,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .folder = HW_JOURNAL_DIR_INIT,
        .markers = HW_JOURNAL_DIR_INIT,
    };
    *out = journal;
    return 0;
}

void hw_journal_free(hw_journal *journal)
{
    if (!journal)
        return;
    if (journal->opened)
        hw_writer_clear(&journal->writer);
    hw_journal_dir_close(&journal->markers);
    hw_journal_dir_close(&journal->folder);
    hw_keys_free(journal->keys);
    free(journal->dir);
    free(journal);
}

static int need_keys(hw_journal *journal, hw_error *err)
{
    HW_LOCK(&journal->keys_mutex);
    if (journal->keys)
        return 0;
    HW_AUTO(hw_keys) *keys = NULL;
    int rc = journal->folder.fd < 0 ? hw_folder_use(&journal->folder, journal->dir, err) : 0;
    if (rc == 0)
        rc = hw_keys_new(&keys, err);
    if (rc == 0)
        rc = hw_keys_provide(keys, journal->dir, err);
    if (rc == 0)
        journal->keys = HW_TAKE(keys);
    return rc;
}

int hw_journal_mac(hw_journal *journal, const char *purpose, const void *data, size_t size,
                   hw_digest *out, hw_error *err)
{
    int rc = need_keys(journal, err);
    return rc < 0 ? rc : hw_keys_mac_for(journal->keys, purpose, data, size, out, err);
}

static int open_folders(hw_journal *journal, hw_error *err)
{
    HW_AUTO_FREE char *markers = hw_path_join(journal->dir, HW_MARKERS_FOLDER);
    int rc = markers ? need_keys(journal, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = hw_dir_create(markers, err);
    if (rc == 0)
        rc = hw_journal_dir_open(&journal->markers, markers, err);
    if (rc < 0)
        return rc;
    journal->writer = hw_writer_of(&journal->folder, journal->keys, journal->file_bytes);
    journal->opened = true;
    return 0;
}

/*
 * Takes the lock, and leaves the journal ready for a record. `thorough` trusts nothing cached. The
 * mutex is released while it waits, or runs would wait for a stopped process one after another.
 */
static int enter(hw_journal *journal, hw_journal_dir_wait *wait, hw_journal_dir_lock *lock,
                 bool thorough, hw_error *err)
{
    wait->mutex = &journal->mutex;
    int rc = journal->opened ? 0 : open_folders(journal, err);
    if (rc == 0)
        rc = hw_journal_dir_lock_await(lock, &journal->folder, LOCK_EX, *wait, err);
    wait->is_short |= rc == -ETIMEDOUT; /* the run is stopping, and has waited once */
    if (thorough)
        journal->writer.current = false;
    if (rc == 0)
        rc = hw_writer_catch_up(&journal->writer, err);
    if (rc == 0 && (thorough || hw_writer_is_damaged(&journal->writer)))
        rc = hw_recover(&journal->writer, &journal->markers, err);
    return rc;
}

int hw_journal_recover(hw_journal *journal, hw_error *err)
{
    HW_AUTO_FREE char *head = hw_path_join(journal->dir, HW_HEAD_FILE);
    if (!head)
        return hw_fail_memory(err);
    /* No run has ever begun, and looking is no reason to make keys. */
    if (access(head, F_OK) < 0 && errno == ENOENT)
        return 0;
    HW_LOCK(&journal->mutex);
    HW_AUTO_JOURNAL_DIR_LOCK hw_journal_dir_lock lock = { 0 };
    return enter(journal, &(hw_journal_dir_wait){ .cancel_fd = -1 }, &lock, true, err);
}

HW_DEFINE_CLEANUP(hw_journal, hw_journal_free)

int hw_journal_note_line(const char *state_dir, const hw_note *note, hw_buf *line, hw_error *err)
{
    HW_AUTO(hw_journal) *journal = NULL;
    HW_AUTO_FREE char *origin = hw_record_origin(note->run_id, note->caller);
    /* Otherwise the next run moves on to a new file, if its settings say that one is due. */
    int64_t file_bytes = note->starts_file ? 1 : INT64_MAX;
    int rc = origin ? hw_journal_new(state_dir, file_bytes, &journal, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    HW_LOCK(&journal->mutex);
    HW_AUTO_JOURNAL_DIR_LOCK hw_journal_dir_lock lock = { 0 };
    rc = enter(journal, &(hw_journal_dir_wait){ .cancel_fd = -1 }, &lock, true, err);
    hw_append append = { { note->type, origin, note->fields }, true, 0 };
    if (rc == 0)
        rc = hw_writer_append(&journal->writer, &append, err);
    return rc < 0 || !line ? rc : hw_snapshot_read_last(&journal->writer.files, line, err);
}

int hw_journal_note(const char *state_dir, const char *type, const char *run_id, const char *caller,
                    const hw_json *fields, hw_error *err)
{
    return hw_journal_note_line(state_dir, &(hw_note){ type, run_id, caller, fields, false }, NULL,
                                err);
}

/* ---- Runs ---- */

static void run_free(hw_journal_run *run)
{
    hw_marker_close(&run->marker);
    hw_json_free(run->open_calls);
    free(run->origin);
    free(run);
}
HW_DEFINE_CLEANUP(hw_journal_run, run_free)

/* Gives the fields with the text's place and digest, and without the text. */
static int set_text_aside(hw_journal_run *run, const hw_json *fields, hw_json **out, hw_error *err)
{
    const hw_json *member = hw_json_get(fields, hw_text_member(fields));
    const char *text = hw_json_text(member) ?: "";
    HW_AUTO_BUF hw_buf entry = { 0 };
    int rc = *text ? hw_text_compose(run->text.run_id, text, &entry, err) : 0;
    if (rc == 0 && *text)
        rc = hw_text_append(&run->journal->folder, &entry, &run->text, err);
    if (rc < 0)
        return rc;
    *out = hw_json_new_object();
    HW_JSON_EACH (field, fields) {
        if (field == member && *text)
            hw_json_add(*out, "text", hw_text_describe(&run->text, &entry));
        else
            hw_json_add(*out, hw_json_key(field), hw_json_borrow(field));
    }
    return hw_json_is_whole(*out) ? 0 : hw_fail_memory(err);
}

static int begin(hw_journal_run *run, const char *run_id, const hw_json *given, hw_error *err)
{
    hw_journal *journal = run->journal;
    (void)snprintf(run->text.run_id, sizeof run->text.run_id, "%s", run_id);
    HW_LOCK(&journal->mutex);
    HW_AUTO_JOURNAL_DIR_LOCK hw_journal_dir_lock lock = { 0 };
    int rc = enter(journal, &run->wait, &lock, true, err);
    if (rc == 0)
        rc = hw_marker_create(&run->marker, &journal->markers, &journal->writer, run_id, err);
    if (rc < 0)
        return rc;
    HW_AUTO(hw_json) *fields = NULL;
    rc = set_text_aside(run, given, &fields, err);
    hw_append start = { { "run_start", run->origin, fields },
                        false,
                        hw_promise_bytes(run->origin) };
    if (rc == 0)
        rc = hw_writer_append(&journal->writer, &start, err);
    if (rc < 0)
        hw_marker_remove(&run->marker, &journal->markers);
    return rc;
}

int hw_journal_start_run(hw_journal *journal, const char *run_id, const char *caller,
                         const hw_json *fields, int cancel_fd, hw_journal_run **out, hw_error *err)
{
    HW_AUTO(hw_journal_run) *run = malloc(sizeof *run);
    if (!run)
        return hw_fail_memory(err);
    *run = (hw_journal_run){ .journal = journal,
                             .origin = hw_record_origin(run_id, caller),
                             .marker.fd = -1,
                             .wait.cancel_fd = cancel_fd,
                             .open_calls = hw_json_new_object() };
    int rc = run->origin && run->open_calls ? begin(run, run_id, fields, err) : hw_fail_memory(err);
    if (rc == 0)
        *out = HW_TAKE(run);
    return rc;
}

static hw_json *abridge(const hw_json *fields)
{
    hw_json *kept = hw_json_new_object();
    hw_json *left_out = hw_json_new_array();
    size_t total = 0;
    HW_JSON_EACH (member, fields) {
        HW_AUTO_FREE char *text = hw_json_print(member);
        size_t size = text ? strlen(hw_json_key(member)) + strlen(text) : SIZE_MAX;
        if (size > ABRIDGED_MEMBER_BYTES || total + size > ABRIDGED_FIELDS_BYTES) {
            hw_json_append(left_out, hw_json_new_text(hw_json_key(member)));
            continue;
        }
        hw_json_put(kept, hw_json_key(member), hw_json_copy(member));
        total += size;
    }
    hw_json_put(kept, "abridged", left_out);
    return kept;
}

/* Writes a record for which room was set aside: if need be, without its long members. */
static int keep_promise(hw_journal_run *run, hw_append append, hw_error *err)
{
    append.promise_bytes = -hw_promise_bytes(run->origin);
    int rc = hw_writer_append(&run->journal->writer, &append, err);
    if (rc != -ENOSPC && rc != -E2BIG)
        return rc;
    HW_AUTO(hw_json) *fields = abridge(append.entry.fields);
    append.entry.fields = fields;
    return fields ? hw_writer_append(&run->journal->writer, &append, err) : rc;
}

static int append_intent(hw_journal_run *run, const char *call_id, hw_append append, hw_error *err)
{
    if (!hw_json_put(run->open_calls, call_id, hw_json_new_null()))
        return hw_fail_memory(err);
    append.promise_bytes = hw_promise_bytes(run->origin);
    int rc = hw_writer_append(&run->journal->writer, &append, err);
    if (rc < 0)
        hw_json_free(hw_json_take(run->open_calls, call_id));
    return rc;
}

/* Before the first record that survives a power failure, the marker and text must too. */
static int make_durable(hw_journal_run *run, hw_error *err)
{
    int rc = run->durable ? 0 : hw_journal_dir_sync(&run->journal->markers, err);
    if (rc == 0 && !run->durable && run->text.bytes > 0)
        rc = hw_texts_sync(&run->journal->folder, err);
    run->durable = rc == 0;
    return rc;
}

int hw_journal_append(hw_journal_run *run, const char *type, const hw_json *fields, bool durable,
                      hw_error *err)
{
    HW_LOCK(&run->journal->mutex);
    HW_AUTO_JOURNAL_DIR_LOCK hw_journal_dir_lock lock = { 0 };
    int rc = durable ? make_durable(run, err) : 0;
    if (rc == 0)
        rc = enter(run->journal, &run->wait, &lock, false, err);
    if (rc < 0)
        return rc;

    hw_append append = { { type, run->origin, fields }, durable, 0 };
    const char *call_id = hw_json_get_text(fields, "call_id", "");
    if (strcmp(type, "intent") == 0)
        return append_intent(run, call_id, append, err);
    HW_AUTO(hw_json) *intent =
        strcmp(type, "outcome") == 0 ? hw_json_take(run->open_calls, call_id) : NULL;
    return intent ? keep_promise(run, append, err)
                  : hw_writer_append(&run->journal->writer, &append, err);
}

hw_text_place hw_journal_text_of(const hw_journal_run *run)
{
    return run->text;
}

/* Leaves `masked` empty unless there is something to hide. */
static int load_masked(const hw_journal *journal, const hw_text_place *place, hw_hide_fn *hide,
                       void *context, hw_buf *masked, hw_error *err)
{
    HW_AUTO_BUF hw_buf entry = { 0 };
    int rc = hw_text_load(&journal->folder, place, &entry, err);
    char *text = entry.size > 0 ? hw_text_unwrap(&entry) : NULL;
    return text && hide(context, text) ? hw_text_compose(place->run_id, text, masked, err) : rc;
}

/* The record is on disk first, so whichever version a crash leaves has its digest there. */
static int replace_text(hw_journal_run *run, const hw_text_place *place, const hw_buf *masked,
                        hw_error *err)
{
    hw_journal *journal = run->journal;
    HW_AUTO(hw_json) *fields = hw_json_new_object();
    hw_json_put(fields, "text", hw_text_describe(place, masked));
    int rc = hw_json_is_whole(fields) ? make_durable(run, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = hw_writer_append(&journal->writer,
                              &(hw_append){ { "mask", run->origin, fields }, true, 0 }, err);
    if (rc == 0)
        rc = hw_text_overwrite(&journal->folder, place, masked, err);
    return rc < 0 ? rc : hw_texts_sync(&journal->folder, err);
}

int hw_journal_mask_text(hw_journal_run *run, const hw_text_place *place, hw_hide_fn *hide,
                         void *context, hw_error *err)
{
    HW_AUTO_BUF hw_buf masked = { 0 };
    int rc = load_masked(run->journal, place, hide, context, &masked, err);
    if (rc < 0 || masked.size == 0)
        return rc;
    /* Once more under the lock, or a text that has just been erased would come back. */
    hw_buf_clear(&masked);
    HW_LOCK(&run->journal->mutex);
    HW_AUTO_JOURNAL_DIR_LOCK hw_journal_dir_lock lock = { 0 };
    rc = enter(run->journal, &run->wait, &lock, false, err);
    if (rc == 0)
        rc = load_masked(run->journal, place, hide, context, &masked, err);
    return rc < 0 || (int64_t)masked.size != place->bytes ? rc
                                                          : replace_text(run, place, &masked, err);
}

int hw_journal_end_run(hw_journal_run *run, const hw_json *fields, hw_error *err)
{
    HW_AUTO(hw_journal_run) *owned = run;
    hw_journal *journal = owned->journal;
    HW_LOCK(&journal->mutex);
    HW_AUTO_JOURNAL_DIR_LOCK hw_journal_dir_lock lock = { 0 };
    int rc = enter(journal, &run->wait, &lock, false, err);
    if (rc == 0)
        rc = keep_promise(run, (hw_append){ { "run_end", run->origin, fields }, run->durable, 0 },
                          err);
    if (rc == 0)
        hw_marker_remove(&run->marker, &journal->markers);
    return rc;
}
