#include "lib/server/http/history.h"

#include <string.h>

#include "base/os/deadline.h"

#define EVENTS_AT_ONCE ((size_t)256 << 10)

/* ?1 is a token's submitter, ?2 whether it is an admin, and ?3 whether it is a reviewer. */
#define OWNS "(?2 OR submitter = ?1)"
#define SELECT_VISIBLE                                                                             \
    "SELECT seq, id, kind, caller, submitter, session_id, created_ms, finished_ms, status, "       \
    "call_count, refused_calls, preview, " OWNS " AS \"full\" FROM runs "                          \
    "WHERE (" OWNS " OR (?3 AND reviewed)) "
#define VIEWER(who)                                                                                \
    HW_TEXT((who)->submitter), HW_INT((who)->roles &HTTP_ROLE_ADMIN),                              \
        HW_INT((who)->roles &HTTP_ROLE_APPROVE)

int http_history_start(http_db *db, const http_run_start *run, hw_error *err)
{
    int rc = http_db_begin(db, run->key ? HTTP_DB_DURABLE : HTTP_DB_FAST, err);
    if (rc < 0)
        return rc;
    rc = http_db_query(db,
                       "INSERT INTO runs (id, kind, caller, submitter, session_id, "
                       "idempotency_key, fingerprint, created_ms, program, preview) "
                       "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?9, substr(?9, 1, 200))",
                       HW_BIND(HW_TEXT(run->id), HW_TEXT(run->kind), HW_TEXT(run->caller),
                               HW_TEXT(run->submitter), HW_TEXT(run->session_id), HW_TEXT(run->key),
                               HW_TEXT(run->fingerprint), HW_INT(hw_wall_ms()),
                               HW_TEXT(run->program)),
                       NULL, err);
    return http_db_end(db, rc, err);
}

size_t http_events_piece(const char *events, size_t size)
{
    const char *end = size > EVENTS_AT_ONCE
                          ? memmem(events + EVENTS_AT_ONCE, size - EVENTS_AT_ONCE, "\n\n", 2)
                          : NULL;
    return end ? (size_t)(end + 2 - events) : size;
}

static int keep_events(http_db *db, const http_run_end *run, hw_error *err)
{
    int rc = 0;
    for (size_t start = 0, size; rc == 0 && start < run->events_size; start += size) {
        size = http_events_piece(run->events + start, run->events_size - start);
        HW_AUTO_FREE char *piece = strndup(run->events + start, size);
        if (!piece)
            return hw_fail_memory(err);
        rc = http_db_query(db, "INSERT INTO events VALUES (?, ?, ?)",
                           HW_BIND(HW_TEXT(run->id), HW_INT((int64_t)start), HW_TEXT(piece)), NULL,
                           err);
    }
    return rc;
}

/* All but the program, which the database has. */
static int64_t size_of(const http_run_end *run)
{
    size_t size = run->events_size + strlen(run->result_text ?: "");
    size += strlen(run->redacted_calls ?: "");
    HW_JSON_EACH (file, run->files)
        size += strlen(hw_json_key(file)) + strlen(hw_json_text(file));
    return (int64_t)size;
}

int http_history_finish(http_db *db, http_uptime uptime, const http_run_end *run, hw_error *err)
{
    int rc = http_db_begin(db, HTTP_DB_FAST, err);
    if (rc < 0)
        return rc;
    rc = http_db_query(db,
                       "UPDATE runs SET finished_ms = ?, finished_uptime_ms = ?, status = ?, "
                       "call_count = ?, refused_calls = ?, redacted_calls = ?, result = ?, "
                       "bytes = ? + ifnull(length(CAST(program AS BLOB)), 0) WHERE id = ?",
                       HW_BIND(HW_INT(hw_wall_ms()), HW_INT(http_uptime_ms(uptime)),
                               HW_TEXT(hw_json_get_text(run->result, "status", NULL)),
                               HW_INT((int64_t)hw_json_count(hw_json_get(run->result, "calls"))),
                               HW_INT(hw_json_int(hw_json_get(run->result, "refused_calls"), 0)),
                               HW_TEXT(run->redacted_calls), HW_TEXT(run->result_text),
                               HW_INT(size_of(run)), HW_TEXT(run->id)),
                       NULL, err);
    if (rc == 0)
        rc = keep_events(db, run, err);
    HW_JSON_EACH (file, run->files)
        if (rc == 0)
            rc = http_db_query(
                db, "INSERT OR REPLACE INTO files VALUES (?, ?, ?)",
                HW_BIND(HW_TEXT(run->id), HW_TEXT(hw_json_key(file)), HW_TEXT(hw_json_text(file))),
                NULL, err);
    return http_db_end(db, rc, err);
}

