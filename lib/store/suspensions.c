#include "store/suspensions.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/os/file.h"
#include "journal/journal.h"
#include "store/changes.h"
#include "store/pauses.h"
#include "store/query.h"
#include "store/transfers.h"

/* A run whose continuing kills the process must not do so for ever. */
#define MOST_FAILURES 3
#define FORGOTTEN_AT_ONCE 100

#define OF_SUSPENDED_RUN                                                                           \
    " FROM suspensions JOIN runs ON id = run_id WHERE run_id = ? AND status = 'suspended'"
#define CLOSE_REQUESTS                                                                             \
    "UPDATE approval_requests SET held = 0, decision = NULL, request = '', edit_form = '', "       \
    "state = iif(state = 'waiting', 'closed', state) WHERE run_id = ?1 AND request != ''"

static int not_suspended(const char *id, hw_error *err)
{
    return hw_fail(err, -ENOENT, "run %.64s is not suspended", id);
}

static int run_statements(hw_txn *txn, const char *const *statements, size_t count,
                          const hw_sql_value *values, hw_error *err)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = hw_txn_query(txn, statements[i], values, NULL, err);
    return rc;
}

/* ---- Its files ---- */

static char *path_of(const char *dir, const char *id, const char *name)
{
    return hw_format("%s/runs/%s/suspended/%s", dir, id, name);
}

char *hw_suspensions_inputs_path(const char *dir, const char *id)
{
    return path_of(dir, id, "inputs");
}

static void remove_file(const char *dir, const char *id, const char *name)
{
    HW_AUTO_FREE char *path = path_of(dir, id, name);
    if (path)
        (void)hw_tree_remove(AT_FDCWD, path);
}

void hw_suspensions_remove_files(const char *dir, const char *id)
{
    HW_AUTO_FREE char *path = hw_format("%s/runs/%s/suspended", dir, id);
    if (path)
        (void)hw_tree_remove(AT_FDCWD, path);
}

/* Under a new name, so that the last one holds until the commit. */
static int write_recording(const char *dir, const hw_suspension *s, hw_id *name, hw_error *err)
{
    int rc = hw_id_new(name, err);
    HW_AUTO_FREE char *folder = path_of(dir, s->run->id.text, "");
    HW_AUTO_FREE char *path = path_of(dir, s->run->id.text, name->text);
    if (rc == 0)
        rc = folder && path ? hw_dir_create(folder, err) : hw_fail_memory(err);
    if (rc < 0 || !path)
        return rc;
    HW_AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? hw_fail_errno(err, "cannot create %s", path)
                  : hw_recording_write(s->recording, fd, err);
}

/* Most runs have no folder. One that has may hold thousands of inputs, each too dear to sync. */
static int sync_folder(const char *dir, const char *id, hw_error *err)
{
    HW_AUTO_FREE char *path = hw_format("%s/runs/%s", dir, id);
    if (!path)
        return hw_fail_memory(err);
    HW_AUTO_FD int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool is_synced = fd < 0 ? errno == ENOENT : syncfs(fd) == 0;
    return is_synced ? 0 : hw_fail_errno(err, "cannot sync %s", path);
}

static int map_recording(const char *dir, const char *id, const hw_json *row, hw_suspended_run *run,
                         hw_error *err)
{
    HW_AUTO_FREE char *path = path_of(dir, id, hw_row_text(row, "recording_name"));
    if (!path)
        return hw_fail_memory(err);
    HW_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_size != hw_row_int(row, "recording_bytes"))
        return hw_fail(err, -EIO, "%s, which has the run's calls, is missing or damaged", path);
    void *text = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (text == MAP_FAILED)
        return hw_fail_errno(err, "cannot read %s", path);
    run->recording = (hw_recorded_span){ text, (size_t)status.st_size };
    run->is_mapped = true;
    return 0;
}

/* ---- Suspending ---- */

int hw_suspensions_have_room(hw_store *store, const hw_stored_run *run, int64_t bytes,
                             int64_t limit, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_store_query(store, HW_TXN_READ,
                            "SELECT sum(bytes) AS held, sum(bytes * (submitter = ?)) AS theirs "
                            "FROM runs WHERE served = ? AND expiry_ms IS NULL",
                            HW_BIND(HW_TEXT(run->submitter), HW_INT(run->served)), &rows, err);
    const hw_json *row = hw_json_first(rows);
    return rc < 0 ? rc
                  : hw_row_int(row, "held") + bytes <= limit &&
                        (!run->served || hw_row_int(row, "theirs") + bytes <= limit / 2);
}

