#include "store/continuity.h"

#include <string.h>

#include "base/fork.h"
#include "base/os/deadline.h"
#include "base/os/file.h"
#include "store/query.h"

/* The default of server.retention: for so long, a client may count on its key. */
#define RETRIES_WITHIN_MS (INT64_C(24) * 3600 * 1000)

/* No secret has such a hash. */
#define IS_HELD "hash GLOB 'held:*'"
#define RUN_COLUMNS                                                                                \
    "id, kind, caller, submitter, session_id, served, idempotency_key, fingerprint, created_ms, "  \
    "started, reviewed, call_count, refused_calls"

int hw_continuity_is_broken(hw_store *store, const hw_continuity_query *query, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_store_query(
        store, HW_TXN_READ,
        "SELECT 1 FROM doubted_lineages WHERE id = ?1 "
        "UNION ALL SELECT 1 FROM doubted_conversations WHERE id = ?2 AND until_ms > ?4 "
        "UNION ALL SELECT 1 FROM continuity WHERE ?3 AND doubt_until_ms > ?4 "
        "UNION ALL SELECT 1 FROM continuity, runs WHERE runs.id = ?1 "
        "AND idempotency_key IS NOT NULL AND doubt_until_ms > created_ms",
        HW_BIND(HW_TEXT(query->lineage), HW_TEXT(query->conversation), HW_INT(query->is_named),
                HW_INT(hw_wall_ms())),
        &rows, err);
    return rc < 0 ? rc : hw_json_first(rows) != NULL;
}

static bool exists(const char *dir)
{
    HW_AUTO_FREE char *path = hw_path_join(dir, "state.db");
    return !path || access(path, F_OK) == 0;
}

int hw_continuity_release_tokens(hw_store *store, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = exists(store->dir)
                 ? hw_store_query(store, HW_TXN_READ, "SELECT 1 FROM tokens WHERE " IS_HELD, NULL,
                                  &rows, err)
                 : 0;
    if (!hw_json_first(rows))
        return rc;
    return hw_store_query(store, HW_TXN_DURABLE,
                          "UPDATE tokens SET hash = substr(hash, 6) WHERE " IS_HELD, NULL, NULL,
                          err);
}

int hw_continuity_identify(hw_store *store, hw_error *err)
{
    return hw_store_query(store, HW_TXN_DURABLE,
                          "UPDATE continuity SET id = lower(hex(randomblob(16))) WHERE id = ''",
                          NULL, NULL, err);
}

/* ---- Restoring ---- */

static int query_standing(hw_sql *db, hw_json **rows, hw_error *err)
{
    return hw_sql_query(
        db,
        "SELECT id, count, doubt_until_ms, (SELECT count(*) FROM tokens WHERE " IS_HELD
        ") AS held FROM continuity, commits",
        NULL, rows, err);
}

/* Whether that folder has the same database, whole and from no earlier. */
static bool is_continued_in(const hw_json *ours, const char *dir)
{
    HW_AUTO(hw_sql) *db = NULL;
    HW_AUTO(hw_json) *rows = NULL;
    if (!exists(dir) || hw_sql_open(dir, "state.db", &db, NULL) < 0 || hw_sql_check(db, NULL) < 0 ||
        hw_mark_check(db, dir, NULL) < 0 || query_standing(db, &rows, NULL) < 0)
        return false;
    const hw_json *theirs = hw_json_first(rows);
    return strcmp(hw_row_text(ours, "id"), hw_row_text(theirs, "id")) == 0 &&
           hw_row_int(theirs, "count") >= hw_row_int(ours, "count");
}

/* Only what keeps an effect from being repeated, a limit from being passed, or a token out. */
static const char take_from_newer[] =
    "REPLACE INTO revocations SELECT * FROM newer.revocations;"
    "DELETE FROM tokens WHERE submitter IN (SELECT submitter FROM revocations);"
    "UPDATE tokens SET hash = later.hash FROM newer.tokens AS later "
    "WHERE later.submitter = tokens.submitter;"

    /* As runs whose results are no longer kept. */
    "INSERT OR IGNORE INTO runs (" RUN_COLUMNS ", status, finished_ms, expiry_ms, bytes) "
    "SELECT " RUN_COLUMNS ", iif(expiry_ms IS NULL, 'failed', status), "
    "ifnull(finished_ms, created_ms), iif(served, (SELECT ms FROM main.uptime), "
    "ifnull(expiry_ms, created_ms + 7 * 86400000)), iif(expiry_ms IS NULL, NULL, bytes * 0) "
    "FROM newer.runs WHERE idempotency_key IS NOT NULL AND (started OR expiry_ms IS NOT NULL) "
    "ORDER BY seq;"

    "REPLACE INTO spending SELECT * FROM newer.spending;"
    "DELETE FROM charges; INSERT INTO charges SELECT * FROM newer.charges;"
    "DELETE FROM reservations; INSERT INTO reservations SELECT * FROM newer.reservations;"
    "DELETE FROM new_charges; INSERT INTO new_charges SELECT * FROM newer.new_charges;"
    "REPLACE INTO labels SELECT * FROM newer.labels;"

    "INSERT OR IGNORE INTO lineages SELECT * FROM newer.lineages WHERE id IN "
    "(SELECT lineage FROM newer.calls WHERE conversation IS NOT NULL);"
    "UPDATE calls SET conversation = NULL WHERE conversation IS NOT NULL;"
    "CREATE TABLE open_calls AS SELECT * FROM newer.calls WHERE conversation IS NOT NULL "
    "ORDER BY id;"
    /* Those that the backup has keep their ids, by which a suspended run knows its own. */
    "UPDATE open_calls SET id = NULL WHERE NOT EXISTS "
    "(SELECT 1 FROM main.calls WHERE calls.id = open_calls.id AND calls.lineage = "
    "open_calls.lineage);"
    "DELETE FROM calls WHERE id IN (SELECT id FROM open_calls);"
    "INSERT INTO calls SELECT * FROM open_calls ORDER BY id IS NULL, rowid;"
    "DROP TABLE open_calls;"

    "REPLACE INTO doubted_conversations SELECT * FROM newer.doubted_conversations;"
    "UPDATE continuity SET doubt_until_ms = (SELECT doubt_until_ms FROM newer.continuity);"
    "UPDATE commits SET count = (SELECT count FROM newer.commits);";