int http_history_forget(http_db *db, const char *id, hw_error *err)
{
    return http_db_query(db, "DELETE FROM runs WHERE id = ?", HW_BIND(HW_TEXT(id)), NULL, err);
}

int http_history_mark_reviewed(http_db *db, const char *id, hw_error *err)
{
    return http_db_query(db, "UPDATE runs SET reviewed = 1 WHERE id = ? AND NOT reviewed",
                         HW_BIND(HW_TEXT(id)), NULL, err);
}

int http_history_list_unfinished(http_db *db, const char *submitter, hw_json **rows, hw_error *err)
{
    return http_db_query(
        db, "SELECT id FROM runs WHERE finished_ms IS NULL AND (?1 IS NULL OR submitter = ?1)",
        HW_BIND(HW_TEXT(submitter)), rows, err);
}

int http_history_interrupt(http_db *db, http_uptime uptime, const char *id, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = http_db_query(
        db,
        "UPDATE runs SET finished_ms = ?1, finished_uptime_ms = ?3, status = 'failed' "
        "WHERE finished_ms IS NULL AND (?2 IS NULL OR id = ?2) RETURNING id",
        HW_BIND(HW_INT(hw_wall_ms()), HW_TEXT(id), HW_INT(http_uptime_ms(uptime))), &rows, err);
    return rc < 0 ? rc : (int)hw_json_count(rows);
}

int http_history_list(http_db *db, const http_identity *who, int64_t before, int64_t limit,
                      hw_json **rows, hw_error *err)
{
    return http_db_query(db, SELECT_VISIBLE "AND seq < ?4 ORDER BY seq DESC LIMIT ?5",
                         HW_BIND(VIEWER(who), HW_INT(before), HW_INT(limit)), rows, err);
}

/* `*row` stays as it is if there is none. */
static int query_one(http_db *db, const char *sql, const hw_sql_value *values, hw_json **row,
                     hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = http_db_query(db, sql, values, &rows, err);
    if (rc < 0 || !hw_json_first(rows))
        return rc;
    *row = hw_json_copy(hw_json_first(rows));
    return *row ? 0 : hw_fail_memory(err);
}

static int no_such_run(hw_error *err)
{
    return hw_fail(err, -ENOENT,
                   "this token has no such run; finished ones expire after server.retention, or "
                   "past server.max_history");
}

int http_history_find(http_db *db, const http_identity *who, const char *id, hw_json **row,
                      hw_error *err)
{
    int rc =
        query_one(db, SELECT_VISIBLE "AND id = ?4", HW_BIND(VIEWER(who), HW_TEXT(id)), row, err);
    return rc < 0 || *row ? rc : no_such_run(err);
}

static char *explain_loss(const hw_json *row, const char *id, const char **type)
{
    bool was_seen_to_end = hw_json_digits(hw_json_get(row, "bytes"));
    *type = was_seen_to_end ? "ResultNotKept" : "Interrupted";
    if (was_seen_to_end)
        return hw_format("this run ended as '%s', but server.max_history or the disk had no room "
                         "for its result. Its calls stay made: `hatchway audit show %s` lists them",
                         hw_json_get_text(row, "status", ""), id);
    return hw_format(
        "the service stopped, or its disk failed, before this run's result was kept. It may have "
        "made calls: `hatchway audit show %s` lists them, and a run that resumes it repeats none "
        "that completed",
        id);
}

