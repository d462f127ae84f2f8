#include "store/unknown.h"

#include <string.h>

#include "base/os/deadline.h"
#include "store/query.h"
#include "store/totals.h"

#define KEPT_AT_A_TIME_MS (INT64_C(3600) * 1000)

/* Version 1 kept no ids. */
#define CALL_ID                                                                                    \
    "ifnull(nullif(call_id, ''), "                                                                 \
    "substr(lineage, 1, 16) || '-' || ifnull(position + 1, 'e' || calls.id))"
#define UNRESOLVED "state = 'unknown' AND NOT superseded"
#define BY_STATE "INDEXED BY unknown_calls"
/* Its irreversible tool said so, and may be wrong. Only a person can take it out of its totals. */
#define FAILED_BUT_CHARGED                                                                         \
    "state = 'failed' AND ifnull(charged_as, position) NOT NULL AND " CALL_ID                      \
    " = ?1 AND " IS_UNSPENT
#define CHARGE_ID "ifnull(charged_as, " CALL_ID ")"
/* No copy of it, in a later lineage, has been made again and has succeeded on the same charge. */
#define IS_UNSPENT                                                                                 \
    CHARGE_ID " NOT IN "                                                                           \
              "(SELECT charged_as FROM calls WHERE call_id = ?1 AND state = 'done' AND "           \
              "charged_as NOT NULL)"
#define IN_DOUBT "state IN ('unknown', 'failed')"
/* A row for each call. With one max(), SQLite takes the other columns from the latest copy. */
#define SELECT_CALLS(index, condition)                                                             \
    "SELECT " CALL_ID " AS name, max(made_ms) AS made_ms, tool, arguments, reason, lineage, "      \
    "position, tried_by, ifnull(plan_caller, caller) AS caller, "                                  \
    "ifnull(plan_submitter, submitter) AS submitter, "                                             \
    "json_group_array(iif(try_ended, NULL, tried_by)) AS triers "                                  \
    "FROM calls " index " JOIN lineages ON lineages.id = lineage "                                 \
    "WHERE " condition " GROUP BY name ORDER BY 2, name"

/* 1, 0 or a negative errno. */
static int may_be_running(const hw_store *store, const hw_json *row, hw_error *err)
{
    HW_AUTO(hw_json) *runs = NULL;
    int rc = hw_json_parse_text(hw_row_text(row, "triers"), &runs, err);
    HW_JSON_EACH (run, runs)
        if (rc == 0 && hw_json_text(run))
            rc = hw_lease_is_held(store->dir, hw_json_text(run), err);
    return rc;
}

static const char *text_or_null(const hw_json *row, const char *column)
{
    const char *text = hw_row_text(row, column);
    return *text ? text : NULL;
}

static int describe(const hw_json *row, hw_json **out, hw_error *err)
{
    hw_json *arguments = NULL;
    int rc = hw_json_parse_text(hw_json_get_text(row, "arguments", "null"), &arguments, err);
    if (rc < 0)
        return rc;
    const char *lineage = hw_row_text(row, "lineage");
    bool is_planned = hw_json_digits(hw_json_get(row, "position"));
    int64_t made_ms = hw_row_int(row, "made_ms");
    HW_AUTO(hw_json) *call = hw_json_new_object();
    hw_json_put_text(call, "call_id", hw_row_text(row, "name"));
    hw_json_put_text(call, "tool", text_or_null(row, "tool"));
    hw_json_put(call, "arguments", arguments);
    hw_json_put_text(call, "outcome", "unknown");
    hw_json_put_text(call, "reason", hw_json_get_text(row, "reason", "its end was not seen"));
    hw_json_put_text(call, "run_id",
                     hw_json_get_text(row, "tried_by", is_planned ? NULL : lineage));
    hw_json_put_text(call, "plan_id", is_planned ? lineage : NULL);
    hw_json_put_text(call, "caller", text_or_null(row, "caller"));
    hw_json_put_text(call, "submitter", text_or_null(row, "submitter"));
    hw_json_put_text(call, "made_at", made_ms ? hw_timestamp_of(made_ms).text : NULL);
    if (!hw_json_is_whole(call))
        return hw_fail_memory(err);
    *out = HW_TAKE(call);
    return 0;
}