static int hold_each(hw_txn *txn, const hw_json *ids, bool are_awaited, hw_error *err)
{
    int rc = 0;
    for (const hw_json *id = hw_json_first(ids); id && rc == 0; id = hw_json_next(id))
        rc = hw_txn_query(
            txn,
            "UPDATE approval_requests SET held = iif(? OR state = 'waiting' "
            "AND expires_ms > ?, 1, 2) WHERE id = ?",
            HW_BIND(HW_INT(are_awaited), HW_INT(hw_wall_ms()), HW_TEXT(hw_json_text(id))), NULL,
            err);
    return rc;
}

static int hold_requests(hw_txn *txn, const hw_suspension *s, hw_error *err)
{
    const hw_sql_value *run = HW_BIND(HW_TEXT(s->run->id.text));
    int rc = hw_txn_query(txn, "UPDATE approval_requests SET held = 0 WHERE run_id = ? AND held",
                          run, NULL, err);
    if (rc == 0)
        rc = hold_each(txn, s->kept, false, err);
    if (rc == 0)
        rc = hold_each(txn, s->awaited, true, err);
    return rc < 0 ? rc : hw_txn_query(txn, CLOSE_REQUESTS " AND NOT held", run, NULL, err);
}

static int update_run(hw_txn *txn, const hw_stored_run *run, const char *const *columns,
                      hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_txn_query(
        txn,
        "UPDATE runs SET status = 'suspended', call_count = ?, refused_calls = ?, bytes = ?, "
        "calls = ?, events = ?, result = ? WHERE id = ? AND NOT cancelled RETURNING id",
        HW_BIND(HW_INT(run->call_count), HW_INT(run->refused_calls), HW_INT(run->bytes),
                HW_TEXT(columns[HW_PART_CALLS]), HW_TEXT(columns[HW_PART_EVENTS]),
                HW_TEXT(columns[HW_PART_RESULT]), HW_TEXT(run->id.text)),
        &rows, err);
    return rc < 0 || hw_json_first(rows) ? rc : hw_fail(err, -ECANCELED, "the run was cancelled");
}

static int insert(hw_txn *txn, const hw_suspension *s, const char *name, const char *recording,
                  hw_error *err)
{
    return hw_txn_query(
        txn,
        "INSERT OR REPLACE INTO suspensions (run_id, lineage, served, due_ms, forget_ms, "
        "retention_ms, bytes, attempt, recording_name, recording_bytes, approvals, recording, "
        "state) SELECT ?1, ?2, ?3, ifnull(min(iif(state = 'waiting', expires_ms, 0)), 0), "
        "max(ifnull(max(expires_ms), 0), ?11) + ?4, ?4, ?5, "
        "ifnull((SELECT attempt FROM suspensions WHERE run_id = ?1), 0), ?6, ?7, ?8, ?9, ?10 "
        "FROM approval_requests WHERE run_id = ?1 AND held = 1",
        HW_BIND(HW_TEXT(s->run->id.text), HW_TEXT(s->lineage), HW_INT(s->run->served),
                HW_INT(s->retention_ms), HW_INT(s->run->bytes), HW_TEXT(name),
                HW_INT((int64_t)hw_recording_size(s->recording)), HW_TEXT(s->approvals),
                HW_TEXT(recording), HW_TEXT(s->state), HW_INT(hw_wall_ms())),
        NULL, err);
}

int hw_suspensions_add(hw_store *store, const hw_suspension *s, hw_error *err)
{
    const char *id = s->run->id.text;
    const char *columns[HW_PART_COUNT];
    const char *recording =
        hw_recording_size(s->recording) <= HW_SMALL_PART ? hw_recording_text(s->recording) : NULL;
    hw_id name = { "" };
    int rc = recording ? 0 : write_recording(store->dir, s, &name, err);
    for (hw_run_part part = 0; rc == 0 && part < HW_PART_COUNT; part++)
        rc = hw_run_part_place(store->dir, id, part, s->parts[part], &columns[part], err);
    if (rc == 0)
        rc = sync_folder(store->dir, id, err);

    HW_AUTO(hw_json) *last = NULL;
    HW_AUTO_TXN hw_txn txn = { 0 };
    if (rc == 0)
        rc = hw_txn_begin(&txn, store, HW_TXN_DURABLE, err);
    if (rc == 0)
        rc = hw_txn_query(&txn, "SELECT recording_name FROM suspensions WHERE run_id = ?",
                          HW_BIND(HW_TEXT(id)), &last, err);
    if (rc == 0)
        rc = update_run(&txn, s->run, columns, err);
    if (rc == 0)
        rc = hold_requests(&txn, s, err);
    if (rc == 0)
        rc = insert(&txn, s, name.text, recording, err);
    if (rc == 0)
        rc = hw_txn_commit(&txn, err);
    const char *last_name = hw_row_text(hw_json_first(last), "recording_name");
    if (rc == 0 && *last_name)
        remove_file(store->dir, id, last_name);
    hw_changes_announce(store->changes);
    return rc;
}

