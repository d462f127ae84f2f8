#include "store/runs.h"

#include <fcntl.h>

#include "base/os/file.h"
#include "store/labels.h"
#include "store/query.h"
#include "store/totals.h"

/* Little enough that a run never waits long for the write lock. */
#define RUNS_AT_ONCE 100

int hw_uptime_load(hw_store *store, hw_uptime *out, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_store_query(store, HW_TXN_READ, "SELECT ms FROM uptime", NULL, &rows, err);
    out->offset_ms = hw_row_int(hw_json_first(rows), "ms") - hw_now_ns() / HW_NS_PER_MS;
    return rc;
}

int64_t hw_uptime_ms(hw_uptime uptime)
{
    return hw_now_ns() / HW_NS_PER_MS + uptime.offset_ms;
}

int hw_uptime_save(hw_store *store, hw_uptime uptime, int64_t slack_ms, hw_error *err)
{
    return hw_store_query(store, HW_TXN_WRITE, "UPDATE uptime SET ms = ?1 WHERE ms + ?2 < ?1",
                          HW_BIND(HW_INT(hw_uptime_ms(uptime)), HW_INT(slack_ms)), NULL, err);
}

/* SQLite's lock has no queue, so others get it only while we pause: as long as we have worked. */
static int pause_after(const hw_store *store, int64_t began_ns, hw_error *err)
{
    hw_deadline pause = { 2 * hw_now_ns() - began_ns, store->cancel_fd };
    return hw_poll(NULL, 0, pause) == -ECANCELED ? hw_fail(err, -ECANCELED, "cancelled") : 0;
}

int hw_expire_lineages(hw_store *store, hw_error *err)
{
    for (int64_t passed = 0;;) {
        int64_t began_ns = hw_now_ns();
        int rc = hw_lineage_purge_batch(store, &passed, err);
        if (rc == 0)
            rc = hw_totals_purge_batch(store, err);
        if (rc == 0)
            rc = hw_labels_purge_batch(store, err);
        if (rc <= 0 || (rc = pause_after(store, began_ns, err)) < 0)
            return rc;
    }
}

/* The folders first, so that a kill leaves none without its row. */
static int remove_runs(hw_store *store, const hw_json *rows, hw_error *err)
{
    HW_JSON_EACH (row, rows)
        hw_run_folder_remove(store->dir, hw_row_text(row, "id"));
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, HW_TXN_WRITE, err);
    HW_JSON_EACH (row, rows)
        if (rc == 0)
            rc = hw_txn_query(&txn, "DELETE FROM runs WHERE id = ?",
                              HW_BIND(HW_TEXT(hw_row_text(row, "id"))), NULL, err);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}

int hw_expire_runs_by_age(hw_store *store, bool served, int64_t before_ms, hw_error *err)
{
    for (;;) {
        int64_t began_ns = hw_now_ns();
        HW_AUTO(hw_json) *rows = NULL;
        int rc = hw_store_query(
            store, HW_TXN_READ, "SELECT id FROM runs WHERE served = ? AND expiry_ms < ? LIMIT ?",
            HW_BIND(HW_INT(served), HW_INT(before_ms), HW_INT(RUNS_AT_ONCE)), &rows, err);
        if (rc == 0 && hw_json_first(rows))
            rc = remove_runs(store, rows, err);
        if (rc < 0 || hw_json_count(rows) < RUNS_AT_ONCE ||
            (rc = pause_after(store, began_ns, err)) < 0)
            return rc;
    }
}

/*
 * Frees about `wanted` bytes, first from any run that is over `limit` by itself, and takes them off
 * the holder's. Returns from how many runs.
 */
static int take_from(hw_store *store, bool served, hw_json *holder, int64_t limit, int64_t wanted,
                     hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    HW_AUTO(hw_json) *unkeyed = hw_json_new_array();
    int rc = hw_store_query(store, HW_TXN_READ,
                            "SELECT id, bytes, idempotency_key FROM runs WHERE served = ? "
                            "AND submitter = ? AND bytes > 0 AND expiry_ms IS NOT NULL "
                            "ORDER BY bytes <= ?, expiry_ms LIMIT ?",
                            HW_BIND(HW_INT(served), HW_TEXT(hw_row_text(holder, "submitter")),
                                    HW_INT(limit), HW_INT(RUNS_AT_ONCE)),
                            &rows, err);
    int count = 0;
    int64_t freed = 0;
    for (hw_json *row = hw_json_first(rows); rc == 0 && row && freed < wanted;
         row = hw_json_next(row), count++) {
        freed += hw_row_int(row, "bytes");
        if (hw_json_get_text(row, "idempotency_key", NULL) || hw_row_int(row, "bytes") > limit)
            rc = hw_runs_strip(store, hw_row_text(row, "id"), err);
        else
            hw_json_append(unkeyed, hw_json_copy(row));
    }
    hw_json_put_int(holder, "bytes", hw_row_int(holder, "bytes") - freed);
    if (rc == 0)
        rc = remove_runs(store, unkeyed, err);
    return rc < 0 ? rc : count;
}

int hw_expire_runs_by_size(hw_store *store, bool served, int64_t limit, hw_error *err)
{
    HW_AUTO(hw_json) *holders = NULL;
    int rc = hw_store_query(store, HW_TXN_READ,
                            "SELECT submitter, sum(bytes) AS bytes FROM runs WHERE served = ?1 "
                            "AND (SELECT sum(bytes) FROM runs WHERE served = ?1) > ?2 "
                            "GROUP BY submitter",
                            HW_BIND(HW_INT(served), HW_INT(limit)), &holders, err);
    for (int count = 0; rc == 0;) {
        int64_t began_ns = hw_now_ns();
        hw_json *largest = hw_json_first(holders);
        int64_t total = 0;
        HW_JSON_EACH (holder, holders) {
            total += hw_row_int(holder, "bytes");
            if (hw_row_int(holder, "bytes") > hw_row_int(largest, "bytes"))
                largest = holder;
        }
        int taken =
            total > limit ? take_from(store, served, largest, limit, total - limit, err) : 0;
        if (taken <= 0)
            return taken < 0 ? taken : count;
        count += taken;
        rc = pause_after(store, began_ns, err);
    }
    return rc;
}

int hw_expire_run_folders(hw_store *store, hw_error *err)
{
    HW_AUTO_FREE char *path = hw_path_join(store->dir, "runs");
    HW_AUTO(DIR) *folder = path ? hw_tree_open(AT_FDCWD, path) : NULL;
    for (const char *id; folder && (id = hw_tree_next(folder));) {
        HW_AUTO_STORED_RUN hw_stored_run run = { 0 };
        int rc = hw_lease_is_held(store->dir, id, err);
        if (rc == 0)
            rc = hw_runs_find(store, id, &run, err);
        if (rc == -ENOENT)
            hw_run_folder_remove(store->dir, id);
        else if (rc < 0)
            return rc;
    }
    return 0;
}