static int read_calls(hw_store *store, hw_json **rows, hw_error *err)
{
    return hw_store_query(store, HW_TXN_READ, SELECT_CALLS(BY_STATE, UNRESOLVED), NULL, rows, err);
}

/* One may have finished between the reading of its row and the look at its run's lease. */
int hw_unknown_list(hw_store *store, int64_t limit, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *before = NULL;
    HW_AUTO(hw_json) *after = NULL;
    HW_AUTO(hw_json) *ended = hw_json_new_object();
    int rc = read_calls(store, &before, err);
    HW_JSON_EACH (row, before) {
        rc = may_be_running(store, row, err);
        if (rc < 0)
            return rc;
        if (rc == 0)
            hw_json_put_text(ended, hw_row_text(row, "name"), hw_row_text(row, "tried_by"));
    }
    if (rc >= 0)
        rc = hw_json_is_whole(ended) ? read_calls(store, &after, err) : hw_fail_memory(err);

    HW_AUTO(hw_json) *calls = hw_json_new_array();
    int64_t count = 0;
    HW_JSON_EACH (row, after) {
        const char *trier = hw_json_get_text(ended, hw_row_text(row, "name"), NULL);
        hw_json *call = NULL;
        if (rc == 0 && trier && strcmp(trier, hw_row_text(row, "tried_by")) == 0 &&
            (limit == 0 || count++ < limit))
            rc = describe(row, &call, err);
        if (call && !hw_json_append(calls, call))
            rc = hw_fail_memory(err);
    }
    if (rc == 0)
        *out = HW_TAKE(calls);
    return rc;
}

/* `out` may be NULL. */
static int find(hw_txn *txn, const char *call_id, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_txn_query(txn, SELECT_CALLS(BY_STATE, UNRESOLVED " AND " CALL_ID " = ?"),
                          HW_BIND(HW_TEXT(call_id)), &rows, err);
    if (rc == 0 && !hw_json_first(rows)) {
        hw_json_free(HW_TAKE(rows));
        rc = hw_txn_query(txn, SELECT_CALLS("", FAILED_BUT_CHARGED), HW_BIND(HW_TEXT(call_id)),
                          &rows, err);
    }
    const hw_json *row = hw_json_first(rows);
    if (rc == 0 && !row)
        return hw_fail(err, -ENOENT,
                       "no call with an unknown outcome has the id '%.64s'; it may have been "
                       "resolved, or made again",
                       call_id);
    if (rc == 0)
        rc = may_be_running(txn->store, row, err);
    if (rc > 0)
        return hw_fail(err, -EBUSY, "call %s is still running; wait for it, or cancel run %s",
                       call_id, hw_row_text(row, "tried_by"));
    return rc < 0 || !out ? rc : describe(row, out, err);
}

/* With the write lock, so that no run can settle the call and end in between. */
int hw_unknown_find(hw_store *store, const char *call_id, hw_json **out, hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, HW_TXN_WRITE, err);
    return rc < 0 ? rc : find(&txn, call_id, out, err);
}

/*
 * Also the copies whose own tries were refused, or a resume of their runs would make it again. A
 * conversation replays a finished call for an hour, which counts from now.
 */
static int mark_done(hw_txn *txn, const char *call_id, const hw_json *result, hw_error *err)
{
    HW_AUTO_FREE char *text = hw_json_print(result);
    if (!text)
        return hw_fail_memory(err);
    return hw_txn_query(
        txn,
        "UPDATE calls SET state = 'done', made_ms = ?3, reason = NULL, "
        "result = iif(position IS NULL, iif(packs_result, '{\"value\":' || ?2 || '}', ?2), NULL), "
        "arguments = iif(position IS NULL, arguments, NULL) WHERE id IN ("
        "SELECT id FROM calls WHERE " IN_DOUBT " AND " CALL_ID " = ?1 UNION "
        "SELECT id FROM calls WHERE call_id = ?1 AND state != 'done' AND state != 'denied')",
        HW_BIND(HW_TEXT(call_id), HW_TEXT(text), HW_INT(hw_wall_ms())), NULL, err);
}