/* ---- Continuing ---- */

void hw_suspended_run_clear(hw_suspended_run *run)
{
    if (run->is_mapped)
        (void)munmap((void *)run->recording.text, run->recording.size);
    hw_json_free(run->state);
    hw_json_free(run->rows);
    *run = (hw_suspended_run){ 0 };
}

int hw_suspensions_load(hw_store *store, const char *id, hw_suspended_run *out, hw_error *err)
{
    __attribute__((cleanup(hw_suspended_run_clear))) hw_suspended_run run = { 0 };
    int rc = hw_store_query(store, HW_TXN_READ, "SELECT suspensions.*" OF_SUSPENDED_RUN,
                            HW_BIND(HW_TEXT(id)), &run.rows, err);
    hw_json *row = hw_json_first(run.rows);
    if (rc < 0 || !row)
        return rc < 0 ? rc : not_suspended(id, err);
    HW_AUTO(hw_json) *state = hw_json_take(row, "state");
    if (hw_json_parse_text(hw_json_text(state), &run.state, err) < 0)
        return hw_wrap(err, -EIO, "what is stored of the run cannot be read");
    const char *text = hw_row_text(row, "recording");
    run.recording = (hw_recorded_span){ text, strlen(text) };
    if (*hw_row_text(row, "recording_name") &&
        (rc = map_recording(store->dir, id, row, &run, err)) < 0)
        return rc;
    (void)strncat(run.lineage.text, hw_row_text(row, "lineage"), sizeof run.lineage.text - 1);
    run.attempt = hw_row_int(row, "attempt");
    hw_suspended_run_clear(out);
    *out = run;
    run = (hw_suspended_run){ 0 };
    return 0;
}

int hw_suspensions_due(hw_store *store, const char *id, int64_t *due_ms, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_store_query(store, HW_TXN_READ, "SELECT due_ms" OF_SUSPENDED_RUN,
                            HW_BIND(HW_TEXT(id)), &rows, err);
    if (rc < 0 || !hw_json_first(rows))
        return rc < 0 ? rc : not_suspended(id, err);
    *due_ms = hw_row_int(hw_json_first(rows), "due_ms");
    return 0;
}

/* It needs no sync: whatever must not be repeated is synced later, in the same log. */
int hw_suspensions_claim(hw_store *store, const char *id, hw_error *err)
{
    static const char *const statements[] = {
        "UPDATE suspensions SET due_ms = NULL WHERE run_id = ?1",
        CLOSE_REQUESTS " AND NOT held", /* those of a continuation that was cut short */
    };
    HW_AUTO(hw_json) *rows = NULL;
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, HW_TXN_WRITE, err);
    if (rc == 0)
        rc = hw_txn_query(&txn,
                          "UPDATE runs SET status = 'running', bytes = NULL, watched = 1 "
                          "WHERE id = ? AND status = 'suspended' AND NOT cancelled RETURNING id",
                          HW_BIND(HW_TEXT(id)), &rows, err);
    if (rc < 0 || !hw_json_first(rows))
        return rc < 0 ? rc : not_suspended(id, err);
    rc = run_statements(&txn, statements, HW_COUNT(statements), HW_BIND(HW_TEXT(id)), err);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}

static int put_back(hw_txn *txn, const char *id, bool has_run, hw_error *err)
{
    int rc = hw_txn_query(txn,
                          "UPDATE suspensions SET due_ms = 0, attempt = attempt + ?2, "
                          "failures = failures + ?2 WHERE run_id = ?1",
                          HW_BIND(HW_TEXT(id), HW_INT(has_run)), NULL, err);
    if (rc == 0)
        rc = hw_txn_query(txn,
                          "UPDATE runs SET status = 'suspended', bytes = s.bytes "
                          "FROM suspensions AS s WHERE id = ?1 AND s.run_id = ?1",
                          HW_BIND(HW_TEXT(id)), NULL, err);
    hw_changes *changes = txn->store->changes;
    if (rc == 0 && (rc = hw_txn_commit(txn, err)) == 0)
        hw_changes_announce(changes);
    return rc;
}

