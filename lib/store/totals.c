#include "store/totals.h"

#include <string.h>
#include <sys/param.h>

#include "base/os/deadline.h"
#include "store/query.h"

#define US_PER_MS 1000
#define PURGE_BATCH 500
/* As many of the usual size as a page holds. More would only be slower. */
#define MOST_NEW_CHARGES 27

/* ---- New charges ---- */

/*
 * Into `charges` and `reservations`, where they can be found by call and by expiry. A failure ends
 * the transaction, so OR FAIL loses nothing, and spares SQLite a copy of each page that it changes.
 */
static int move_new_charges(hw_txn *txn, hw_error *err)
{
    static const char *const steps[] = {
        ("INSERT OR FAIL INTO charges "
         "SELECT total, at_us, call_id, amount, running, expires_ms, lineage FROM new_charges"),
        ("REPLACE INTO reservations SELECT call_id, reserved_by FROM new_charges "
         "WHERE reserved_by NOT NULL"),
        "DELETE FROM new_charges",
    };
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < HW_COUNT(steps); i++)
        rc = hw_txn_query(txn, steps[i], NULL, NULL, err);
    return rc;
}

static int make_room(hw_txn *txn, size_t count, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_txn_query(txn, "SELECT count(*) AS count FROM new_charges", NULL, &rows, err);
    bool is_full = hw_row_int(hw_json_first(rows), "count") + (int64_t)count > MOST_NEW_CHARGES;
    return rc == 0 && is_full ? move_new_charges(txn, err) : rc;
}

/* ---- Releasing ---- */

static int list_charges(hw_txn *txn, const char *call_id, hw_json **rows, hw_error *err)
{
    return hw_txn_query(txn, "SELECT * FROM charges WHERE call_id = ?", HW_BIND(HW_TEXT(call_id)),
                        rows, err);
}

static int remove_charge(hw_txn *txn, const hw_json *row, hw_error *err)
{
    const char *total = hw_row_text(row, "total");
    int64_t at_us = hw_row_int(row, "at_us");
    int rc = hw_txn_query(txn, "DELETE FROM charges WHERE total = ? AND at_us = ?",
                          HW_BIND(HW_TEXT(total), HW_INT(at_us)), NULL, err);
    return rc < 0 ? rc
                  : hw_txn_query(
                        txn,
                        "UPDATE charges SET running = decimal_subtract(running, ?) "
                        "WHERE total = ? AND at_us > ?",
                        HW_BIND(HW_TEXT(hw_row_text(row, "amount")), HW_TEXT(total), HW_INT(at_us)),
                        NULL, err);
}

static bool is_claimed(const hw_json *row, const hw_total_claim *claims, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(claims[i].total, hw_row_text(row, "total")) == 0 &&
            hw_decimal_compare(claims[i].amount, hw_row_text(row, "amount")) == 0)
            return true;
    return false;
}

static int release_unclaimed(hw_txn *txn, const char *call_id, const hw_total_claim *claims,
                             size_t count, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = move_new_charges(txn, err);
    if (rc == 0)
        rc = list_charges(txn, call_id, &rows, err);
    HW_JSON_EACH (row, rows)
        if (rc == 0 && !is_claimed(row, claims, count))
            rc = remove_charge(txn, row, err);
    return rc;
}

int hw_totals_spend(hw_txn *txn, const char *call_id, hw_error *err)
{
    const hw_sql_value *values = HW_BIND(HW_TEXT(call_id));
    int rc =
        hw_txn_query(txn, "UPDATE OR FAIL new_charges SET reserved_by = NULL WHERE call_id = ?",
                     values, NULL, err);
    return rc < 0
               ? rc
               : hw_txn_query(txn, "DELETE FROM reservations WHERE call_id = ?", values, NULL, err);
}

int hw_totals_release(hw_txn *txn, const char *call_id, hw_error *err)
{
    int rc = release_unclaimed(txn, call_id, NULL, 0, err);
    return rc < 0 ? rc : hw_totals_spend(txn, call_id, err);
}