/* It loses its id, since from here on it is no longer a later state of any backup. */
static int do_without_newer(hw_sql *db, hw_error *err)
{
    int rc = hw_sql_query(db, "UPDATE continuity SET id = '', doubt_until_ms = ?",
                          HW_BIND(HW_INT(hw_wall_ms() + RETRIES_WITHIN_MS)), NULL, err);
    return rc < 0 ? rc
                  : hw_sql_execute(db,
                                   "DELETE FROM reservations;" /* their calls may have been made */
                                   "UPDATE new_charges SET reserved_by = NULL;"
                                   "UPDATE tokens SET hash = 'held:' || hash WHERE NOT " IS_HELD,
                                   err);
}

/* Whatever was under way, or could be taken up again, may have gone on since. */
static int doubt_all(hw_sql *db, hw_json **voided, hw_error *err)
{
    int rc = hw_sql_execute(
        db,
        "INSERT OR IGNORE INTO doubted_lineages SELECT id FROM lineages;"
        "INSERT INTO doubted_conversations SELECT ledger_key, max(expires_ms) "
        "FROM conversation_tasks JOIN lineages ON lineages.id = lineage "
        "WHERE 1 GROUP BY ledger_key "
        "ON CONFLICT DO UPDATE SET until_ms = max(until_ms, excluded.until_ms);"
        "UPDATE runs SET started = 1 WHERE expiry_ms IS NULL;"
        "DELETE FROM approval_votes;"
        "UPDATE approval_requests SET request = json_set(request, '$.reason', "
        "'the state was restored from a backup, so this may have been decided and done already; ' "
        "|| ifnull(json_extract(request, '$.reason'), '')) "
        "WHERE json_valid(request) AND state IN ('waiting', 'approved');",
        err);
    return rc < 0 ? rc
                  : hw_sql_query(db,
                                 "UPDATE approval_requests SET state = 'waiting', decision = NULL "
                                 "WHERE state = 'approved' AND decision IS NOT NULL RETURNING id",
                                 NULL, voided, err);
}

int hw_continuity_restore(const char *dir, const char *newer, hw_continuity_report *out,
                          hw_error *err)
{
    HW_DELAY_FORKS;
    HW_AUTO(hw_sql) *db = NULL;
    HW_AUTO(hw_json) *before = NULL;
    HW_AUTO(hw_json) *after = NULL;
    HW_AUTO(hw_json) *voided = NULL;
    HW_AUTO_FREE char *path = hw_path_join(newer, "state.db");
    int rc = path ? hw_upgrade_and_open(dir, -1, &db, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = hw_sql_check(db, err);
    if (rc == 0)
        rc = query_standing(db, &before, err);
    bool has_newer = rc == 0 && is_continued_in(hw_json_first(before), newer);
    if (has_newer)
        rc = hw_sql_query(db, "ATTACH ? AS newer", HW_BIND(HW_TEXT(path)), NULL, err);
    if (rc == 0)
        rc = hw_sql_execute(db, "BEGIN", err);
    if (rc == 0)
        rc = has_newer ? hw_sql_execute(db, take_from_newer, err) : do_without_newer(db, err);
    if (rc == 0)
        rc = doubt_all(db, &voided, err);
    if (rc == 0)
        rc = query_standing(db, &after, err);
    if (rc == 0)
        rc = hw_sql_execute(db, "COMMIT", err);
    int64_t until_ms = hw_row_int(hw_json_first(after), "doubt_until_ms");
    if (rc == 0)
        *out = (hw_continuity_report){ until_ms > hw_wall_ms() ? until_ms : 0,
                                       hw_row_int(hw_json_first(after), "held"),
                                       (int64_t)hw_json_count(voided) };
    return rc;
}
