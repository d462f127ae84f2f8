/* Erases one caller's stored values. Each step may be repeated, so after a kill it is run again. */
#include <string.h>

#include "base/os/file.h"
#include "journal/audit.h"
#include "journal/journal.h"
#include "journal/replace.h"
#include "store/kept_files.h"
#include "store/query.h"
#include "store/runs.h"
#include "store/upkeep.h"

#define UNFINISHED "SELECT id FROM runs WHERE served IN (0, 1) AND expiry_ms IS NULL AND caller = ?"
#define THEIR_LINEAGES "(SELECT id FROM lineages WHERE caller = ?1)"

static int refuse_run(const hw_json *row, hw_error *err)
{
    return hw_fail(
        err, -EBUSY,
        "run %s of that caller has not ended; pause the caller, and wait for it or cancel it",
        hw_row_text(row, "id"));
}

static int check_none_running(const hw_store *store, const hw_json *unfinished, hw_error *err)
{
    HW_JSON_EACH (row, unfinished) {
        int rc = hw_lease_is_held(store->dir, hw_row_text(row, "id"), err);
        if (rc != 0)
            return rc < 0 ? rc : refuse_run(row, err);
    }
    return 0;
}

/* Those that are suspended, and those whose process has died. Finding one is what ends it. */
static int end_runs(hw_store *store, const hw_json *unfinished, hw_error *err)
{
    HW_JSON_EACH (row, unfinished) {
        HW_AUTO_STORED_RUN hw_stored_run run = { 0 };
        int rc = hw_runs_mark(store, hw_row_text(row, "id"), HW_MARK_CANCELLED, err);
        if (rc == 0)
            rc = hw_runs_find(store, hw_row_text(row, "id"), &run, err);
        if (rc < 0 && rc != -ENOENT)
            return rc;
    }
    return 0;
}

/*
 * Without its lineage a run cannot be resumed. A plan keeps its own, or could be applied again. A
 * conversation goes on without any, so one that loses calls is doubted for as long as it would have
 * known them.
 */
static int erase_ledger(hw_store *store, const char *caller, hw_json **runs, int64_t *calls,
                        hw_error *err)
{
    static const char *const statements[] = {
        "DELETE FROM approval_requests WHERE run_id IN (SELECT id FROM runs WHERE caller = ?1 "
        "UNION SELECT id FROM lineage_runs WHERE lineage IN " THEIR_LINEAGES ") "
        "OR iif(json_valid(request), json_extract(request, '$.caller'), NULL) = ?1",

        "INSERT INTO doubted_conversations SELECT conversation, max(expires_ms) FROM calls "
        "JOIN lineages ON lineages.id = lineage WHERE caller = ?1 AND conversation IS NOT NULL "
        "AND state != 'refused' GROUP BY conversation "
        "ON CONFLICT DO UPDATE SET until_ms = max(until_ms, excluded.until_ms)",

        "DELETE FROM lineages WHERE caller = ?1",

        "DELETE FROM conversation_tasks WHERE id IN (SELECT id FROM runs WHERE caller = ?1)",

        "DELETE FROM kept_files WHERE caller = ?1",

        "UPDATE calls SET arguments = NULL, reason = NULL, result = NULL WHERE plan_caller = ?1",
    };
    const hw_sql_value *values = HW_BIND(HW_TEXT(caller));
    HW_AUTO_TXN hw_txn txn = { 0 };
    HW_AUTO(hw_json) *begun = NULL;
    HW_AUTO(hw_json) *counted = NULL;
    int rc = hw_txn_begin(&txn, store, HW_TXN_DURABLE, err);
    if (rc == 0)
        rc = hw_txn_query(&txn, UNFINISHED, values, &begun, err);
    if (hw_json_first(begun))
        return refuse_run(hw_json_first(begun), err);
    if (rc == 0)
        rc = hw_txn_query(&txn,
                          "SELECT count(*) AS count FROM calls WHERE lineage IN " THEIR_LINEAGES,
                          values, &counted, err);
    for (size_t i = 0; rc == 0 && i < HW_COUNT(statements); i++)
        rc = hw_txn_query(&txn, statements[i], values, NULL, err);
    if (rc == 0)
        rc = hw_txn_query(&txn, "SELECT id FROM runs WHERE caller = ?", values, runs, err);
    *calls = hw_row_int(hw_json_first(counted), "count");
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}