/* Those of runs that were killed, or cancelled while suspended. */
static int release_abandoned(hw_txn *txn, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = move_new_charges(txn, err);
    if (rc == 0)
        rc = hw_txn_query(txn,
                          "SELECT call_id, run_id FROM reservations "
                          "WHERE run_id NOT IN (SELECT run_id FROM suspensions)",
                          NULL, &rows, err);
    HW_JSON_EACH (row, rows)
        if (rc == 0 && hw_lease_is_held(txn->store->dir, hw_row_text(row, "run_id"), NULL) == 0)
            rc = hw_totals_release(txn, hw_row_text(row, "call_id"), err);
    return rc;
}

/* ---- Reserving ---- */

/* Where a total stands, in running sums. */
typedef struct standing {
    hw_sum before, end; /* its window */
    int64_t last_us;
} standing;

#define LAST_IN(table)                                                                             \
    "SELECT at_us, running FROM " table " WHERE total = ? ORDER BY at_us DESC LIMIT 1"
#define START_IN(table)                                                                            \
    "SELECT amount, running FROM " table " WHERE total = ? AND at_us > ? ORDER BY at_us LIMIT 1"

/* Gives the rows of `second` if `first` has none. */
static int query_either(hw_txn *txn, const char *first, const char *second,
                        const hw_sql_value *values, hw_json **rows, hw_error *err)
{
    int rc = hw_txn_query(txn, first, values, rows, err);
    if (rc < 0 || hw_json_first(*rows))
        return rc;
    hw_json_free(HW_TAKE(*rows));
    return hw_txn_query(txn, second, values, rows, err);
}

static int read_standing(hw_txn *txn, const char *total, int64_t since_us, standing *out,
                         hw_error *err)
{
    HW_AUTO(hw_json) *lasts = NULL;
    HW_AUTO(hw_json) *firsts = NULL;
    int rc = query_either(txn, LAST_IN("new_charges"), LAST_IN("charges"), HW_BIND(HW_TEXT(total)),
                          &lasts, err);
    const hw_json *last = hw_json_first(lasts);
    *out = (standing){ .before = { "0" },
                       .end = hw_decimal_add(hw_json_get_text(last, "running", "0"), "0"),
                       .last_us = hw_row_int(last, "at_us") };
    if (rc < 0 || !last || since_us == 0) /* a total for all time starts at 0 */
        return rc;
    rc = query_either(txn, START_IN("charges"), START_IN("new_charges"),
                      HW_BIND(HW_TEXT(total), HW_INT(since_us)), &firsts, err);
    const hw_json *first = hw_json_first(firsts);
    out->before =
        first ? hw_decimal_subtract(hw_row_text(first, "running"), hw_row_text(first, "amount"))
              : out->end;
    return rc;
}

/* Takes what the call has been charged within the window off `claim->added`. */
static int credit(hw_txn *txn, const char *call_id, int64_t since_us, hw_total_claim *claim,
                  standing *now, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_txn_query(txn,
                          "SELECT at_us, amount, running FROM charges INDEXED BY charges_by_call "
                          "WHERE call_id = ?1 AND total = ?2 AND at_us > ?3 UNION ALL "
                          "SELECT at_us, amount, running FROM new_charges "
                          "WHERE call_id = ?1 AND total = ?2 AND at_us > ?3 ORDER BY at_us",
                          HW_BIND(HW_TEXT(call_id), HW_TEXT(claim->total), HW_INT(since_us)), &rows,
                          err);
    HW_JSON_EACH (row, rows) {
        claim->added = hw_decimal_subtract(claim->added.text, hw_row_text(row, "amount"));
        if (strcmp(claim->added.text, "0") == 0)
            now->end = hw_decimal_add(hw_row_text(row, "running"), "0");
    }
    return rc;
}

static int64_t start_of_window(const hw_reservation *r, const hw_total_claim *claim)
{
    return claim->window_ms ? (r->now_ms - claim->window_ms) * US_PER_MS : 0;
}

