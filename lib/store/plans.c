#include "store/plans.h"

const char *hw_progress_name(hw_progress progress)
{
    static const char *const names[] = {
        [HW_PROGRESS_PENDING] = "pending",
        [HW_PROGRESS_FAILED] = "failed",
        [HW_PROGRESS_UNKNOWN] = "unknown",
        [HW_PROGRESS_DONE] = "done",
    };
    return names[progress];
}

int hw_plans_add(hw_store *store, const char *id, int64_t expires_ms, int64_t forget_before_ms,
                 hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, HW_TXN_DURABLE, err);
    if (rc == 0)
        rc = hw_txn_query(&txn, "DELETE FROM plans WHERE expires_ms < ?",
                          HW_BIND(HW_INT(forget_before_ms)), NULL, err);
    if (rc == 0)
        rc = hw_txn_query(&txn, "INSERT INTO plans VALUES (?, ?)",
                          HW_BIND(HW_TEXT(id), HW_INT(expires_ms)), NULL, err);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}

static hw_progress progress_in(const hw_json *row)
{
    if (hw_json_int(hw_json_get(row, "done"), 0))
        return HW_PROGRESS_DONE;
    return hw_json_int(hw_json_get(row, "failed"), 0) ? HW_PROGRESS_FAILED : HW_PROGRESS_UNKNOWN;
}

int hw_plans_load(hw_store *store, const char *id, size_t count, hw_progress *progress,
                  int64_t *expires_ms, hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_txn_begin(&txn, store, HW_TXN_READ, err);
    if (rc == 0)
        rc = hw_txn_query(&txn,
                          "SELECT expires_ms, position, done, failed FROM plans "
                          "LEFT JOIN plan_calls ON plan_id = id WHERE id = ?",
                          HW_BIND(HW_TEXT(id)), &rows, err);
    if (rc < 0)
        return rc;
    if (!hw_json_first(rows))
        return hw_fail(err, -ENOENT, "the state folder has no record of the plan");

    *expires_ms = hw_json_int(hw_json_get(hw_json_first(rows), "expires_ms"), 0);
    for (size_t i = 0; i < count; i++)
        progress[i] = HW_PROGRESS_PENDING;
    HW_JSON_EACH (row, rows) {
        int64_t position = hw_json_int(hw_json_get(row, "position"), -1);
        if (position >= 0 && (size_t)position < count)
            progress[position] = progress_in(row);
    }
    return 0;
}

int hw_plans_mark(hw_store *store, const char *id, size_t position, hw_progress progress,
                  hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, HW_TXN_DURABLE, err);
    if (rc < 0)
        return rc;
    if (progress == HW_PROGRESS_PENDING)
        rc = hw_txn_query(&txn, "DELETE FROM plan_calls WHERE plan_id = ? AND position = ?",
                          HW_BIND(HW_TEXT(id), HW_INT((int64_t)position)), NULL, err);
    else
        rc = hw_txn_query(&txn, "INSERT OR REPLACE INTO plan_calls VALUES (?, ?, ?, ?)",
                          HW_BIND(HW_TEXT(id), HW_INT((int64_t)position),
                                  HW_INT(progress == HW_PROGRESS_DONE),
                                  HW_INT(progress == HW_PROGRESS_FAILED)),
                          NULL, err);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}
