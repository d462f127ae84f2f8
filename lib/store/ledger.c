#include "store/ledger.h"

#include <string.h>

#include "base/deadline.h"

#define NEGLIGIBLE_PART 100000

typedef struct earlier_call {
    int64_t entry;
    const char *tool;
    const char *identity;
    bool done;
    bool met; /* this run has made the same call */
} earlier_call;

struct hw_ledger {
    hw_store *store;
    char *lineage;
    int64_t retention_ms;
    hw_lease lease;
    int64_t joined_ms; /* 0 until it has */

    hw_json *rows; /* owns the strings of `earlier` */
    pthread_mutex_t mutex;
    earlier_call *earlier; /* by identity, and then in the order in which they were made */
    size_t count;
    hw_json *unmet; /* tool: how many of its earlier calls */
};

/* A run's own id is the name of another lease. */
static char *lease_name(const char *lineage)
{
    return hw_format("lineage %s", lineage);
}

static int purge(hw_txn *txn, hw_error *err)
{
    HW_AUTO(hw_json) *expired = NULL;
    int rc = hw_txn_query(txn, "SELECT id FROM lineages WHERE expires_ms < ?",
                          HW_BIND(HW_INT(hw_wall_ms())), &expired, err);
    HW_JSON_EACH (row, expired) {
        const char *id = hw_json_get_text(row, "id", "");
        HW_AUTO_FREE char *name = lease_name(id);
        if (rc == 0 && name && hw_lease_is_held(txn->store, name, NULL) == 0)
            rc = hw_txn_query(txn, "DELETE FROM lineages WHERE id = ?", HW_BIND(HW_TEXT(id)), NULL,
                              err);
    }
    return rc;
}

int hw_ledger_purge(hw_store *store, hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, HW_TXN_WRITE, err);
    if (rc == 0)
        rc = purge(&txn, err);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}

static int find_lineage(hw_txn *txn, const hw_ledger_claim *claim, char **out, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int64_t now_ms = hw_wall_ms();
    int rc = hw_txn_query(
        txn,
        "SELECT lineages.id, caller, submitter FROM runs JOIN lineages ON lineages.id = lineage "
        "WHERE runs.id = ? AND expires_ms >= ? AND touched_ms >= ?",
        HW_BIND(HW_TEXT(claim->resumes), HW_INT(now_ms), HW_INT(now_ms - claim->retention_ms)),
        &rows, err);
    if (rc < 0)
        return rc;
    const hw_json *row = hw_json_first(rows);
    if (!row)
        return hw_fail(err, -EINVAL,
                       "the state folder has no such run, or it has expired (state.retention keeps "
                       "runs longer), or it made or applied a plan (`hatchway apply` goes on with "
                       "that)");
    if (strcmp(hw_json_get_text(row, "caller", ""), claim->caller) != 0)
        return hw_fail(err, -EINVAL, "it belongs to another caller than '%s'", claim->caller);
    if (!claim->any_submitter &&
        strcmp(hw_json_get_text(row, "submitter", ""), claim->submitter) != 0)
        return hw_fail(err, -EINVAL, "it was sent by another submitter than '%s'",
                       claim->submitter);
    *out = strdup(hw_json_get_text(row, "id", ""));
    return 0;
}

static int take_lease(hw_ledger *ledger, hw_error *err)
{
    HW_AUTO_FREE char *name = ledger->lineage ? lease_name(ledger->lineage) : NULL;
    int rc = name ? hw_lease_take(&ledger->lease, ledger->store, name, err) : hw_fail_memory(err);
    return rc == -EBUSY ? hw_fail(err, -EINVAL, "it, or a resume of it, is still running") : rc;
}

