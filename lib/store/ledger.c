#include "store/ledger.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/os/deadline.h"
#include "store/approvals.h"
#include "store/continuity.h"
#include "store/lineages.h"
#include "store/query.h"
#include "store/totals.h"
#include "store/unknown.h"

/* Until then, the same call again is taken for part of a correction. */
#define RECENT_MS (INT64_C(3600) * 1000)
#define MOST_OPEN_CALLS 10000

#define ENTRY_COLUMNS                                                                              \
    "id, lineage, tool, identity, state, call_id, edited_identity, approved, subjects, made_ms"
#define LOADED_COLUMNS                                                                             \
    ENTRY_COLUMNS ", charged_as, packs_result, length(CAST(result AS BLOB)) AS "                   \
                  "result_bytes, " HW_IS_SUSPENDED("calls.lineage") " AS suspended"
#define COPIED_COLUMNS                                                                             \
    "tool, identity, result, state, call_id, edited_identity, approved, subjects, arguments, "     \
    "reason, charged_as, packs_result"

struct hw_ledger {
    hw_store store;
    hw_id lineage;
    bool reads_lineage, is_named;
    hw_digest key;
    const char *conversation; /* `key`, or NULL */
    hw_json *tools;           /* its keys are the names in the entries that were loaded */

    pthread_mutex_t mutex;
    hw_json *unconfirmed; /* ids */
    int64_t last_change;  /* the id of the latest call that this run has itself finished */
};

static const char *const state_names[] = {
    [HW_LEDGER_REFUSED] = "refused", [HW_LEDGER_FAILED] = "failed", [HW_LEDGER_UNKNOWN] = "unknown",
    [HW_LEDGER_DONE] = "done",       [HW_LEDGER_DENIED] = "denied",
};

int hw_conversation_key(const hw_ledger_claim *claim, hw_digest *out, hw_error *err)
{
    HW_AUTO(hw_json) *parts = hw_json_new_array();
    hw_json_append(parts, hw_json_new_text(claim->conversation));
    hw_json_append(parts, hw_json_new_text(claim->caller));
    hw_json_append(parts, hw_json_new_text(claim->submitter));
    hw_json_append(parts, hw_json_borrow(claim->context));
    return hw_json_digest(parts, out, err);
}

int hw_ledger_open(hw_store *store, const hw_ledger_claim *claim, hw_ledger **out, hw_error *err)
{
    HW_AUTO(hw_ledger) *ledger = malloc(sizeof *ledger);
    if (!ledger)
        return hw_fail_memory(err);
    *ledger = (hw_ledger){
        .store = *store,
        .lineage = claim->lineage,
        .reads_lineage = claim->reads_lineage,
        .is_named = claim->is_named,
        .tools = hw_json_new_object(),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .unconfirmed = hw_json_new_array(),
    };
    ledger->conversation = claim->conversation ? ledger->key.hex : NULL;
    int rc = claim->conversation ? hw_conversation_key(claim, &ledger->key, err) : 0;
    if (rc == 0)
        *out = HW_TAKE(ledger);
    return rc;
}

void hw_ledger_close(hw_ledger *ledger)
{
    if (!ledger)
        return;
    hw_json_free(ledger->tools);
    hw_json_free(ledger->unconfirmed);
    free(ledger);
}

bool hw_ledger_reads_lineage(const hw_ledger *ledger)
{
    return ledger->reads_lineage;
}

int hw_ledger_has_forgotten(hw_ledger *ledger, hw_error *err)
{
    hw_continuity_query query = { ledger->lineage.text, ledger->conversation, ledger->is_named };
    return hw_continuity_is_broken(&ledger->store, &query, err);
}

/* ---- Reading ---- */

static hw_ledger_state state_named(const char *name)
{
    for (size_t i = 0; i < HW_COUNT(state_names); i++)
        if (strcmp(name, state_names[i]) == 0)
            return (hw_ledger_state)i;
    return HW_LEDGER_UNKNOWN;
}