int hw_suspensions_put_back(hw_store *store, const char *id, bool has_run, hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, HW_TXN_WRITE, err);
    return rc < 0 ? rc : put_back(&txn, id, has_run, err);
}

int hw_suspensions_put_off(hw_store *store, const char *id, int64_t due_ms, hw_error *err)
{
    return hw_store_query(store, HW_TXN_WRITE,
                          "UPDATE suspensions SET due_ms = ?1 WHERE run_id = ?2 AND due_ms <= ?3",
                          HW_BIND(HW_INT(due_ms), HW_TEXT(id), HW_INT(hw_wall_ms())), NULL, err);
}

int hw_suspensions_check_pauses(hw_store *store, const hw_stored_run *run, hw_error *why)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_pauses_check(store, NULL, run->caller, why);
    if (rc == 0)
        rc = hw_store_query(store, HW_TXN_READ,
                            "WITH requests AS (SELECT request FROM approval_requests "
                            "WHERE run_id = ? AND held AND request != '') "
                            "SELECT json_extract(request, '$.tool') AS tool FROM requests "
                            "UNION SELECT json_extract(value, '$.tool') " /* a plan's */
                            "FROM requests, json_each(request, '$.calls')",
                            HW_BIND(HW_TEXT(run->id.text)), &rows, why);
    HW_JSON_EACH (row, rows)
        if (rc == 0)
            rc = hw_pauses_check(store, hw_json_get_text(row, "tool", NULL), run->caller, why);
    return rc;
}

int hw_suspensions_use_up(hw_store *store, const char *id, hw_error *err)
{
    return hw_store_query(store, HW_TXN_WRITE,
                          "UPDATE suspensions SET failures = ? WHERE run_id = ?",
                          HW_BIND(HW_INT(MOST_FAILURES), HW_TEXT(id)), NULL, err);
}

bool hw_suspensions_recover(hw_store *store, const char *id)
{
    HW_AUTO(hw_json) *rows = NULL;
    HW_AUTO_TXN hw_txn txn = { 0 };
    if (hw_txn_begin(&txn, store, HW_TXN_WRITE, NULL) < 0 ||
        hw_txn_query(&txn, "SELECT due_ms, failures FROM suspensions WHERE run_id = ?",
                     HW_BIND(HW_TEXT(id)), &rows, NULL) < 0)
        return true; /* it is left as it is, for a later look */
    const hw_json *row = hw_json_first(rows);
    /* Since the caller looked, another process may have put it back, and a third claimed it. */
    if (row &&
        (hw_json_digits(hw_json_get(row, "due_ms")) || hw_lease_is_held(store->dir, id, NULL) != 0))
        return true;
    if (!row || hw_row_int(row, "failures") >= MOST_FAILURES)
        return false;
    (void)put_back(&txn, id, true, NULL);
    return true;
}

int hw_suspensions_list_due(hw_store *store, int64_t limit, hw_json **ids, int64_t *next_ms,
                            hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_store_query(store, HW_TXN_READ,
                            "SELECT run_id, due_ms FROM suspensions "
                            "WHERE served = 1 AND due_ms IS NOT NULL ORDER BY due_ms LIMIT ?",
                            HW_BIND(HW_INT(limit)), &rows, err);
    if (rc < 0)
        return rc;
    *ids = hw_json_new_array();
    int64_t now_ms = hw_wall_ms();
    hw_json *row = hw_json_first(rows);
    for (; row && hw_row_int(row, "due_ms") <= now_ms; row = hw_json_next(row))
        hw_json_append(*ids, hw_json_take(row, "run_id"));
    *next_ms = row ? hw_row_int(row, "due_ms") : INT64_MAX;
    return 0;
}

int hw_suspensions_list_requests(hw_store *store, const char *id, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_store_query(
        store, HW_TXN_READ,
        "SELECT id, request, json_extract(approvals, '$.\"' || id || '\"') AS event "
        "FROM approval_requests AS r JOIN suspensions USING (run_id) "
        "WHERE run_id = ? AND held AND r.state = 'waiting' AND expires_ms > ? ORDER BY r.rowid",
        HW_BIND(HW_TEXT(id), HW_INT(hw_wall_ms())), &rows, err);
    HW_AUTO(hw_json) *requests = hw_json_new_object();
    HW_JSON_EACH (row, rows) {
        static const char *const keys[] = { "event", "request" };
        hw_json *entry = hw_json_put(requests, hw_row_text(row, "id"), hw_json_new_object());
        for (size_t i = 0; rc == 0 && i < HW_COUNT(keys); i++) {
            hw_json *value = NULL;
            rc = hw_json_parse_text(hw_json_get_text(row, keys[i], "{}"), &value, err);
            hw_json_put(entry, keys[i], value);
        }
    }
    if (rc == 0)
        *out = HW_TAKE(requests);
    return rc;
}

