#include "store/sql.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/json/decimal.h"
#include "base/os/deadline.h"
#include "base/os/file.h"

#define LONGEST_PAUSE_MS 16
#define LONG_LOG_PAGES 512
/* While it waits for a reader, it keeps every writer out. */
#define CHECKPOINT_PATIENCE_MS 500
#define STATEMENT_SLOTS 509

struct hw_sql {
    char *path;
    sqlite3 *handle;
    int64_t patience_ms;
    hw_deadline wait; /* for a lock */
    int checkpoint_fd;
    sqlite3_stmt *by_address[STATEMENT_SLOTS]; /* of the text that last asked for each */
};

/* What it cannot create, SQLite tries to read, and then recalls only that the file is missing. */
static int find_errno(const hw_sql *db)
{
    int cause = sqlite3_system_errno(db->handle);
    if (cause != 0 && cause != ENOENT)
        return cause;
    HW_AUTO_FREE char *folder = strndup(db->path, (size_t)(strrchr(db->path, '/') + 1 - db->path));
    HW_AUTO_FD int fd = folder ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600) : -1;
    return fd >= 0 || errno == EOPNOTSUPP ? 0 : errno;
}

static int explain(const hw_sql *db, hw_error *err)
{
    int code = sqlite3_errcode(db->handle);
    int cause = code == SQLITE_CANTOPEN || code == SQLITE_IOERR || code == SQLITE_READONLY
                    ? find_errno(db)
                    : 0;
    if (cause)
        return hw_fail(err, cause == ENOSPC ? -ENOSPC : -EIO, "%s: %s: %s", db->path,
                       sqlite3_errmsg(db->handle), strerrordesc_np(cause));
    if (code == SQLITE_BUSY)
        return hw_fail(err, -EIO, "another process keeps %s locked; `lslocks` names it", db->path);
    bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
    return hw_fail(err, code == SQLITE_FULL ? -ENOSPC : -EIO, "%s: %s%s", db->path,
                   sqlite3_errmsg(db->handle), damaged ? "; restore it from a backup" : "");
}

/* ---- Statements ---- */

int hw_sql_execute(hw_sql *db, const char *statements, hw_error *err)
{
    int code = sqlite3_exec(db->handle, statements, NULL, NULL, NULL);
    return code == SQLITE_OK ? 0 : explain(db, err);
}

/* A statement stays with its connection, for the next query that has the same text. */
static void put_away(sqlite3_stmt *statement)
{
    (void)sqlite3_reset(statement);
    (void)sqlite3_clear_bindings(statement);
}
HW_DEFINE_CLEANUP(sqlite3_stmt, put_away)

static int find_or_prepare(sqlite3 *handle, const char *text, sqlite3_stmt **out)
{
    for (*out = sqlite3_next_stmt(handle, NULL); *out; *out = sqlite3_next_stmt(handle, *out))
        if (strcmp(sqlite3_sql(*out), text) == 0)
            return SQLITE_OK;
    return sqlite3_prepare_v2(handle, text, -1, out, NULL);
}

/* Nearly every text is a literal, so its address spares the search. */
static int prepare(hw_sql *db, const char *text, sqlite3_stmt **out)
{
    sqlite3_stmt **slot = &db->by_address[(uintptr_t)text % STATEMENT_SLOTS];
    int code = *slot && strcmp(sqlite3_sql(*slot), text) == 0
                   ? SQLITE_OK
                   : find_or_prepare(db->handle, text, slot);
    *out = *slot;
    return code;
}

static int bind_values(sqlite3_stmt *statement, const hw_sql_value *values)
{
    int code = SQLITE_OK;
    for (int i = 0; code == SQLITE_OK && values && values[i].type != HW_SQL_END; i++)
        code = values[i].type == HW_SQL_INT
                   ? sqlite3_bind_int64(statement, i + 1, values[i].number)
                   : sqlite3_bind_text(statement, i + 1, values[i].text, -1, SQLITE_STATIC);
    return code;
}

static hw_json *read_row(sqlite3_stmt *statement)
{
    hw_json *row = hw_json_new_object();
    for (int i = 0; i < sqlite3_column_count(statement); i++)
        hw_json_add(row, sqlite3_column_name(statement, i),
                    sqlite3_column_type(statement, i) == SQLITE_INTEGER
                        ? hw_json_new_int(sqlite3_column_int64(statement, i))
                        : hw_json_new_text((const char *)sqlite3_column_text(statement, i)));
    return row;
}