static void copy_column(char *out, size_t size, const hw_json *row, const char *column)
{
    (void)snprintf(out, size, "%s", hw_json_get_text(row, column, ""));
}

static int read_entry(hw_ledger *ledger, const hw_json *row, hw_ledger_entry *entry, hw_error *err)
{
    const char *tool = hw_json_get_text(row, "tool", "");
    if (!hw_json_get(ledger->tools, tool) && !hw_json_add(ledger->tools, tool, hw_json_new_null()))
        return hw_fail_memory(err);
    *entry = (hw_ledger_entry){
        .id = hw_json_int(hw_json_get(row, "id"), 0),
        .state = state_named(hw_json_get_text(row, "state", "")),
        .tool = hw_json_key(hw_json_get(ledger->tools, tool)),
        .approved = hw_json_int(hw_json_get(row, "approved"), 0) != 0,
        .packs_result = hw_row_int(row, "packs_result") != 0,
        .result_bytes = (size_t)hw_json_int(hw_json_get(row, "result_bytes"), 0),
    };
    copy_column(entry->identity.hex, sizeof entry->identity, row, "identity");
    copy_column(entry->edited_identity.hex, sizeof entry->edited_identity, row, "edited_identity");
    copy_column(entry->call_id, sizeof entry->call_id, row, "call_id");
    copy_column(entry->charged_as, sizeof entry->charged_as, row, "charged_as");
    copy_column(entry->subjects, sizeof entry->subjects, row, "subjects");
    return 0;
}

/* `running` remembers the answer for each lineage. If in doubt it has ended, which is safer. */
static hw_ledger_origin origin_of(const hw_ledger *ledger, const hw_json *row, hw_json *running)
{
    const char *lineage = hw_json_get_text(row, "lineage", "");
    int64_t made_ms = hw_json_int(hw_json_get(row, "made_ms"), 0);
    if (strcmp(lineage, ledger->lineage.text) == 0 && ledger->reads_lineage)
        return HW_FROM_LINEAGE;
    if (strcmp(lineage, ledger->lineage.text) == 0)
        return made_ms ? HW_FROM_RECENT_PROGRAM : HW_FROM_OLD_PROGRAM;
    if (!hw_json_get(running, lineage))
        hw_json_put_bool(running, lineage,
                         hw_row_int(row, "suspended") ||
                             hw_lineage_is_running(&ledger->store, lineage, NULL) == 1);
    if (hw_json_is_true(hw_json_get(running, lineage)))
        return HW_FROM_RUNNING_PROGRAM;
    return made_ms > hw_wall_ms() - RECENT_MS ? HW_FROM_RECENT_PROGRAM : HW_FROM_OLD_PROGRAM;
}

static int query_entries(hw_ledger *ledger, hw_json **lineage, hw_json **open, hw_error *err)
{
    const char *id = ledger->lineage.text;
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, &ledger->store, HW_TXN_READ, err);
    if (rc == 0 && ledger->reads_lineage)
        rc = hw_txn_query(&txn, "SELECT " LOADED_COLUMNS " FROM calls WHERE lineage = ?",
                          HW_BIND(HW_TEXT(id)), lineage, err);
    if (rc == 0 && ledger->conversation)
        rc = hw_txn_query(
            &txn,
            "SELECT " LOADED_COLUMNS " FROM calls WHERE conversation = ?1 "
            "AND NOT (?2 AND lineage = ?3) "
            "AND (made_ms > ?4 OR state NOT IN ('refused', 'denied') OR lineage = ?3) "
            "ORDER BY id DESC LIMIT ?5",
            HW_BIND(HW_TEXT(ledger->conversation), HW_INT(ledger->reads_lineage), HW_TEXT(id),
                    HW_INT(hw_wall_ms() - RECENT_MS), HW_INT(MOST_OPEN_CALLS)),
            open, err);
    return rc;
}