static int make_up_result(hw_json *row, const char *id, hw_error *err)
{
    const char *type = NULL;
    HW_AUTO_FREE char *message = explain_loss(row, id, &type);
    HW_AUTO(hw_json) *result = http_result_of_failure(id, "failed", type, message);
    HW_AUTO_FREE char *text = message ? hw_json_print(result) : NULL;
    hw_json_put_text(row, "result", text);
    return text && hw_json_is_whole(row) ? 0 : hw_fail_memory(err);
}

int http_history_read(http_db *db, const char *id, hw_json **row, hw_error *err)
{
    int rc = query_one(db,
                       "SELECT id, kind, caller, submitter, session_id, created_ms, finished_ms, "
                       "status, call_count, refused_calls, bytes, program, redacted_calls, result "
                       "FROM runs WHERE id = ?",
                       HW_BIND(HW_TEXT(id)), row, err);
    if (rc < 0 || !*row)
        return rc < 0 ? rc : no_such_run(err);
    return hw_json_get_text(*row, "result", NULL) ? 0 : make_up_result(*row, id, err);
}

int http_history_read_events(http_db *db, const char *id, size_t start, hw_buf *out, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = http_db_query(db, "SELECT text FROM events WHERE run_id = ? AND start = ?",
                           HW_BIND(HW_TEXT(id), HW_INT((int64_t)start)), &rows, err);
    hw_buf_add_text(out, hw_json_get_text(hw_json_first(rows), "text", ""));
    return rc == 0 && out->failed ? hw_fail_memory(err) : rc;
}

int http_history_find_key(http_db *db, const char *submitter, const char *key, hw_json **row,
                          hw_error *err)
{
    return query_one(db,
                     "SELECT id, fingerprint FROM runs WHERE submitter = ? AND idempotency_key = ?",
                     HW_BIND(HW_TEXT(submitter), HW_TEXT(key)), row, err);
}

int http_history_read_file(http_db *db, const char *id, const char *path, hw_buf *out,
                           hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = http_db_query(db, "SELECT base64 FROM files WHERE run_id = ? AND path = ?",
                           HW_BIND(HW_TEXT(id), HW_TEXT(path)), &rows, err);
    if (rc < 0)
        return rc;
    const char *text = hw_json_get_text(hw_json_first(rows), "base64", NULL);
    if (!text)
        return hw_fail(err, -ENOENT,
                       "the run has no such file, or it was past sandbox.files.max_inline or "
                       "server.max_history");
    return hw_base64_decode(out, text) ? 0 : hw_fail_memory(err);
}

hw_json *http_result_of_failure(const char *id, const char *status, const char *type,
                                const char *message)
{
    static const char blank[] =
        "{\"run_id\":null,\"status\":null,\"value\":null,\"error\":{},\"stdout\":\"\","
        "\"stderr\":\"\",\"truncated\":false,\"calls\":[],\"refused_calls\":0,\"files\":[],"
        "\"files_left_out\":[],\"backend\":null,\"transport\":null,\"protections\":{},"
        "\"timing\":{\"start_ms\":0,\"run_ms\":0,\"waiting_ms\":0}}";
    hw_json *result = NULL;
    (void)hw_json_parse_text(blank, &result, NULL);
    hw_json_put_text(result, "run_id", id);
    hw_json_put_text(result, "status", status);
    hw_json *error = hw_json_get(result, "error");
    hw_json_put_text(error, "type", type);
    hw_json_put_text(error, "message", message);
    hw_json_put_text(error, "traceback", NULL);
    return result;
}

int http_result_parse(const char *text, hw_json **out, hw_error *err)
{
    static const char *const chosen[] = { "value", "arguments", "requested_arguments", NULL };
    static const hw_json_unparsed unparsed = { chosen, HW_JSON_DOCUMENT_DEPTH, SIZE_MAX };
    return hw_json_parse_partly(text, strlen(text), NULL, &unparsed, out, err);
}

int http_history_measure(http_db *db, const char *id, int64_t *bytes, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc =
        http_db_query(db, "SELECT bytes FROM runs WHERE id = ?", HW_BIND(HW_TEXT(id)), &rows, err);
    *bytes = hw_json_int(hw_json_get(hw_json_first(rows), "bytes"), 0);
    return rc;
}