int hw_sql_query(hw_sql *db, const char *statement, const hw_sql_value *values, hw_json **rows,
                 hw_error *err)
{
    HW_AUTO(sqlite3_stmt) *prepared = NULL;
    if (prepare(db, statement, &prepared) || bind_values(prepared, values))
        return explain(db, err);

    HW_AUTO(hw_json) *found = hw_json_new_array();
    int code;
    while ((code = sqlite3_step(prepared)) == SQLITE_ROW)
        hw_json_append(found, read_row(prepared));
    if (code != SQLITE_DONE)
        return explain(db, err);
    if (!hw_json_is_whole(found))
        return hw_fail_memory(err);
    if (rows)
        *rows = HW_TAKE(found);
    return 0;
}

bool hw_sql_was_locked(const hw_sql *db)
{
    return sqlite3_errcode(db->handle) == SQLITE_BUSY;
}

void hw_sql_rollback(hw_sql *db)
{
    if (!sqlite3_get_autocommit(db->handle))
        (void)hw_sql_execute(db, "ROLLBACK", NULL);
}

int hw_sql_checkpoint(hw_sql *db, hw_error *err)
{
    /*
     * The log starts afresh only once all of it is copied, which steady writing would never allow.
     * So a second pass, with little left to do, keeps writers out.
     */
    int frames = 0;
    int code =
        sqlite3_wal_checkpoint_v2(db->handle, NULL, SQLITE_CHECKPOINT_PASSIVE, &frames, NULL);
    db->patience_ms = MIN(db->patience_ms, CHECKPOINT_PATIENCE_MS);
    if (code == SQLITE_OK && frames > 0)
        code = sqlite3_wal_checkpoint_v2(db->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    return code == SQLITE_OK || code == SQLITE_BUSY ? 0 : explain(db, err);
}

int hw_sql_truncate_log(hw_sql *db, hw_error *err)
{
    /* SQLite does not wait for another checkpoint, and keeps writers out while it waits at all. */
    hw_deadline deadline = hw_deadline_in(db->patience_ms, db->wait.cancel_fd);
    db->patience_ms = MIN(db->patience_ms, CHECKPOINT_PATIENCE_MS);
    int code;
    while ((code = sqlite3_wal_checkpoint_v2(db->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL,
                                             NULL)) == SQLITE_BUSY &&
           hw_deadline_check(deadline) == 0)
        (void)hw_poll(NULL, 0, hw_deadline_within(deadline, 4 * LONGEST_PAUSE_MS));
    return code == SQLITE_OK ? 0 : explain(db, err);
}

int hw_sql_copy(hw_sql *from, hw_sql *to, hw_error *err)
{
    sqlite3_backup *copy = sqlite3_backup_init(to->handle, "main", from->handle, "main");
    int code = copy ? sqlite3_backup_step(copy, -1) : SQLITE_ERROR;
    if (sqlite3_backup_finish(copy) != SQLITE_OK || !copy)
        return explain(to, err);
    return code == SQLITE_DONE ? 0 : hw_fail(err, -EIO, "%s: %s", from->path, sqlite3_errstr(code));
}

int hw_sql_check(hw_sql *db, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_sql_query(db, "PRAGMA quick_check(1)", NULL, &rows, err);
    const char *verdict = hw_row_text(hw_json_first(rows), "quick_check");
    if (rc == 0 && strcmp(verdict, "ok") != 0)
        return hw_fail(err, -EIO, "%s is damaged: %s", db->path, verdict);
    return rc;
}

/* ---- Opening ---- */

int hw_sql_version(hw_sql *db, int newest, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_sql_query(db, "PRAGMA user_version", NULL, &rows, err);
    int64_t version = hw_row_int(hw_json_first(rows), "user_version");
    if (version > newest)
        return hw_fail(err, -ENOTSUP, "%s is from a newer Hatchway; upgrade this one", db->path);
    return rc < 0 ? rc : (int)version;
}

/* SQLite does not wait for the lock that a change of journal mode needs. */
static int enable_wal(hw_sql *db, hw_error *err)
{
    hw_deadline deadline = hw_deadline_in(db->patience_ms, db->wait.cancel_fd);
    int rc;
    while ((rc = hw_sql_execute(db, "PRAGMA journal_mode = WAL", err)) < 0 &&
           hw_sql_was_locked(db) && hw_deadline_check(deadline) == 0)
        (void)hw_poll(NULL, 0, hw_deadline_in(2, -1));
    return rc;
}

/* After a failure, closing the connection rolls it back. */
int hw_sql_migrate(hw_sql *db, int version, const hw_embedded *migrations, hw_error *err)
{
    int rc = enable_wal(db, err);
    if (rc == 0)
        rc = hw_sql_execute(db, "PRAGMA synchronous = FULL; BEGIN IMMEDIATE", err);
    int found = rc < 0 ? rc : hw_sql_version(db, version, err);
    rc = MIN(found, 0);
    for (const hw_embedded *file = migrations; rc == 0 && file->name; file++)
        if (strtol(file->name, NULL, 10) > found)
            rc = hw_sql_execute(db, file->text, err);
    char commit[64];
    (void)sqlite3_snprintf(sizeof commit, commit, "PRAGMA user_version = %d; COMMIT", version);
    return rc < 0 ? rc : hw_sql_execute(db, commit, err);
}

void hw_sql_set_patience(hw_sql *db, int64_t ms, int cancel_fd)
{
    db->patience_ms = ms;
    db->wait.cancel_fd = cancel_fd;
}

/* Nothing announces that SQLite's lock is free, so it is tried again after a growing pause. */
static int on_busy(void *context, int tries)
{
    hw_sql *db = context;
    if (tries == 0)
        db->wait = hw_deadline_in(db->patience_ms, db->wait.cancel_fd);
    (void)hw_poll(NULL, 0, hw_deadline_within(db->wait, MIN(tries + 1, LONGEST_PAUSE_MS)));
    return hw_deadline_check(db->wait) == 0;
}

static int on_commit(void *context, sqlite3 *handle, const char *name, int pages)
{
    (void)handle;
    (void)name;
    if (pages >= LONG_LOG_PAGES)
        hw_flag_raise(((hw_sql *)context)->checkpoint_fd);
    return SQLITE_OK;
}

void hw_sql_defer_checkpoints(hw_sql *db, int flag_fd)
{
    db->checkpoint_fd = flag_fd;
    (void)sqlite3_wal_hook(db->handle, on_commit, db);
}

/* decimal_subtract(A, B), since SQLite's own arithmetic rounds. */
static void subtract(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    const char *a = (const char *)sqlite3_value_text(values[0]);
    const char *b = (const char *)sqlite3_value_text(values[1]);
    if (a && b)
        sqlite3_result_text(context, hw_decimal_subtract(a, b).text, -1, SQLITE_TRANSIENT);
    else
        sqlite3_result_error_nomem(context);
}

static int connect_to(hw_sql *db, const char *path, hw_error *err)
{
    /* A checkpoint on closing would add a sync to the end of every command. */
    if (sqlite3_open_v2(path, &db->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) ||
        sqlite3_busy_handler(db->handle, on_busy, db) ||
        sqlite3_create_function(db->handle, "decimal_subtract", 2, SQLITE_UTF8, NULL, subtract,
                                NULL, NULL) ||
        sqlite3_wal_autocheckpoint(db->handle, LONG_LOG_PAGES) ||
        sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL))
        return explain(db, err);
    return hw_sql_execute(db, "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON", err);
}