static int add_entries(hw_ledger *ledger, const hw_json *rows, hw_ledger_entries *entries,
                       hw_error *err)
{
    HW_AUTO(hw_json) *running = hw_json_new_object();
    HW_JSON_EACH (row, rows) {
        hw_ledger_entry *entry = &entries->items[entries->count++];
        int rc = read_entry(ledger, row, entry, err);
        if (rc < 0)
            return rc;
        entry->origin = origin_of(ledger, row, running);
    }
    return 0;
}

int hw_ledger_load(hw_ledger *ledger, hw_ledger_entries *out, hw_error *err)
{
    HW_AUTO(hw_json) *lineage = NULL;
    HW_AUTO(hw_json) *open = NULL;
    bool has_past = ledger->reads_lineage || ledger->conversation;
    int rc = has_past ? query_entries(ledger, &lineage, &open, err) : 0;
    if (rc < 0)
        return rc;
    HW_AUTO_FREE hw_ledger_entry *items =
        calloc(hw_json_count(lineage) + hw_json_count(open) + 1, sizeof *items);
    hw_ledger_entries entries = { items, 0, hw_json_count(open) == MOST_OPEN_CALLS };
    rc = items ? add_entries(ledger, lineage, &entries, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = add_entries(ledger, open, &entries, err);
    if (rc < 0)
        return rc;
    entries.items = HW_TAKE(items);
    *out = entries;
    return 0;
}

int hw_ledger_list(hw_ledger *ledger, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_store_query(&ledger->store, HW_TXN_READ,
                            "SELECT ifnull(call_id, 'e' || id) AS call_id, tool, arguments, "
                            "CASE state WHEN 'done' THEN 'ok' WHEN 'failed' THEN 'error' "
                            "WHEN 'refused' THEN 'error' ELSE state END AS outcome "
                            "FROM calls WHERE lineage = ? ORDER BY id",
                            HW_BIND(HW_TEXT(ledger->lineage.text)), &rows, err);
    HW_JSON_EACH (row, rows) {
        hw_json *arguments = NULL;
        if (rc == 0)
            rc = hw_json_parse_text(hw_json_get_text(row, "arguments", "null"), &arguments, err);
        hw_json_put(row, "arguments", arguments);
    }
    if (rc == 0)
        *out = HW_TAKE(rows);
    return rc;
}

int hw_ledger_describe(hw_ledger *ledger, const hw_ledger_entry *entry, hw_json **out,
                       hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    hw_json *arguments = NULL;
    int rc = hw_store_query(&ledger->store, HW_TXN_READ,
                            "SELECT arguments, reason FROM calls WHERE id = ?",
                            HW_BIND(HW_INT(entry->id)), &rows, err);
    const hw_json *row = hw_json_first(rows);
    if (rc == 0)
        rc = hw_json_parse_text(hw_json_get_text(row, "arguments", "null"), &arguments, err);
    if (rc < 0)
        return rc;
    *out = hw_json_new_object();
    hw_json_put(*out, "arguments", arguments);
    hw_json_put_text(*out, "reason", hw_json_get_text(row, "reason", NULL));
    return 0;
}

/* ---- Writing ---- */

static int64_t id_in(const hw_json *rows)
{
    return hw_json_int(hw_json_get(hw_json_first(rows), "id"), 0);
}

/*
 * An entry of another lineage is copied, since a resume of either run must find it. The
 * conversation then goes by the copy.
 */
static int adopt(hw_ledger *ledger, hw_txn *txn, int64_t *id, hw_error *err)
{
    HW_AUTO(hw_json) *copies = NULL;
    HW_AUTO(hw_json) *found = NULL;
    int rc = hw_txn_query(txn,
                          "INSERT INTO calls (lineage, " COPIED_COLUMNS ") "
                          "SELECT ?1, " COPIED_COLUMNS " FROM calls "
                          "WHERE id = ?2 AND lineage != ?1 RETURNING id",
                          HW_BIND(HW_TEXT(ledger->lineage.text), HW_INT(*id)), &copies, err);
    if (rc == 0 && id_in(copies)) {
        rc = hw_txn_query(txn, "UPDATE calls SET conversation = NULL WHERE id = ?",
                          HW_BIND(HW_INT(*id)), NULL, err);
        *id = id_in(copies);
    }
    if (rc == 0)
        rc = hw_txn_query(txn,
                          "UPDATE calls SET conversation = coalesce(?, conversation), "
                          "made_ms = ? WHERE id = ? RETURNING id",
                          HW_BIND(HW_TEXT(ledger->conversation), HW_INT(hw_wall_ms()), HW_INT(*id)),
                          &found, err);
    if (rc == 0 && !id_in(found))
        return hw_fail(err, -EIO, "the record of an earlier call has just expired");
    return rc;
}

static void await_confirmation(hw_ledger *ledger, int64_t id)
{
    HW_LOCK(&ledger->mutex);
    if (ledger->conversation)
        hw_json_append(ledger->unconfirmed, hw_json_new_int(id));
}

int hw_ledger_replay(hw_ledger *ledger, hw_ledger_entry *entry, hw_json **result, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    HW_AUTO_TXN hw_txn txn = { 0 };
    int64_t id = entry->id;
    int rc =
        hw_txn_begin(&txn, &ledger->store, ledger->conversation ? HW_TXN_WRITE : HW_TXN_READ, err);
    if (rc == 0 && ledger->conversation)
        rc = adopt(ledger, &txn, &id, err);
    if (rc == 0)
        rc = hw_txn_query(&txn, "SELECT result FROM calls WHERE id = ?", HW_BIND(HW_INT(id)), &rows,
                          err);
    if (rc == 0)
        rc = hw_txn_commit(&txn, err);
    if (rc < 0)
        return rc;
    if (!hw_json_get_text(hw_json_first(rows), "result", NULL))
        return hw_fail(err, -EIO, "the ledger has lost an earlier result");
    *result = hw_json_take(hw_json_first(rows), "result");
    entry->id = id;
    await_confirmation(ledger, id);
    return 0;
}

int hw_ledger_claim_refused(hw_ledger *ledger, const hw_ledger_entry *entry, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_store_query(&ledger->store, HW_TXN_WRITE,
                            "UPDATE calls SET claimed_by = ifnull(claimed_by, ?1) "
                            "WHERE id = ?2 AND state = 'refused' "
                            "AND (ifnull(claimed_by, ?1) = ?1 OR lineage = ?1) RETURNING id",
                            HW_BIND(HW_TEXT(ledger->lineage.text), HW_INT(entry->id)), &rows, err);
    return rc < 0 ? rc : id_in(rows) != 0;
}

void hw_ledger_release_refused(hw_ledger *ledger, const hw_ledger_entry *entry)
{
    (void)hw_store_query(&ledger->store, HW_TXN_WRITE,
                         "UPDATE calls SET claimed_by = NULL WHERE id = ? AND claimed_by = ?",
                         HW_BIND(HW_INT(entry->id), HW_TEXT(ledger->lineage.text)), NULL, NULL);
}

static int write_entry(hw_ledger *ledger, hw_txn *txn, const hw_ledger_entry *entry,
                       const char *arguments, const char *reason, int64_t *id, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_txn_query(
        txn,
        "INSERT INTO calls (" ENTRY_COLUMNS ", arguments, reason, conversation, charged_as) "
        "VALUES (nullif(?1, 0), ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, nullif(?14, "
        "'')) "
        "ON CONFLICT (id) DO UPDATE SET identity = ?4, state = ?5, call_id = ?6, edited_identity = "
        "?7, "
        "approved = ?8, subjects = ?9, arguments = ?11, reason = coalesce(?12, reason), "
        "charged_as = nullif(?14, ''), claimed_by = NULL "
        "RETURNING id",
        HW_BIND(HW_INT(*id), HW_TEXT(ledger->lineage.text), HW_TEXT(entry->tool),
                HW_TEXT(entry->identity.hex), HW_TEXT(state_names[entry->state]),
                HW_TEXT(entry->call_id), HW_TEXT(entry->edited_identity.hex),
                HW_INT(entry->approved), HW_TEXT(entry->subjects), HW_INT(hw_wall_ms()),
                HW_TEXT(arguments), HW_TEXT(reason), HW_TEXT(ledger->conversation),
                HW_TEXT(entry->charged_as)),
        &rows, err);
    *id = id_in(rows);
    return rc;
}

int hw_ledger_put(hw_ledger *ledger, hw_ledger_entry *entry, const hw_json *arguments,
                  const char *reason, hw_error *err)
{
    HW_AUTO_FREE char *text = hw_json_print(arguments);
    HW_AUTO_TXN hw_txn txn = { 0 };
    int64_t id = entry->id;
    hw_txn_mode mode = entry->state == HW_LEDGER_UNKNOWN ? HW_TXN_DURABLE : HW_TXN_WRITE;
    int rc = text ? hw_txn_begin(&txn, &ledger->store, mode, err) : hw_fail_memory(err);
    if (rc == 0 && id)
        rc = hw_unknown_check_open(&txn, id, err);
    if (rc == 0 && id)
        rc = adopt(ledger, &txn, &id, err);
    if (rc == 0)
        rc = write_entry(ledger, &txn, entry, text, reason, &id, err);
    if (rc == 0 && entry->spends.text[0])
        rc = hw_approval_queue_spend(&txn, entry->spends.text, err);
    if (rc == 0 && entry->charged_as[0])
        rc = hw_totals_spend(&txn, entry->charged_as, err);
    if (rc == 0 && entry->state == HW_LEDGER_UNKNOWN)
        rc = hw_unknown_begin_try(&txn, id, entry->run_id, entry->packs_result, err);
    if (rc == 0)
        rc = hw_txn_commit(&txn, err);
    if (rc == 0)
        entry->id = id;
    return rc;
}

void hw_ledger_own(hw_ledger *ledger, const hw_ledger_entry *entry)
{
    if (entry->state == HW_LEDGER_DONE || entry->state == HW_LEDGER_REFUSED)
        await_confirmation(ledger, entry->id);
    HW_LOCK(&ledger->mutex);
    if (entry->state == HW_LEDGER_DONE)
        ledger->last_change = MAX(ledger->last_change, entry->id);
}

/* This needs no sync: if it is lost the call is unknown, which errs on the safe side. */
int hw_ledger_settle(hw_ledger *ledger, const hw_ledger_entry *entry, const hw_json *result,
                     const char *reason, hw_error *err)
{
    HW_AUTO_FREE char *text = result ? hw_json_print(result) : NULL;
    if (result && !text)
        return hw_fail_memory(err);
    hw_ledger_own(ledger, entry);
    return hw_store_query(
        &ledger->store, HW_TXN_WRITE,
        "UPDATE calls SET state = ?, result = ?, reason = coalesce(?, reason), try_ended = 1, "
        "packs_result = ? WHERE id = ?",
        HW_BIND(HW_TEXT(state_names[entry->state]), HW_TEXT(text), HW_TEXT(reason),
                HW_INT(entry->packs_result), HW_INT(entry->id)),
        NULL, err);
}

int hw_ledger_confirm(hw_ledger *ledger, hw_error *err)
{
    HW_LOCK(&ledger->mutex);
    if (!hw_json_first(ledger->unconfirmed))
        return 0;
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, &ledger->store, HW_TXN_WRITE, err);
    HW_JSON_EACH (id, ledger->unconfirmed)
        if (rc == 0)
            rc = hw_txn_query(&txn,
                              "UPDATE calls SET conversation = NULL "
                              "WHERE id = ? AND state IN ('done', 'refused')",
                              HW_BIND(HW_INT(hw_json_int(id, 0))), NULL, err);
    /* It may have undone what a failed program did, which a replay would then pass off as done. */
    if (rc == 0)
        rc = hw_txn_query(&txn,
                          "UPDATE calls SET made_ms = 0 "
                          "WHERE conversation = ? AND state = 'done' AND id < ?",
                          HW_BIND(HW_TEXT(ledger->conversation), HW_INT(ledger->last_change)), NULL,
                          err);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}
