#include "store/votes.h"

#include "base/os/deadline.h"
#include "store/changes.h"
#include "store/query.h"

#define LOCK_RETRY_MS 5

int hw_ballot_read(hw_store *store, const char *request_id, hw_ballot *out, hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    HW_AUTO(hw_json) *votes = NULL;
    HW_AUTO(hw_json) *edits = NULL;
    int rc = hw_txn_begin(&txn, store, HW_TXN_READ, err);
    if (rc == 0)
        rc = hw_txn_query(&txn,
                          "SELECT vote FROM approval_votes WHERE request_id = ? AND submitter "
                          "NOT IN (SELECT submitter FROM revocations) ORDER BY rowid",
                          HW_BIND(HW_TEXT(request_id)), &votes, err);
    if (rc == 0)
        rc = hw_txn_query(&txn, "SELECT edit FROM approval_edits WHERE request_id = ?",
                          HW_BIND(HW_TEXT(request_id)), &edits, err);
    hw_txn_rollback(&txn);

    HW_AUTO_BALLOT hw_ballot ballot = { .votes = hw_json_new_array() };
    if (rc == 0 && hw_json_first(edits))
        rc = hw_json_parse_text(hw_row_text(hw_json_first(edits), "edit"), &ballot.edit, err);
    HW_JSON_EACH (row, votes) {
        hw_json *vote = NULL;
        if (rc == 0)
            rc = hw_json_parse_text(hw_row_text(row, "vote"), &vote, err);
        hw_json_append(ballot.votes, vote);
    }
    if (rc < 0 || !hw_json_is_whole(ballot.votes))
        return rc < 0 ? rc : hw_fail_memory(err);
    *out = (hw_ballot){ HW_TAKE(ballot.votes), HW_TAKE(ballot.edit) };
    return 0;
}

void hw_ballot_clear(hw_ballot *ballot)
{
    hw_json_free(HW_TAKE(ballot->votes));
    hw_json_free(HW_TAKE(ballot->edit));
}

/* Not a transaction: an edit is judged meanwhile, which must not hold up every other writer. */
int hw_ballot_lock(hw_store *store, const char *request_id, hw_lease *lease, hw_error *err)
{
    HW_AUTO_FREE char *name = hw_format("deciding %s", request_id);
    if (!name)
        return hw_fail_memory(err);
    hw_deadline deadline = hw_deadline_in(HW_SQL_PATIENCE_MS, store->cancel_fd);
    int rc;
    while ((rc = hw_lease_take(lease, store->dir, name, err)) == -EBUSY) {
        (void)hw_poll(NULL, 0, hw_deadline_within(deadline, LOCK_RETRY_MS));
        if (hw_deadline_check(deadline) < 0)
            return hw_fail(err, rc, "another process is deciding the request; try again");
    }
    return rc;
}

static int check_waiting(hw_txn *txn, const char *request_id, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_txn_query(txn,
                          "SELECT 1 FROM approval_requests WHERE id = ? AND state = 'waiting' "
                          "AND expires_ms > ?",
                          HW_BIND(HW_TEXT(request_id), HW_INT(hw_wall_ms())), &rows, err);
    if (rc == 0 && !hw_json_first(rows))
        return hw_fail(err, -EALREADY, "request %s is no longer waiting", request_id);
    return rc;
}

static int write_edit(hw_txn *txn, const char *request_id, const hw_json *edit, hw_error *err)
{
    HW_AUTO_FREE char *text = hw_json_print(edit);
    int rc = text ? hw_txn_query(txn, "DELETE FROM approval_votes WHERE request_id = ?",
                                 HW_BIND(HW_TEXT(request_id)), NULL, err)
                  : hw_fail_memory(err);
    return rc < 0 ? rc
                  : hw_txn_query(txn, "INSERT OR REPLACE INTO approval_edits VALUES (?, ?)",
                                 HW_BIND(HW_TEXT(request_id), HW_TEXT(text)), NULL, err);
}

int hw_ballot_write(hw_store *store, const char *request_id, const hw_ballot_change *change,
                    hw_error *err)
{
    HW_AUTO_FREE char *vote = hw_json_print(change->vote);
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = vote ? hw_txn_begin(&txn, store, HW_TXN_DURABLE, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = check_waiting(&txn, request_id, err);
    if (rc == 0 && change->edit)
        rc = write_edit(&txn, request_id, change->edit, err);
    if (rc == 0) /* what it replaces is the vote of a revoked token of that name */
        rc = hw_txn_query(&txn, "INSERT OR REPLACE INTO approval_votes VALUES (?, ?, ?, ?)",
                          HW_BIND(HW_TEXT(request_id), HW_TEXT(change->person),
                                  HW_TEXT(change->submitter), HW_TEXT(vote)),
                          NULL, err);
    if (rc == 0)
        rc = hw_txn_commit(&txn, err);
    if (rc == 0)
        hw_changes_announce(store->changes);
    return rc;
}

int hw_ballot_list_waiting(hw_store *store, const char *after, int64_t limit, hw_json **rows,
                           hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    HW_AUTO(hw_json) *start = NULL;
    int rc = hw_txn_begin(&txn, store, HW_TXN_READ, err);
    if (rc == 0 && after)
        rc = hw_txn_query(&txn, "SELECT rowid AS place FROM approval_requests WHERE id = ?",
                          HW_BIND(HW_TEXT(after)), &start, err);
    if (rc < 0)
        return rc;
    if (after && !hw_json_first(start))
        return hw_fail(err, -ENOENT, "there is no request '%.64s' to list from", after);
    return hw_txn_query(
        &txn,
        "SELECT id FROM approval_requests INDEXED BY approval_requests_by_state "
        "WHERE state = 'waiting' AND rowid > ? AND expires_ms > ? ORDER BY rowid LIMIT ?",
        HW_BIND(HW_INT(hw_row_int(hw_json_first(start), "place")), HW_INT(hw_wall_ms()),
                HW_INT(limit)),
        rows, err);
}
