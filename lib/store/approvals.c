#include "store/approvals.h"

#include "store/changes.h"
#include "store/query.h"

#include <string.h>

#include "base/os/deadline.h"

/* A decision from just before a request's expiry has reached its run by then. */
#define COLLECTED_WITHIN_MS 60000

static int commit_and_announce(hw_txn *txn, hw_error *err)
{
    hw_changes *changes = txn->store->changes;
    int rc = hw_txn_commit(txn, err);
    hw_changes_announce(changes);
    return rc;
}

static int purge(hw_txn *txn, int64_t retention_ms, hw_error *err)
{
    return hw_txn_query(txn, "DELETE FROM approval_requests WHERE expires_ms < ? AND NOT held",
                        HW_BIND(HW_INT(hw_wall_ms() - retention_ms)), NULL, err);
}

int hw_approval_queue_purge(hw_store *store, int64_t retention_ms, hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, HW_TXN_WRITE, err);
    if (rc == 0)
        rc = purge(&txn, retention_ms, err);
    if (rc == 0) /* those that a killed run left */
        rc = hw_txn_query(
            &txn,
            "UPDATE approval_requests SET request = '', edit_form = '', decision = NULL "
            "WHERE request != '' AND NOT held AND (state = 'closed' OR expires_ms < ?)",
            HW_BIND(HW_INT(hw_wall_ms() - COLLECTED_WITHIN_MS)), NULL, err);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}

int hw_approval_queue_add(hw_store *store, const hw_approval_queue_entry *entry,
                          int64_t retention_ms, hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, HW_TXN_WRITE, err);
    if (rc == 0)
        rc = purge(&txn, retention_ms, err);
    if (rc == 0)
        rc = hw_txn_query(
            &txn,
            "INSERT INTO approval_requests (id, run_id, expires_ms, request, edit_form) "
            "VALUES (?, ?, ?, ?, ?)",
            HW_BIND(HW_TEXT(entry->request_id), HW_TEXT(entry->run_id), HW_INT(entry->expires_ms),
                    HW_TEXT(entry->request), HW_TEXT(entry->edit_form)),
            NULL, err);
    return rc < 0 ? rc : commit_and_announce(&txn, err);
}

int hw_approval_queue_is_waiting(hw_store *store, const char *request_id, hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_txn_begin(&txn, store, HW_TXN_READ, err);
    if (rc == 0)
        rc =
            hw_txn_query(&txn, "SELECT 1 FROM approval_requests WHERE id = ? AND state = 'waiting'",
                         HW_BIND(HW_TEXT(request_id)), &rows, err);
    return rc < 0 ? rc : hw_json_first(rows) != NULL;
}

int hw_approval_queue_peek(hw_store *store, const char *request_id, hw_json **decision,
                           hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_store_query(store, HW_TXN_READ,
                            "SELECT decision FROM approval_requests WHERE id = ? AND request != ''",
                            HW_BIND(HW_TEXT(request_id)), &rows, err);
    if (rc < 0 || !hw_json_first(rows))
        return rc < 0 ? rc : hw_fail(err, -ENOENT, "the request is gone from the queue");
    const char *text = hw_json_get_text(hw_json_first(rows), "decision", NULL);
    *decision = NULL;
    return text && hw_json_parse_text(text, decision, err) < 0 ? -EIO : 0;
}

/* Only its state stays: the rest is large, and may hold secrets. */
int hw_approval_queue_spend(hw_txn *txn, const char *request_id, hw_error *err)
{
    return hw_txn_query(txn,
                        "UPDATE approval_requests SET decision = NULL, request = '', held = 0, "
                        "edit_form = '', state = iif(state = 'waiting', 'closed', state) "
                        "WHERE id = ?",
                        HW_BIND(HW_TEXT(request_id)), NULL, err);
}

int hw_approval_queue_close(hw_store *store, const char *request_id, hw_json **decision,
                            hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_txn_begin(&txn, store, HW_TXN_WRITE, err);
    if (rc == 0)
        rc = hw_txn_query(&txn, "SELECT decision FROM approval_requests WHERE id = ?",
                          HW_BIND(HW_TEXT(request_id)), &rows, err);
    if (rc == 0)
        rc = hw_approval_queue_spend(&txn, request_id, err);
    if (rc == 0)
        rc = commit_and_announce(&txn, err);
    if (rc < 0)
        return rc;
    const char *text = hw_json_get_text(hw_json_first(rows), "decision", NULL);
    *decision = NULL;
    return text ? hw_json_parse_text(text, decision, err) : 0;
}

/* 1, 0 or a negative errno. */
static int has_live_run(const hw_store *store, const hw_json *row, hw_error *err)
{
    return hw_row_int(row, "held") ? 1
                                   : hw_lease_is_held(store->dir, hw_row_text(row, "run_id"), err);
}