static int strip_runs(hw_store *store, const hw_json *runs, hw_error *err)
{
    HW_JSON_EACH (row, runs) {
        HW_AUTO_FREE char *folder = hw_format("%s/runs/%s", store->dir, hw_row_text(row, "id"));
        int rc = folder ? hw_runs_strip(store, hw_row_text(row, "id"), err) : hw_fail_memory(err);
        if (rc < 0)
            return rc;
        if (access(folder, F_OK) == 0)
            return hw_fail(err, -EIO, "cannot remove %s", folder);
    }
    return 0;
}

static hw_json *describe_kept(const char *dir, const hw_caller_erasure *journal)
{
    hw_json *kept = hw_json_new_object();
    hw_json_put_int(kept, "records", journal->records);
    hw_json_put_text(kept, "until", journal->records ? journal->last.text : NULL);
    hw_json *folders = hw_json_put(kept, "folders", hw_json_new_array());
    HW_AUTO(DIR) *listing = opendir(dir);
    for (const char *name; listing && (name = hw_tree_next(listing));)
        if (strncmp(name, HW_REPLACED_PREFIX, strlen(HW_REPLACED_PREFIX)) == 0)
            hw_json_append(folders, hw_json_adopt_text(hw_path_join(dir, name)));
    return kept;
}

static int stop_at_first(const char *record, void *found)
{
    (void)record;
    return *(bool *)found = true;
}

/* A misspelt name must not pass for an erasure. */
static int check_known(hw_store *store, const char *caller, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    HW_AUTO(hw_json) *filter = hw_json_new_object();
    hw_json_put_text(filter, "caller", caller);
    hw_json_put_text(filter, "type", "run_start");
    int rc = hw_store_query(store, HW_TXN_READ,
                            "SELECT 1 FROM runs WHERE caller = ?1 "
                            "UNION ALL SELECT 1 FROM lineages WHERE caller = ?1 LIMIT 1",
                            HW_BIND(HW_TEXT(caller)), &rows, err);
    bool found = hw_json_first(rows);
    if (rc == 0 && !found)
        rc = hw_json_is_whole(filter)
                 ? hw_journal_read(store->dir, filter, stop_at_first, &found, err)
                 : hw_fail_memory(err);
    return rc < 0 || found
               ? rc
               : hw_fail(err, -ENOENT, "the state folder has no run of the caller '%.64s'", caller);
}

int hw_upkeep_erase_caller(hw_store *store, const char *caller, const char *by, hw_json **report,
                           hw_error *err)
{
    HW_AUTO_LEASE hw_lease lease = { 0 };
    HW_AUTO(hw_json) *unfinished = NULL;
    HW_AUTO(hw_json) *runs = NULL;
    HW_AUTO(hw_json) *fields = hw_json_new_object();
    hw_json_put_text(fields, "by", by);
    hw_caller_erasure journal = { 0 };
    int64_t calls = 0;
    int rc = hw_upkeep_begin(store, &lease, err);
    if (rc == 0)
        rc = check_known(store, caller, err);
    if (rc == 0)
        rc = hw_store_query(store, HW_TXN_READ, UNFINISHED, HW_BIND(HW_TEXT(caller)), &unfinished,
                            err);
    if (rc == 0)
        rc = check_none_running(store, unfinished, err);
    if (rc == 0)
        rc = hw_journal_note(store->dir, "erase", NULL, caller, fields, err);
    if (rc < 0)
        return rc;

    rc = end_runs(store, unfinished, err);
    if (rc == 0)
        rc = erase_ledger(store, caller, &runs, &calls, err);
    if (rc == 0)
        rc = strip_runs(store, runs, err);
    if (rc == 0) /* the folder of a run that has lost its row may be theirs */
        rc = hw_expire_run_folders(store, err);
    if (rc == 0)
        rc = hw_kept_files_sweep(store, err);
    if (rc == 0)
        rc = hw_journal_erase_caller(store->dir, caller, &journal, err);
    if (rc == 0)
        rc = hw_store_erase_log(store, err);
    if (rc < 0)
        return hw_wrap(err, rc, "not all is erased, so run this again");

    hw_json *json = hw_json_new_object();
    hw_json_put_text(json, "caller", caller);
    hw_json_put_int(json, "erased", journal.texts);
    hw_json_put_int(json, "runs", (int64_t)hw_json_count(runs));
    hw_json_put_int(json, "calls", calls);
    hw_json_put(json, "kept", describe_kept(store->dir, &journal));
    *report = json;
    return json ? 0 : hw_fail_memory(err);
}
