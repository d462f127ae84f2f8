#include "lib/server/http/expiry.h"

#include <sys/param.h>

#include "base/os/deadline.h"

/* Little enough that a run never waits long for the write lock. */
#define RUNS_AT_ONCE 50
#define BYTES_AT_ONCE (INT64_C(16) << 20)

static int64_t bytes_of(const hw_json *row)
{
    return hw_json_int(hw_json_get(row, "bytes"), 0);
}

/* A `row` that was read with its key keeps that. */
static int remove_run(http_db *db, const hw_json *row, hw_error *err)
{
    static const char *const whole[] = { "DELETE FROM runs WHERE id = ?", NULL };
    static const char *const all_but_key[] = {
        "DELETE FROM events WHERE run_id = ?",
        "DELETE FROM files WHERE run_id = ?",
        "UPDATE runs SET (bytes, program, redacted_calls, result) = (0, NULL, NULL, NULL) WHERE id "
        "= ?",
        NULL,
    };
    int rc = 0;
    const char *const *sql = hw_json_get_text(row, "idempotency_key", NULL) ? all_but_key : whole;
    for (; rc == 0 && *sql; sql++)
        rc = http_db_query(db, *sql, HW_BIND(HW_TEXT(hw_json_get_text(row, "id", ""))), NULL, err);
    return rc;
}

/* The first of `rows`, until `wanted` bytes are freed. Returns how many, or a negative errno. */
static int remove_some(http_db *db, const hw_json *rows, int64_t wanted, int64_t *freed,
                       hw_error *err)
{
    int rc = http_db_begin(db, HTTP_DB_FAST, err);
    if (rc < 0)
        return rc;
    int count = 0;
    HW_JSON_EACH (row, rows) {
        rc = remove_run(db, row, err);
        count++;
        *freed += bytes_of(row);
        if (rc < 0 || *freed >= MIN(wanted, BYTES_AT_ONCE))
            break;
    }
    rc = http_db_end(db, rc, err);
    /* What is deleted is overwritten, by way of the log, which would grow by as much. */
    if (rc == 0 && *freed >= BYTES_AT_ONCE)
        rc = http_db_checkpoint(db, err);
    (void)hw_poll(NULL, 0, hw_deadline_in(5, -1)); /* SQLite's lock is not fair */
    return rc < 0 ? rc : count;
}

int http_expire_by_age(http_db *db, int64_t before_ms, hw_error *err)
{
    for (;;) {
        HW_AUTO(hw_json) *rows = NULL;
        int rc = http_db_query(db,
                               "SELECT id, bytes FROM runs INDEXED BY runs_by_uptime "
                               "WHERE finished_ms IS NOT NULL AND finished_uptime_ms < ? LIMIT ?",
                               HW_BIND(HW_INT(before_ms), HW_INT(RUNS_AT_ONCE)), &rows, err);
        if (rc < 0 || !hw_json_first(rows))
            return rc;
        rc = remove_some(db, rows, INT64_MAX, &(int64_t){ 0 }, err);
        if (rc < 0)
            return rc;
    }
}

/* Each token's `submitter` and `bytes`; none while the file itself is within the limit. */
static int list_holders(http_db *db, int64_t limit, hw_json **holders, hw_error *err)
{
    HW_AUTO(hw_json) *used = NULL;
    int rc = http_db_query(db,
                           "SELECT (page_count - freelist_count) * page_size AS bytes "
                           "FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
                           NULL, &used, err);
    if (rc < 0 || bytes_of(hw_json_first(used)) <= limit)
        return rc;
    return http_db_query(db, "SELECT submitter, sum(bytes) AS bytes FROM runs GROUP BY submitter",
                         NULL, holders, err);
}

/* `holder` keeps its place in `after`, so that no row is read twice. */
static int take_from(http_db *db, hw_json *holder, int64_t wanted, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = http_db_query(db,
                           "SELECT seq, id, bytes, idempotency_key FROM runs "
                           "WHERE seq >= ? AND submitter = ? AND bytes > 0 ORDER BY seq LIMIT ?",
                           HW_BIND(HW_INT(hw_json_int(hw_json_get(holder, "after"), 0)),
                                   HW_TEXT(hw_json_get_text(holder, "submitter", "")),
                                   HW_INT(RUNS_AT_ONCE)),
                           &rows, err);
    int64_t freed = 0;
    if (rc == 0)
        rc = remove_some(db, rows, wanted, &freed, err);
    hw_json_put_int(holder, "after", hw_json_int(hw_json_get(hw_json_first(rows), "seq"), 0));
    hw_json_put_int(holder, "bytes", bytes_of(holder) - freed);
    return rc;
}

int http_expire_by_size(http_db *db, int64_t limit, hw_error *err)
{
    HW_AUTO(hw_json) *holders = NULL;
    int rc = list_holders(db, limit, &holders, err);
    for (int count = 0; rc >= 0; count += rc) {
        hw_json *largest = hw_json_first(holders);
        int64_t total = 0;
        HW_JSON_EACH (holder, holders) {
            total += bytes_of(holder);
            largest = bytes_of(holder) > bytes_of(largest) ? holder : largest;
        }
        rc = total > limit ? take_from(db, largest, total - limit, err) : 0;
        if (rc == 0)
            return count;
    }
    return rc;
}
