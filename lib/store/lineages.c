#include "store/lineages.h"

#include <stdio.h>
#include <string.h>

#include "base/os/deadline.h"
#include "store/query.h"
#include "store/unknown.h"

#define NEGLIGIBLE_PART 100000
/* A batch holds up every writer, in every process, for a few milliseconds. */
#define PURGE_BATCH 200

typedef struct lease_name {
    char text[sizeof "lineage " + sizeof(hw_id)];
} lease_name;

/* That of a resume. A lineage's first run has only its own, which is named by the same id. */
static lease_name lease_of(const char *id)
{
    lease_name name;
    (void)snprintf(name.text, sizeof name.text, "lineage %s", id);
    return name;
}

int hw_lineage_is_running(const hw_store *store, const char *id, hw_error *err)
{
    int rc = hw_lease_is_held(store->dir, id, err);
    return rc != 0 ? rc : hw_lease_is_held(store->dir, lease_of(id).text, err);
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
    int rc = hw_txn_query(
        txn,
        "SELECT *, " HW_IS_SUSPENDED(
            "lineages.id") " AS suspended FROM lineages "
                           "WHERE caller != '' AND id = "
                           "ifnull((SELECT lineage FROM lineage_runs WHERE id = ?1), ?1)",
        HW_BIND(HW_TEXT(claim->resumes)), &rows, err);
    if (rc < 0)
        return rc;
    const hw_json *row = hw_json_first(rows);
    if (hw_row_int(row, "suspended"))
        return hw_fail(err, -EINVAL,
                       "it has not ended, but waits for a reviewer; `hatchway runs continue` goes "
                       "on with it, and `hatchway runs cancel` ends it");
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

static int add_run(const hw_lineage *lineage, hw_txn *txn, const char *run_id, hw_error *err)
{
    return hw_txn_query(txn, "INSERT INTO lineage_runs VALUES (?, ?)",
                        HW_BIND(HW_TEXT(run_id), HW_TEXT(lineage->id.text)), NULL, err);
}

static int start(hw_txn *txn, const hw_lineage_claim *claim, const char *context, hw_error *err)
{
    int64_t now_ms = hw_wall_ms();
    return hw_txn_query(txn, "INSERT INTO lineages VALUES (?, ?, ?, ?, ?, ?, NULL)",
                        HW_BIND(HW_TEXT(claim->run_id), HW_TEXT(claim->caller),
                                HW_TEXT(claim->submitter), HW_INT(now_ms),
                                HW_INT(now_ms + claim->retention_ms), HW_TEXT(context)),
                        NULL, err);
}

static int touch(const hw_lineage *lineage, hw_txn *txn, const char *context, hw_error *err)
{
    int64_t now_ms = hw_wall_ms();
    return hw_txn_query(txn,
                        "UPDATE lineages SET touched_ms = ?, expires_ms = ?, "
                        "context = ifnull(context, ?) WHERE id = ?",
                        HW_BIND(HW_INT(now_ms), HW_INT(now_ms + lineage->retention_ms),
                                HW_TEXT(context), HW_TEXT(lineage->id.text)),
                        NULL, err);
}

static int resume(hw_lineage *lineage, hw_txn *txn, const hw_lineage_claim *claim,
                  const char *context, hw_error *err)
{
    int rc = find(lineage, txn, claim, context, err);
    if (rc == 0)
        rc = hw_lease_take(&lineage->lease, txn->store->dir, lease_of(lineage->id.text).text, err);
    if (rc == 0)
        rc = hw_lease_is_held(txn->store->dir, lineage->id.text, err);
    if (rc == -EBUSY || rc > 0)
        rc = hw_fail(err, -EINVAL, "it, or a resume of it, is still running");
    if (rc == 0)
        rc = touch(lineage, txn, context, err);
    if (rc == 0)
        rc = add_run(lineage, txn, claim->run_id, err);
    return rc < 0 ? hw_wrap(err, rc, "cannot resume run %s", claim->resumes) : 0;
}

int hw_lineage_join(hw_lineage *lineage, hw_txn *txn, const hw_lineage_claim *claim, hw_error *err)
{
    *lineage = (hw_lineage){ .retention_ms = claim->retention_ms };
    set_id(lineage, claim->run_id);
    hw_digest context;
    int rc = hw_json_digest(claim->context, &context, err);
    if (rc == 0)
        rc = claim->resumes ? resume(lineage, txn, claim, context.hex, err)
                            : start(txn, claim, context.hex, err);
    if (rc == 0)
        lineage->joined_ms = hw_wall_ms();
    return rc;
}

int hw_lineage_add_run(const hw_lineage *lineage, hw_store *store, const char *run_id,
                       hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, HW_TXN_WRITE, err);
    if (rc == 0)
        rc = add_run(lineage, &txn, run_id, err);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}

int hw_lineage_count_with(hw_store *store, const char *id, const char *first, hw_error *err)
{
    return hw_store_query(
        store, HW_TXN_WRITE,
        "UPDATE lineages SET counts_with = ? WHERE id = ? AND counts_with IS NULL",
        HW_BIND(HW_TEXT(first), HW_TEXT(id)), NULL, err);
}

int hw_lineage_find_first(hw_store *store, const char *id, hw_id *out, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_store_query(store, HW_TXN_READ, "SELECT counts_with FROM lineages WHERE id = ?",
                            HW_BIND(HW_TEXT(id)), &rows, err);
    if (rc == 0)
        (void)snprintf(out->text, sizeof out->text, "%s",
                       hw_json_get_text(hw_json_first(rows), "counts_with", id));
    return rc;
}

void hw_lineage_leave(hw_lineage *lineage, hw_store *store)
{
    /* Without this, the lineage expires counting from the run's start: the same for a short run. */
    HW_AUTO_TXN hw_txn txn = { 0 };
    if (lineage->joined_ms &&
        hw_wall_ms() - lineage->joined_ms >= lineage->retention_ms / NEGLIGIBLE_PART &&
        hw_txn_begin(&txn, store, HW_TXN_WRITE, NULL) == 0 && touch(lineage, &txn, NULL, NULL) == 0)
        (void)hw_txn_commit(&txn, NULL);
    lineage->joined_ms = 0;
    hw_lease_release(&lineage->lease);
}

/* One that has ended since it was chosen has a new expiry, and stays. */
static int delete_expired(hw_store *store, const hw_json *ids, hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, HW_TXN_WRITE, err);
    HW_JSON_EACH (id, ids)
        if (rc == 0)
            rc = hw_unknown_keep(&txn, hw_json_text(id), err);
    HW_JSON_EACH (id, ids)
        if (rc == 0)
            rc = hw_txn_query(
                &txn,
                "DELETE FROM lineages WHERE id = ?1 AND expires_ms < ?2 AND NOT " HW_IS_SUSPENDED(
                    "?1"),
                HW_BIND(HW_TEXT(hw_json_text(id)), HW_INT(hw_wall_ms())), NULL, err);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}

int hw_lineage_purge_batch(hw_store *store, int64_t *passed, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_store_query(store, HW_TXN_READ,
                            "SELECT id FROM lineages WHERE expires_ms < ? AND NOT " HW_IS_SUSPENDED(
                                "lineages.id") " "
                                               "ORDER BY expires_ms LIMIT ? OFFSET ?",
                            HW_BIND(HW_INT(hw_wall_ms()), HW_INT(PURGE_BATCH), HW_INT(*passed)),
                            &rows, err);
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