static int charge(hw_txn *txn, const hw_reservation *r, bool is_new, hw_total_claim *claim,
                  hw_error *err)
{
    int64_t since_us = start_of_window(r, claim);
    standing now;
    claim->added = hw_decimal_add(claim->amount, "0");
    int rc = read_standing(txn, claim->total, since_us, &now, err);
    if (rc == 0 && !is_new)
        rc = credit(txn, r->call_id, since_us, claim, &now, err);
    if (rc < 0)
        return rc;
    hw_sum running = hw_decimal_add(now.end.text, claim->added.text);
    claim->reached = hw_decimal_subtract(running.text, now.before.text);
    if (claim->planned)
        claim->reached = hw_decimal_add(claim->reached.text, claim->planned);
    claim->exceeds = claim->max && hw_decimal_compare(claim->reached.text, claim->max) > 0;
    if (strcmp(claim->added.text, "0") == 0)
        return 0;
    int64_t at_us = MAX(r->now_ms * US_PER_MS, now.last_us + 1);
    return hw_txn_query(txn, "INSERT INTO new_charges VALUES (?, ?, ?, ?, ?, nullif(?, 0), ?, ?)",
                        HW_BIND(HW_TEXT(claim->total), HW_INT(at_us), HW_TEXT(r->call_id),
                                HW_TEXT(claim->added.text), HW_TEXT(running.text),
                                HW_INT(claim->keep_ms ? at_us / US_PER_MS + claim->keep_ms : 0),
                                HW_TEXT(claim->lineage), HW_TEXT(r->is_new ? r->run_id : NULL)),
                        NULL, err);
}

int hw_totals_hold(hw_txn *txn, const char *call_id, const char *run_id, hw_error *err)
{
    return hw_txn_query(txn, "REPLACE INTO reservations VALUES (?, ?)",
                        HW_BIND(HW_TEXT(call_id), HW_TEXT(run_id)), NULL, err);
}

static int renew_charge(hw_txn *txn, const hw_json *row, int64_t now_ms, hw_error *err)
{
    hw_reservation reservation = { hw_row_text(row, "call_id"), .now_ms = now_ms };
    int64_t expires_ms = hw_row_int(row, "expires_ms");
    hw_total_claim claim = {
        .amount = hw_row_text(row, "amount"),
        .keep_ms = expires_ms ? expires_ms - hw_row_int(row, "at_us") / US_PER_MS : 0,
        .lineage = hw_json_get_text(row, "lineage", NULL),
    };
    (void)strncat(claim.total, hw_row_text(row, "total"), sizeof claim.total - 1);
    int rc = remove_charge(txn, row, err);
    if (rc == 0)
        rc = charge(txn, &reservation, true, &claim, err);
    return rc < 0 ? rc : move_new_charges(txn, err);
}

int hw_totals_renew(hw_txn *txn, const char *call_id, int64_t now_ms, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = move_new_charges(txn, err);
    if (rc == 0)
        rc = list_charges(txn, call_id, &rows, err);
    HW_JSON_EACH (row, rows)
        rc = rc < 0 ? rc : renew_charge(txn, row, now_ms, err);
    return rc;
}

/* A charge that has left its window is judged as a new one, but must not be there twice. */
static int renew_outdated(hw_txn *txn, const hw_reservation *r, const hw_total_claim *claim,
                          hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = list_charges(txn, r->call_id, &rows, err);
    HW_JSON_EACH (row, rows)
        if (rc == 0 && strcmp(hw_row_text(row, "total"), claim->total) == 0 &&
            hw_row_int(row, "at_us") <= start_of_window(r, claim))
            rc = renew_charge(txn, row, r->now_ms, err);
    return rc;
}

static bool repeats_total(const hw_total_claim *claims, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (strcmp(claims[i].total, claims[index].total) == 0)
            return true;
    return false;
}

