#include "cmd/server/http/db.h"

#include <sqlite3.h>
#include <string.h>
#include <sys/stat.h>

#include "base/deadline.h"
#include "base/embedded.h"
#include "base/file.h"

#define BUSY_TIMEOUT_MS 30000
#define SCHEMA_VERSION 1

/* A file named N_subject.sql is part of the migration from version N - 1 to N. */
extern const hw_embedded http_migrations[];

struct http_db {
    char *path;
    pthread_mutex_t mutex; /* recursive: a transaction holds it around its statements */
    sqlite3 *handle;
    bool syncs;
};

static int explain(const http_db *db, hw_error *err)
{
    return hw_fail(err, -EIO, "%s: %s", db->path, sqlite3_errmsg(db->handle));
}

static int execute(const http_db *db, const char *sql, hw_error *err)
{
    return sqlite3_exec(db->handle, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : explain(db, err);
}

/* A statement stays with its connection, for the next query that has the same text. */
static void put_away(sqlite3_stmt *statement)
{
    (void)sqlite3_reset(statement);
    (void)sqlite3_clear_bindings(statement);
}
HW_DEFINE_CLEANUP(sqlite3_stmt, put_away)

static int prepare(sqlite3 *handle, const char *sql, sqlite3_stmt **out)
{
    for (*out = sqlite3_next_stmt(handle, NULL); *out; *out = sqlite3_next_stmt(handle, *out))
        if (strcmp(sqlite3_sql(*out), sql) == 0)
            return SQLITE_OK;
    return sqlite3_prepare_v2(handle, sql, -1, out, NULL);
}

static int bind_values(sqlite3_stmt *statement, const http_sql_value *values)
{
    int code = SQLITE_OK;
    for (int i = 0; code == SQLITE_OK && values && values[i].type != HTTP_SQL_END; i++)
        code = values[i].type == HTTP_SQL_INT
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

int http_db_query(http_db *db, const char *sql, const http_sql_value *values, hw_json **rows,
                  hw_error *err)
{
    HW_LOCK(&db->mutex);
    HW_AUTO(sqlite3_stmt) *statement = NULL;
    if (prepare(db->handle, sql, &statement) || bind_values(statement, values))
        return explain(db, err);

    HW_AUTO(hw_json) *found = hw_json_new_array();
    int code;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW)
        hw_json_append(found, read_row(statement));
    if (code != SQLITE_DONE)
        return explain(db, err);
    if (!hw_json_is_whole(found))
        return hw_fail_memory(err);
    if (rows)
        *rows = HW_TAKE(found);
    return 0;
}

static int set_syncing(http_db *db, bool syncs, hw_error *err)
{
    if (db->syncs == syncs)
        return 0;
    int rc = execute(db, syncs ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL", err);
    db->syncs = rc < 0 ? db->syncs : syncs;
    return rc;
}

int http_db_begin(http_db *db, http_db_safety safety, hw_error *err)
{
    pthread_mutex_lock(&db->mutex);
    int rc = set_syncing(db, safety == HTTP_DB_DURABLE, err);
    if (rc == 0)
        rc = http_db_query(db, "BEGIN IMMEDIATE", NULL, NULL, err);
    if (rc < 0)
        pthread_mutex_unlock(&db->mutex);
    return rc;
}

int http_db_end(http_db *db, int rc, hw_error *err)
{
    if (rc == 0)
        rc = http_db_query(db, "COMMIT", NULL, NULL, err);
    if (!sqlite3_get_autocommit(db->handle))
        (void)execute(db, "ROLLBACK", NULL);
    (void)set_syncing(db, false, NULL);
    pthread_mutex_unlock(&db->mutex);
    return rc;
}

int http_db_checkpoint(http_db *db, hw_error *err)
{
    /*
     * The log starts afresh only once all of it is copied, which steady writing would never allow.
     * So a second pass, with little left to do, keeps writers out.
     */
    HW_LOCK(&db->mutex);
    int frames = 0;
    int code =
        sqlite3_wal_checkpoint_v2(db->handle, NULL, SQLITE_CHECKPOINT_PASSIVE, &frames, NULL);
    if (code == SQLITE_OK && frames > 0)
        code = sqlite3_wal_checkpoint_v2(db->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    return code == SQLITE_OK || code == SQLITE_BUSY ? 0 : explain(db, err);
}

static int read_version(http_db *db, int64_t *version, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = http_db_query(db, "PRAGMA user_version", NULL, &rows, err);
    *version = hw_json_int(hw_json_first(hw_json_first(rows)), 0);
    if (rc == 0 && *version > SCHEMA_VERSION)
        return hw_fail(err, -EIO, "%s is from a newer Hatchway; upgrade this one", db->path);
    return rc;
}

/* SQLite does not wait for the lock that a change of journal mode needs. */
static int enable_wal(const http_db *db, hw_error *err)
{
    hw_deadline deadline = hw_deadline_in(BUSY_TIMEOUT_MS, -1);
    int rc;
    while ((rc = execute(db, "PRAGMA journal_mode = WAL", err)) < 0 &&
           sqlite3_errcode(db->handle) == SQLITE_BUSY && hw_deadline_check(deadline) == 0)
        (void)hw_poll(NULL, 0, hw_deadline_in(2, -1));
    return rc;
}

static int migrate(http_db *db, hw_error *err)
{
    int64_t version = 0;
    int rc = read_version(db, &version, err);
    if (rc < 0 || version == SCHEMA_VERSION)
        return rc;
    rc = enable_wal(db, err);
    if (rc == 0)
        rc = http_db_begin(db, HTTP_DB_DURABLE, err);
    if (rc < 0)
        return rc;
    rc = read_version(db, &version, err); /* again: another process may have been quicker */
    for (const hw_embedded *file = http_migrations; rc == 0 && file->name; file++)
        if (strtol(file->name, NULL, 10) > version)
            rc = execute(db, file->text, err);
    char stamp[48];
    (void)sqlite3_snprintf(sizeof stamp, stamp, "PRAGMA user_version = %d", SCHEMA_VERSION);
    return http_db_end(db, rc < 0 ? rc : execute(db, stamp, err), err);
}

int http_db_open(const char *folder, http_db **out, hw_error *err)
{
    HW_AUTO(http_db) *db = calloc(1, sizeof *db);
    if (!db)
        return hw_fail_memory(err);
    db->mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    db->path = hw_path_join(folder, "service.db");
    int rc = db->path ? hw_dir_create(folder, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    /* SQLite would make it readable by all, and our close() would drop its locks on the file. */
    if (mknod(db->path, S_IFREG | 0600, 0) < 0 && errno != EEXIST)
        return hw_fail_errno(err, "cannot create %s", db->path);
    if (sqlite3_open_v2(db->path, &db->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) ||
        sqlite3_busy_timeout(db->handle, BUSY_TIMEOUT_MS))
        return explain(db, err);
    rc = execute(db,
                 "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; "
                 "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0",
                 err);
    if (rc == 0)
        rc = migrate(db, err);
    if (rc == 0)
        *out = HW_TAKE(db);
    return rc;
}

void http_db_close(http_db *db)
{
    if (!db)
        return;
    for (sqlite3_stmt *kept; db->handle && (kept = sqlite3_next_stmt(db->handle, NULL));)
        (void)sqlite3_finalize(kept);
    (void)sqlite3_close(db->handle);
    free(db->path);
    free(db);
}