static int release_charges(hw_txn *txn, const char *call_id, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_txn_query(txn,
                          "SELECT " CHARGE_ID " AS charge FROM calls WHERE " IN_DOUBT
                          " AND " CALL_ID " = ?1 AND " IS_UNSPENT,
                          HW_BIND(HW_TEXT(call_id)), &rows, err);
    HW_JSON_EACH (row, rows)
        rc = rc < 0 ? rc : hw_totals_release(txn, hw_row_text(row, "charge"), err);
    return rc;
}

/* A program's call keeps its row, so that its next try has the same id. */
static int mark_not_made(hw_txn *txn, const char *call_id, hw_error *err)
{
    int rc = release_charges(txn, call_id, err);
    if (rc == 0)
        rc = hw_txn_query(txn,
                          "DELETE FROM calls WHERE " IN_DOUBT " AND position IS NOT NULL "
                          "AND " CALL_ID " = ?",
                          HW_BIND(HW_TEXT(call_id)), NULL, err);
    return rc < 0 ? rc
                  : hw_txn_query(txn,
                                 "UPDATE calls SET state = 'refused', reason = NULL "
                                 "WHERE " IN_DOUBT " AND " CALL_ID " = ?",
                                 HW_BIND(HW_TEXT(call_id)), NULL, err);
}

int hw_unknown_resolve(hw_store *store, const char *call_id, const hw_json *result, hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, HW_TXN_DURABLE, err);
    if (rc == 0)
        rc = find(&txn, call_id, NULL, err);
    if (rc == 0)
        rc = result ? mark_done(&txn, call_id, result, err) : mark_not_made(&txn, call_id, err);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}

/* ---- For the ledger ---- */

int hw_unknown_check_open(hw_txn *txn, int64_t id, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_txn_query(txn, "SELECT 1 FROM calls WHERE id = ? AND state = 'done'",
                          HW_BIND(HW_INT(id)), &rows, err);
    return hw_json_first(rows) ? hw_fail(err, -EALREADY, "the call has already happened") : rc;
}

int hw_unknown_begin_try(hw_txn *txn, int64_t id, const char *run_id, bool packs_result,
                         hw_error *err)
{
    return hw_txn_query(
        txn,
        "UPDATE calls SET tried_by = ?, packs_result = ?, try_ended = 0, "
        "superseded = 0, made_ms = ? WHERE id = ?",
        HW_BIND(HW_TEXT(run_id), HW_INT(packs_result), HW_INT(hw_wall_ms()), HW_INT(id)), NULL,
        err);
}

/* With no `touched_ms` nothing can resume it, and with no lifetime its plan is refused. */
int hw_unknown_keep(hw_txn *txn, const char *lineage, hw_error *err)
{
    HW_AUTO(hw_json) *kept = NULL;
    int rc = hw_txn_query(
        txn,
        "UPDATE lineages SET touched_ms = 0, expires_ms = ?2 + ?3 "
        "WHERE id = ?1 AND expires_ms < ?2 AND EXISTS "
        "(SELECT 1 FROM calls WHERE lineage = ?1 AND " UNRESOLVED ") RETURNING id",
        HW_BIND(HW_TEXT(lineage), HW_INT(hw_wall_ms()), HW_INT(KEPT_AT_A_TIME_MS)), &kept, err);
    if (rc < 0 || !hw_json_first(kept))
        return rc;
    rc = hw_txn_query(txn, "DELETE FROM calls WHERE lineage = ? AND NOT (" UNRESOLVED ")",
                      HW_BIND(HW_TEXT(lineage)), NULL, err);
    return rc < 0 ? rc
                  : hw_txn_query(txn, "DELETE FROM plan_lifetimes WHERE id = ?",
                                 HW_BIND(HW_TEXT(lineage)), NULL, err);
}
