#include "store/lineage.h"

#include <stdio.h>
#include <string.h>

#include "base/os/deadline.h"

#define NEGLIGIBLE_PART 100000
/* A batch holds up every writer, in every process, for a few milliseconds. */
#define PURGE_BATCH 200

typedef struct lease_name {
    char text[sizeof "lineage " + sizeof(hw_id)];
} lease_name;

/* A run's own id is the name of another lease. */
static lease_name lease_of(const char *id)
{
    lease_name name;
    (void)snprintf(name.text, sizeof name.text, "lineage %s", id);
    return name;
}

int hw_lineage_is_running(const hw_store *store, const char *id, hw_error *err)
{
    return hw_lease_is_held(store, lease_of(id).text, err);
}

static void set_id(hw_lineage *lineage, const char *id)
{
    (void)snprintf(lineage->id.text, sizeof lineage->id.text, "%s", id);
}

static int check_owner(const hw_json *row, const hw_lineage_claim *claim, const char *context,
                       hw_error *err)
{
    if (strcmp(hw_json_get_text(row, "caller", ""), claim->caller) != 0)
        return hw_fail(err, -EINVAL, "it belongs to another caller than '%s'", claim->caller);
    if (!claim->any_submitter &&
        strcmp(hw_json_get_text(row, "submitter", ""), claim->submitter) != 0)
        return hw_fail(err, -EINVAL, "it was sent by another submitter than '%s'",
                       claim->submitter);
    if (strcmp(hw_json_get_text(row, "context", context), context) != 0)
        return hw_fail(err, -EINVAL, "it had another context; give the same one again");
    return 0;
}

static int find(hw_lineage *lineage, hw_txn *txn, const hw_lineage_claim *claim,
                const char *context, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_txn_query(txn,
                          "SELECT lineages.id, caller, submitter, context, expires_ms, touched_ms "
                          "FROM runs JOIN lineages ON lineages.id = lineage WHERE runs.id = ?",
                          HW_BIND(HW_TEXT(claim->resumes)), &rows, err);
    if (rc < 0)
        return rc;
    const hw_json *row = hw_json_first(rows);
    int64_t now_ms = hw_wall_ms();
    if (hw_json_int(hw_json_get(row, "expires_ms"), 0) < now_ms ||
        hw_json_int(hw_json_get(row, "touched_ms"), 0) < now_ms - claim->retention_ms)
        return hw_fail(err, -EINVAL,
                       "the state folder has no such run, or it has expired (state.retention keeps "
                       "runs longer), or it made or applied a plan (`hatchway apply` goes on with "
                       "that)");
    set_id(lineage, hw_json_get_text(row, "id", ""));
    return check_owner(row, claim, context, err);
}

static int take_over(hw_lineage *lineage, hw_txn *txn, const hw_lineage_claim *claim, hw_error *err)
{
    hw_digest context;
    int rc = hw_json_digest(claim->context, &context, err);
    if (rc == 0 && claim->resumes)
        rc = find(lineage, txn, claim, context.hex, err);
    if (rc == 0)
        rc = hw_lease_take(&lineage->lease, lineage->store, lease_of(lineage->id.text).text, err);
    if (rc < 0)
        return rc == -EBUSY ? hw_fail(err, -EINVAL, "it, or a resume of it, is still running") : rc;
    int64_t now_ms = hw_wall_ms();
    return hw_txn_query(txn,
                        "INSERT INTO lineages VALUES (?1, ?2, ?3, ?4, ?5, ?6) "
                        "ON CONFLICT DO UPDATE SET touched_ms = ?4, expires_ms = ?5, "
                        "context = coalesce(context, ?6)",
                        HW_BIND(HW_TEXT(lineage->id.text), HW_TEXT(claim->caller),
                                HW_TEXT(claim->submitter), HW_INT(now_ms),
                                HW_INT(now_ms + claim->retention_ms), HW_TEXT(context.hex)),
                        NULL, err);
}

int hw_lineage_join(hw_lineage *lineage, hw_store *store, const hw_lineage_claim *claim,
                    hw_error *err)
{
    *lineage = (hw_lineage){ .store = store, .retention_ms = claim->retention_ms };
    set_id(lineage, claim->task ? claim->task->id.text : claim->run_id);
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, HW_TXN_WRITE, err);
    if (rc == 0 && !claim->task)
        rc = take_over(lineage, &txn, claim, err);
    if (rc == 0)
        rc = hw_txn_query(&txn, "INSERT INTO runs VALUES (?, ?)",
                          HW_BIND(HW_TEXT(claim->run_id), HW_TEXT(lineage->id.text)), NULL, err);
    if (rc == 0)
        rc = hw_txn_commit(&txn, err);
    if (rc < 0)
        return claim->resumes ? hw_wrap(err, rc, "cannot resume run %s", claim->resumes) : rc;
    lineage->joined_ms = claim->task ? 0 : hw_wall_ms();
    return 0;
}

void hw_lineage_leave(hw_lineage *lineage)
{
    /* Without this, the lineage expires counting from the run's start: the same for a short run. */
    int64_t now_ms = hw_wall_ms();
    if (lineage->joined_ms &&
        now_ms - lineage->joined_ms >= lineage->retention_ms / NEGLIGIBLE_PART)
        (void)hw_store_query(lineage->store, HW_TXN_WRITE,
                             "UPDATE lineages SET touched_ms = ?, expires_ms = ? WHERE id = ?",
                             HW_BIND(HW_INT(now_ms), HW_INT(now_ms + lineage->retention_ms),
                                     HW_TEXT(lineage->id.text)),
                             NULL, NULL);
    hw_lease_release(&lineage->lease);
}

/* One that has ended since it was chosen has a new expiry, and stays. */
static int delete_expired(hw_store *store, const hw_json *ids, hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, HW_TXN_WRITE, err);
    HW_JSON_EACH (id, ids)
        if (rc == 0)
            rc = hw_txn_query(&txn, "DELETE FROM lineages WHERE id = ? AND expires_ms < ?",
                              HW_BIND(HW_TEXT(hw_json_text(id)), HW_INT(hw_wall_ms())), NULL, err);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}

int hw_lineage_purge_batch(hw_store *store, int64_t *passed, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_store_query(
        store, HW_TXN_READ,
        "SELECT id FROM lineages WHERE expires_ms < ? ORDER BY expires_ms LIMIT ? OFFSET ?",
        HW_BIND(HW_INT(hw_wall_ms()), HW_INT(PURGE_BATCH), HW_INT(*passed)), &rows, err);
    HW_AUTO(hw_json) *ended = hw_json_new_array();
    HW_JSON_EACH (row, rows) {
        if (hw_lineage_is_running(store, hw_json_get_text(row, "id", ""), NULL) == 0)
            hw_json_append(ended, hw_json_take(row, "id"));
        else
            ++*passed;
    }
    if (rc == 0 && hw_json_first(ended))
        rc = delete_expired(store, ended, err);
    return rc < 0 ? rc : hw_json_count(rows) == PURGE_BATCH;
}