static int join(hw_ledger *ledger, hw_txn *txn, const hw_ledger_claim *claim, hw_error *err)
{
    int64_t now_ms = hw_wall_ms();
    int rc = hw_txn_query(txn,
                          "INSERT INTO lineages VALUES (?1, ?2, ?3, ?4, ?5) "
                          "ON CONFLICT DO UPDATE SET touched_ms = ?4, expires_ms = ?5",
                          HW_BIND(HW_TEXT(ledger->lineage), HW_TEXT(claim->caller),
                                  HW_TEXT(claim->submitter), HW_INT(now_ms),
                                  HW_INT(now_ms + claim->retention_ms)),
                          NULL, err);
    if (rc == 0)
        rc = hw_txn_query(txn, "INSERT INTO runs VALUES (?, ?)",
                          HW_BIND(HW_TEXT(claim->run_id), HW_TEXT(ledger->lineage)), NULL, err);
    if (rc == 0 && claim->resumes)
        rc = hw_txn_query(txn,
                          "SELECT id, tool, identity, result IS NOT NULL AS done FROM effects "
                          "WHERE lineage = ? ORDER BY identity, id",
                          HW_BIND(HW_TEXT(ledger->lineage)), &ledger->rows, err);
    return rc;
}

static int64_t unmet(const hw_ledger *ledger, const char *tool)
{
    return hw_json_int(hw_json_get(ledger->unmet, tool), 0);
}

static int index_earlier_calls(hw_ledger *ledger, hw_error *err)
{
    ledger->unmet = hw_json_new_object();
    ledger->earlier = calloc(hw_json_count(ledger->rows) + 1, sizeof *ledger->earlier);
    if (!ledger->earlier)
        return hw_fail_memory(err);
    HW_JSON_EACH (row, ledger->rows) {
        const char *tool = hw_json_get_text(row, "tool", "");
        ledger->earlier[ledger->count++] = (earlier_call){
            .entry = hw_json_int(hw_json_get(row, "id"), 0),
            .tool = tool,
            .identity = hw_json_get_text(row, "identity", ""),
            .done = hw_json_int(hw_json_get(row, "done"), 0) != 0,
        };
        hw_json_put_int(ledger->unmet, tool, unmet(ledger, tool) + 1);
    }
    return hw_json_is_whole(ledger->unmet) ? 0 : hw_fail_memory(err);
}

static int enter(hw_ledger *ledger, const hw_ledger_claim *claim, hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, ledger->store, HW_TXN_WRITE, err);
    if (rc == 0 && claim->resumes)
        rc = find_lineage(&txn, claim, &ledger->lineage, err);
    else if (rc == 0)
        ledger->lineage = strdup(claim->run_id);
    if (rc == 0)
        rc = take_lease(ledger, err);
    if (rc == 0)
        rc = purge(&txn, err);
    if (rc == 0)
        rc = join(ledger, &txn, claim, err);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}

int hw_ledger_open(hw_store *store, const hw_ledger_claim *claim, hw_ledger **out, hw_error *err)
{
    HW_AUTO(hw_ledger) *ledger = calloc(1, sizeof *ledger);
    if (!ledger)
        return hw_fail_memory(err);
    ledger->store = store;
    ledger->retention_ms = claim->retention_ms;
    pthread_mutex_init(&ledger->mutex, NULL);

    int rc = enter(ledger, claim, err);
    if (rc < 0)
        return claim->resumes ? hw_wrap(err, rc, "cannot resume run %s", claim->resumes) : rc;
    ledger->joined_ms = hw_wall_ms();
    rc = index_earlier_calls(ledger, err);
    if (rc == 0)
        *out = HW_TAKE(ledger);
    return rc;
}

static int transact(hw_store *store, hw_txn_mode mode, const char *sql, const hw_sql_value *values,
                    hw_json **rows, hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, mode, err);
    if (rc == 0)
        rc = hw_txn_query(&txn, sql, values, rows, err);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}

