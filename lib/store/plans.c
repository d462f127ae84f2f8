#include "store/ledger.h"

#include <string.h>

#include "base/os/deadline.h"
#include "store/query.h"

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

int hw_plans_add(hw_store *store, const char *id, int64_t expires_ms, int64_t retention_ms,
                 hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, HW_TXN_DURABLE, err);
    if (rc == 0)
        rc =
            hw_txn_query(&txn, "INSERT INTO lineages VALUES (?1, '', '', ?2, ?2 + ?3, NULL, NULL)",
                         HW_BIND(HW_TEXT(id), HW_INT(expires_ms), HW_INT(retention_ms)), NULL, err);
    if (rc == 0)
        rc = hw_txn_query(&txn, "INSERT INTO plan_lifetimes VALUES (?, ?)",
                          HW_BIND(HW_TEXT(id), HW_INT(expires_ms)), NULL, err);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}

static hw_progress progress_in(const hw_json *row)
{
    for (hw_progress progress = HW_PROGRESS_FAILED; progress <= HW_PROGRESS_DONE; progress++)
        if (strcmp(hw_row_text(row, "state"), hw_progress_name(progress)) == 0)
            return progress;
    return HW_PROGRESS_UNKNOWN;
}

int hw_plans_load(hw_store *store, const char *id, size_t count, hw_progress *progress,
                  int64_t *expires_ms, hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_txn_begin(&txn, store, HW_TXN_READ, err);
    if (rc == 0)
        rc = hw_txn_query(&txn,
                          "SELECT expires_ms, position, state FROM plan_lifetimes AS plan "
                          "LEFT JOIN calls ON lineage = plan.id WHERE plan.id = ?",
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
    if (progress == HW_PROGRESS_PENDING)
        return hw_store_query(store, HW_TXN_DURABLE,
                              "DELETE FROM calls WHERE lineage = ? AND position = ?",
                              HW_BIND(HW_TEXT(id), HW_INT((int64_t)position)), NULL, err);
    return hw_store_query(
        store, HW_TXN_DURABLE,
        "INSERT INTO calls (lineage, position, state) VALUES (?, ?, ?3) "
        "ON CONFLICT DO UPDATE SET state = ?3, arguments = iif(?3 = 'unknown', arguments, NULL)",
        HW_BIND(HW_TEXT(id), HW_INT((int64_t)position), HW_TEXT(hw_progress_name(progress))), NULL,
        err);
}

int hw_plans_begin_try(hw_store *store, const char *id, size_t position, const hw_plan_try *try,
                       hw_error *err)
{
    HW_AUTO_FREE char *arguments = hw_json_print(try->arguments);
    HW_AUTO(hw_json) *rows = NULL;
    if (!arguments)
        return hw_fail_memory(err);
    int rc = hw_store_query(
        store, HW_TXN_DURABLE,
        "INSERT INTO calls (lineage, position, state, tool, arguments, made_ms, tried_by, "
        "plan_caller, plan_submitter) VALUES (?1, ?2, 'unknown', ?3, ?4, ?5, ?6, ?7, ?8) "
        "ON CONFLICT DO UPDATE SET state = 'unknown', tool = ?3, arguments = ?4, made_ms = ?5, "
        "tried_by = ?6, plan_caller = ?7, plan_submitter = ifnull(plan_submitter, ?8) "
        "WHERE state != 'done' RETURNING id",
        HW_BIND(HW_TEXT(id), HW_INT((int64_t)position), HW_TEXT(try->tool), HW_TEXT(arguments),
                HW_INT(hw_wall_ms()), HW_TEXT(try->run_id), HW_TEXT(try->caller),
                HW_TEXT(try->submitter)),
        &rows, err);
    return rc == 0 && !hw_json_first(rows) ? hw_fail(err, -EALREADY, "the call is done") : rc;
}

void hw_plans_explain(hw_store *store, const char *id, size_t position, const char *reason)
{
    (void)hw_store_query(
        store, HW_TXN_WRITE, "UPDATE calls SET reason = ? WHERE lineage = ? AND position = ?",
        HW_BIND(HW_TEXT(reason), HW_TEXT(id), HW_INT((int64_t)position)), NULL, NULL);
}