/* -EALREADY unless the request of this row can still be decided. */
static int check_open(const hw_store *store, const hw_json *row, hw_error *err)
{
    const char *id = hw_row_text(row, "id");
    const char *state = hw_row_text(row, "state");
    if (strcmp(state, "approved") == 0 || strcmp(state, "denied") == 0)
        return hw_fail(err, -EALREADY, "request %s is already %s", id, state);
    if (hw_json_int(hw_json_get(row, "expires_ms"), 0) <= hw_wall_ms())
        return hw_fail(err, -EALREADY, "request %s has expired", id);
    int alive = has_live_run(store, row, err);
    if (alive <= 0)
        return alive ? alive : hw_fail(err, -EALREADY, "request %s is void: its run has ended", id);
    if (strcmp(state, "waiting") != 0)
        return hw_fail(err, -EALREADY, "request %s is no longer waiting", id);
    return 0;
}

static int parse_request(const hw_json *row, hw_json **out, hw_error *err)
{
    static const char *const large[] = { "arguments", "calls", NULL };
    const char *text = hw_row_text(row, "request");
    return hw_json_parse_partly(text, strlen(text), NULL,
                                &(hw_json_unparsed){ large, 1, SIZE_MAX, NULL }, out, err);
}

/* `request` and `edit_form` may both be NULL. */
static int find_open(hw_txn *txn, const char *request_id, hw_json **request, hw_json **edit_form,
                     hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_txn_query(txn, "SELECT * FROM approval_requests WHERE id = ?",
                          HW_BIND(HW_TEXT(request_id)), &rows, err);
    if (rc < 0)
        return rc;
    const hw_json *row = hw_json_first(rows);
    if (!row)
        return hw_fail(err, -ENOENT, "the state folder has no request '%.64s'", request_id);
    rc = check_open(txn->store, row, err);
    if (rc < 0 || !request)
        return rc;
    rc = parse_request(row, request, err);
    return rc < 0 ? rc : hw_json_parse_text(hw_row_text(row, "edit_form"), edit_form, err);
}

int hw_approval_queue_find(hw_store *store, const char *request_id, hw_json **request,
                           hw_json **edit_form, hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, HW_TXN_READ, err);
    return rc < 0 ? rc : find_open(&txn, request_id, request, edit_form, err);
}

int hw_approval_queue_decide(hw_store *store, const char *request_id, const hw_json *decision,
                             const char *submitter, hw_error *err)
{
    HW_AUTO_FREE char *text = hw_json_print(decision);
    const char *state = hw_json_is_true(hw_json_get(decision, "approved")) ? "approved" : "denied";
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = text ? hw_txn_begin(&txn, store, HW_TXN_DURABLE, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = find_open(&txn, request_id, NULL, NULL, err);
    if (rc == 0)
        rc = hw_txn_query(
            &txn,
            "UPDATE approval_requests SET state = ?, decision = ?, decided_by = ? WHERE id = ?",
            HW_BIND(HW_TEXT(state), HW_TEXT(text), HW_TEXT(submitter), HW_TEXT(request_id)), NULL,
            err);
    return rc < 0 ? rc : commit_and_announce(&txn, err);
}

int hw_approval_queue_reopen(hw_txn *txn, const char *submitter, hw_error *err)
{
    return hw_txn_query(txn,
                        "UPDATE approval_requests SET state = 'waiting', decision = NULL "
                        "WHERE state = 'approved' AND held AND (decided_by = ?1 OR "
                        "id IN (SELECT request_id FROM approval_votes WHERE submitter = ?1))",
                        HW_BIND(HW_TEXT(submitter)), NULL, err);
}

static int add_if_open(const hw_store *store, const hw_json *row, hw_json *requests, hw_error *err)
{
    hw_json *request = NULL;
    int rc = check_open(store, row, err);
    if (rc == 0)
        rc = parse_request(row, &request, err);
    if (rc == 0 && !hw_json_append(requests, request))
        return hw_fail_memory(err);
    return rc == -EALREADY ? 0 : rc;
}

int hw_approval_queue_list(hw_store *store, hw_json **requests, hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    HW_AUTO(hw_json) *rows = NULL;
    HW_AUTO(hw_json) *open = hw_json_new_array();
    int rc = open ? hw_txn_begin(&txn, store, HW_TXN_READ, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = hw_txn_query(&txn,
                          "SELECT * FROM approval_requests "
                          "WHERE expires_ms > ? AND state = 'waiting' ORDER BY rowid",
                          HW_BIND(HW_INT(hw_wall_ms())), &rows, err);
    HW_JSON_EACH (row, rows)
        if (rc == 0)
            rc = add_if_open(store, row, open, err);
    if (rc == 0)
        *requests = HW_TAKE(open);
    return rc;
}

int hw_approval_queue_count(hw_store *store, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    /* Those of suspended runs may be thousands, so they are counted in an index, unsorted. */
    int rc =
        hw_store_query(store, HW_TXN_READ,
                       "SELECT run_id, held, count(*) AS count FROM approval_requests "
                       "WHERE state = 'waiting' AND held = 0 AND expires_ms > ?1 GROUP BY run_id "
                       "UNION ALL SELECT '', 1, count(*) FROM approval_requests "
                       "WHERE state = 'waiting' AND held IN (1, 2) AND expires_ms > ?1",
                       HW_BIND(HW_INT(hw_wall_ms())), &rows, err);
    int count = 0;
    HW_JSON_EACH (row, rows) {
        rc = has_live_run(store, row, err);
        if (rc < 0)
            return rc;
        count += rc * (int)hw_json_int(hw_json_get(row, "count"), 0);
    }
    return rc < 0 ? rc : count;
}