/* As hw_totals_reserve(); or -EAGAIN, if an excess may be owed to calls that were never made. */
static int try_reserving(hw_store *store, const hw_reservation *r, hw_total_claim *claims,
                         size_t count, bool sweeps, hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, r->is_durable ? HW_TXN_DURABLE : HW_TXN_WRITE, err);
    if (rc == 0 && sweeps)
        rc = release_abandoned(&txn, err);
    if (rc == 0 && r->replaces && !r->is_new)
        rc = release_unclaimed(&txn, r->call_id, claims, count, err);
    /* Or a later move would put an earlier try's run in place of this one's. */
    if (rc == 0 && !(r->is_trial && r->is_new))
        rc = r->is_new ? make_room(&txn, count, err) : move_new_charges(&txn, err);
    for (size_t i = 0; rc == 0 && !r->is_new && i < count; i++)
        rc = renew_outdated(&txn, r, &claims[i], err);
    bool is_refused = r->is_trial;
    for (size_t i = 0; rc == 0 && i < count; i++) {
        rc = charge(&txn, r, r->is_new && !repeats_total(claims, i), &claims[i], err);
        if (rc == 0 && claims[i].exceeds && !sweeps)
            return -EAGAIN;
        is_refused |= claims[i].exceeds && claims[i].refuses;
    }
    if (rc < 0 || is_refused)
        return rc;
    if (r->run_id && !r->is_new) /* which covers its earlier charges too */
        rc = hw_totals_hold(&txn, r->call_id, r->run_id, err);
    if (rc == 0)
        rc = hw_txn_commit(&txn, err);
    return rc < 0 ? rc : 1;
}

int hw_totals_reserve(hw_store *store, const hw_reservation *reservation, hw_total_claim *claims,
                      size_t count, hw_error *err)
{
    int rc = try_reserving(store, reservation, claims, count, false, err);
    return rc == -EAGAIN ? try_reserving(store, reservation, claims, count, true, err) : rc;
}

/* ---- Purging ---- */

#define EXPIRED_IN(table)                                                                          \
    "SELECT total, at_us, expires_ms FROM " table " WHERE expires_ms < ?1 "                        \
    "AND NOT EXISTS (SELECT 1 FROM lineages WHERE id = lineage) "                                  \
    "AND NOT EXISTS (SELECT 1 FROM lineages WHERE counts_with = lineage)"
#define EXPIRED EXPIRED_IN("charges") " UNION ALL " EXPIRED_IN("new_charges")

int hw_totals_purge_batch(hw_store *store, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    HW_AUTO(hw_json) *reserved = NULL;
    int rc = hw_store_query(store, HW_TXN_READ, EXPIRED " ORDER BY expires_ms LIMIT ?2",
                            HW_BIND(HW_INT(hw_wall_ms()), HW_INT(PURGE_BATCH)), &rows, err);
    if (rc == 0)
        rc = hw_store_query(store, HW_TXN_READ,
                            "SELECT 1 FROM reservations UNION ALL "
                            "SELECT 1 FROM new_charges WHERE reserved_by NOT NULL LIMIT 1",
                            NULL, &reserved, err);
    if (rc < 0 || (!hw_json_first(rows) && !hw_json_first(reserved)))
        return rc;
    HW_AUTO_TXN hw_txn txn = { 0 };
    rc = hw_txn_begin(&txn, store, HW_TXN_WRITE, err);
    if (rc == 0)
        rc = release_abandoned(&txn, err); /* after which all are in `charges` */
    HW_JSON_EACH (row, rows)
        if (rc == 0)
            rc = hw_txn_query(
                &txn, "DELETE FROM charges WHERE total = ? AND at_us = ?",
                HW_BIND(HW_TEXT(hw_row_text(row, "total")), HW_INT(hw_row_int(row, "at_us"))), NULL,
                err);
    if (rc == 0)
        rc = hw_txn_commit(&txn, err);
    return rc < 0 ? rc : hw_json_count(rows) == PURGE_BATCH;
}