void hw_ledger_close(hw_ledger *ledger)
{
    if (!ledger)
        return;
    /* Without this, the lineage expires counting from the run's start: the same for a short run. */
    int64_t now_ms = hw_wall_ms();
    if (ledger->joined_ms && now_ms - ledger->joined_ms >= ledger->retention_ms / NEGLIGIBLE_PART)
        (void)transact(ledger->store, HW_TXN_WRITE,
                       "UPDATE lineages SET touched_ms = ?, expires_ms = ? WHERE id = ?",
                       HW_BIND(HW_INT(now_ms), HW_INT(now_ms + ledger->retention_ms),
                               HW_TEXT(ledger->lineage)),
                       NULL, NULL);
    hw_lease_release(&ledger->lease);
    hw_json_free(ledger->rows);
    hw_json_free(ledger->unmet);
    free(ledger->earlier);
    free(ledger->lineage);
    free(ledger);
}

static size_t first_with(const hw_ledger *ledger, const char *identity)
{
    size_t low = 0;
    for (size_t high = ledger->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(ledger->earlier[middle].identity, identity) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void meet(hw_ledger *ledger, earlier_call *call)
{
    if (!call->met)
        hw_json_put_int(ledger->unmet, call->tool, unmet(ledger, call->tool) - 1);
    call->met = true;
}

/*
 * Finished calls are used up first, whatever their order: a retry that succeeded after an unknown
 * attempt is the one to replay.
 */
static hw_precedent classify(hw_ledger *ledger, const char *tool, const char *identity,
                             int64_t *entry)
{
    HW_LOCK(&ledger->mutex);
    bool unknown = false;
    for (size_t i = first_with(ledger, identity);
         i < ledger->count && strcmp(ledger->earlier[i].identity, identity) == 0; i++) {
        earlier_call *call = &ledger->earlier[i];
        if (call->done && (call->met || *entry))
            continue;
        if (call->done)
            *entry = call->entry;
        unknown |= !call->done;
        meet(ledger, call);
    }
    if (*entry)
        return HW_PRECEDENT_DONE;
    if (unknown)
        return HW_PRECEDENT_UNKNOWN;
    return unmet(ledger, tool) > 0 ? HW_PRECEDENT_DIVERGED : HW_PRECEDENT_NONE;
}

int hw_ledger_match(hw_ledger *ledger, const char *tool, const char *identity, hw_precedent *out,
                    hw_json **result, hw_error *err)
{
    int64_t entry = 0;
    *out = classify(ledger, tool, identity, &entry);
    if (*out != HW_PRECEDENT_DONE)
        return 0;
    HW_AUTO(hw_json) *rows = NULL;
    int rc = transact(ledger->store, HW_TXN_READ, "SELECT result FROM effects WHERE id = ?",
                      HW_BIND(HW_INT(entry)), &rows, err);
    if (rc == 0 &&
        hw_json_parse_text(hw_json_get_text(hw_json_first(rows), "result", ""), result, err) < 0)
        return hw_wrap(err, -EIO, "the ledger's record of an earlier result is damaged");
    return rc;
}

int hw_ledger_begin(hw_ledger *ledger, const char *tool, const char *identity, int64_t *entry,
                    hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc =
        transact(ledger->store, HW_TXN_DURABLE,
                 "INSERT INTO effects (lineage, tool, identity) VALUES (?, ?, ?) RETURNING id",
                 HW_BIND(HW_TEXT(ledger->lineage), HW_TEXT(tool), HW_TEXT(identity)), &rows, err);
    if (rc == 0)
        *entry = hw_json_int(hw_json_get(hw_json_first(rows), "id"), 0);
    return rc;
}

/* Neither of these needs a sync: if one is lost the call is unknown, which errs on the safe side.
 */
int hw_ledger_finish(hw_ledger *ledger, int64_t entry, const hw_json *result, hw_error *err)
{
    HW_AUTO_FREE char *text = hw_json_print(result);
    if (!text)
        return hw_fail_memory(err);
    return transact(ledger->store, HW_TXN_WRITE, "UPDATE effects SET result = ? WHERE id = ?",
                    HW_BIND(HW_TEXT(text), HW_INT(entry)), NULL, err);
}

int hw_ledger_withdraw(hw_ledger *ledger, int64_t entry, hw_error *err)
{
    return transact(ledger->store, HW_TXN_WRITE, "DELETE FROM effects WHERE id = ?",
                    HW_BIND(HW_INT(entry)), NULL, err);
}