int hw_sql_open(const char *folder, const char *file, hw_sql **out, hw_error *err)
{
    HW_AUTO(hw_sql) *db = calloc(1, sizeof *db);
    if (!db)
        return hw_fail_memory(err);
    hw_sql_set_patience(db, HW_SQL_PATIENCE_MS, -1);
    db->path = hw_path_join(folder, file);
    int rc = db->path ? hw_dir_create(folder, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    /*
     * It holds real values, and SQLite would create it readable by all. Not with open(): closing a
     * descriptor of ours would drop the locks that SQLite holds on the file for other threads.
     */
    if (mknod(db->path, S_IFREG | 0600, 0) < 0 && errno != EEXIST)
        return hw_fail_errno(err, "cannot create %s", db->path);

    rc = connect_to(db, db->path, err);
    if (rc == 0)
        *out = HW_TAKE(db);
    return rc;
}

int hw_sql_open_temporary(hw_sql **out, hw_error *err)
{
    HW_AUTO(hw_sql) *db = calloc(1, sizeof *db);
    if (!db || !(db->path = strdup("a temporary database")))
        return hw_fail_memory(err);
    int rc = connect_to(db, "", err);
    if (rc == 0)
        *out = HW_TAKE(db);
    return rc;
}

void hw_sql_close(hw_sql *db)
{
    if (!db)
        return;
    for (sqlite3_stmt *kept; db->handle && (kept = sqlite3_next_stmt(db->handle, NULL));)
        (void)sqlite3_finalize(kept);
    (void)sqlite3_close(db->handle);
    free(db->path);
    free(db);
}