/* ---- Ending ---- */

int hw_suspensions_remove(hw_txn *txn, const char *id, hw_error *err)
{
    static const char *const statements[] = {
        "DELETE FROM suspensions WHERE run_id = ?1",
        CLOSE_REQUESTS,
    };
    int rc = hw_txn_query(txn,
                          "UPDATE lineages SET touched_ms = ?2, expires_ms = ?2 + s.retention_ms "
                          "FROM suspensions AS s WHERE s.run_id = ?1 AND id = s.lineage",
                          HW_BIND(HW_TEXT(id), HW_INT(hw_wall_ms())), NULL, err);
    return rc < 0
               ? rc
               : run_statements(txn, statements, HW_COUNT(statements), HW_BIND(HW_TEXT(id)), err);
}

static void journal_cancel(const char *dir, const char *id, const hw_json *run,
                           const hw_json *requests)
{
    const char *caller = hw_row_text(run, "caller");
    HW_JSON_EACH (request, requests) {
        hw_json_put_text(request, "decision", "void");
        (void)hw_journal_note(dir, "approval", id, caller, request, NULL);
    }
    HW_AUTO(hw_json) *fields = hw_json_new_object();
    hw_json_put_text(fields, "status", "cancelled");
    hw_json *error = hw_json_put(fields, "error", hw_json_new_object());
    hw_json_put_text(error, "type", "Cancelled");
    hw_json_put_text(error, "message", HW_CANCELLED_WHILE_SUSPENDED);
    hw_json_put_int(fields, "calls", hw_row_int(run, "call_count"));
    hw_json_put_int(fields, "refused_calls", hw_row_int(run, "refused_calls"));
    (void)hw_journal_note(dir, "run_end", id, caller, fields, NULL);
}

/* Durably, or a power failure would bring the run back. A journal that fails cannot prevent it. */
bool hw_suspensions_cancel(hw_store *store, const char *id)
{
    HW_AUTO(hw_json) *runs = NULL;
    HW_AUTO(hw_json) *requests = NULL;
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, HW_TXN_DURABLE, NULL);
    if (rc == 0)
        rc = hw_txn_query(
            &txn,
            "UPDATE runs SET status = 'cancelled', finished_ms = ?2, expiry_ms = iif(served, "
            "(SELECT ms FROM uptime), ?2 + (SELECT retention_ms FROM suspensions WHERE run_id = "
            "?1))"
            ", idempotency_key = iif(started, idempotency_key, NULL) "
            "WHERE id = ?1 AND status = 'suspended' RETURNING caller, call_count, refused_calls",
            HW_BIND(HW_TEXT(id), HW_INT(hw_wall_ms())), &runs, NULL);
    if (rc < 0 || !hw_json_first(runs) ||
        hw_txn_query(&txn,
                     "SELECT id AS request_id, json_extract(request, '$.kind') AS kind, "
                     "json_extract(request, '$.call_id') AS call_id, "
                     "json_extract(request, '$.tool') AS tool "
                     "FROM approval_requests WHERE run_id = ? AND held AND request != ''",
                     HW_BIND(HW_TEXT(id)), &requests, NULL) < 0 ||
        hw_suspensions_remove(&txn, id, NULL) < 0 || hw_txn_commit(&txn, NULL) < 0)
        return false;
    hw_suspensions_remove_files(store->dir, id);
    hw_run_transfers_remove(store->dir, id);
    journal_cancel(store->dir, id, hw_json_first(runs), requests);
    hw_changes_announce(store->changes);
    return true;
}

int hw_suspensions_cancel_forgotten(hw_store *store, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_store_query(store, HW_TXN_READ,
                            "SELECT run_id FROM suspensions WHERE forget_ms < ? LIMIT ?",
                            HW_BIND(HW_INT(hw_wall_ms()), HW_INT(FORGOTTEN_AT_ONCE)), &rows, err);
    HW_JSON_EACH (row, rows)
        if (hw_lease_is_held(store->dir, hw_row_text(row, "run_id"), NULL) == 0)
            (void)hw_suspensions_cancel(store, hw_row_text(row, "run_id"));
    return rc;
}
