#include "store/store.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/stat.h>

#include "base/deadline.h"
#include "base/embedded.h"
#include "base/file.h"

#define BUSY_TIMEOUT_MS 30000
#define SCHEMA_VERSION 1

/* A file named N_subject.sql is part of the migration from version N - 1 to N. */
extern const hw_embedded hw_store_migrations[];

struct hw_store {
    char *dir;
    pthread_mutex_t mutex; /* held for the length of a transaction */
    sqlite3 *db;
};

/* A statement stays with its connection, for the next query that has the same text. */
static void put_away(sqlite3_stmt *statement)
{
    (void)sqlite3_reset(statement);
    (void)sqlite3_clear_bindings(statement);
}
HW_DEFINE_CLEANUP(sqlite3_stmt, put_away)

static int prepare(sqlite3 *db, const char *sql, sqlite3_stmt **out)
{
    for (*out = sqlite3_next_stmt(db, NULL); *out; *out = sqlite3_next_stmt(db, *out))
        if (strcmp(sqlite3_sql(*out), sql) == 0)
            return SQLITE_OK;
    return sqlite3_prepare_v2(db, sql, -1, out, NULL);
}

static void close_database(hw_store *store)
{
    for (sqlite3_stmt *kept; store->db && (kept = sqlite3_next_stmt(store->db, NULL));)
        (void)sqlite3_finalize(kept);
    (void)sqlite3_close(HW_TAKE(store->db));
}

int hw_state_dir(const char *given, char **out, hw_error *err)
{
    const char *path = given ? given : getenv("HATCHWAY_STATE_DIR");
    if (!path || !*path)
        return hw_dir_xdg("XDG_STATE_HOME", ".local/state", out, err);
    HW_AUTO_FREE char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    *out = hw_path_join(here, path);
    return *out ? 0 : hw_fail_memory(err);
}

int hw_store_new(const char *state_dir, hw_store **out, hw_error *err)
{
    HW_AUTO(hw_store) *store = calloc(1, sizeof *store);
    if (!store)
        return hw_fail_memory(err);
    pthread_mutex_init(&store->mutex, NULL);
    int rc = hw_state_dir(state_dir, &store->dir, err);
    if (rc == 0)
        *out = HW_TAKE(store);
    return rc;
}

void hw_store_free(hw_store *store)
{
    if (!store)
        return;
    close_database(store);
    free(store->dir);
    free(store);
}

const char *hw_store_dir(const hw_store *store)
{
    return store->dir;
}

static int explain(const hw_store *store, hw_error *err)
{
    int code = sqlite3_errcode(store->db);
    bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
    return hw_fail(err, code == SQLITE_FULL ? -ENOSPC : -EIO, "%s/state.db: %s%s", store->dir,
                   sqlite3_errmsg(store->db), damaged ? "; restore it from a backup" : "");
}

static int execute(const hw_store *store, const char *sql, hw_error *err)
{
    return sqlite3_exec(store->db, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : explain(store, err);
}

static int read_version(hw_store *store, int64_t *version, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_txn_query(&(hw_txn){ store }, "PRAGMA user_version", NULL, &rows, err);
    *version = hw_json_int(hw_json_first(hw_json_first(rows)), 0);
    if (rc == 0 && *version > SCHEMA_VERSION)
        return hw_fail(err, -ENOTSUP, "%s/state.db is from a newer Hatchway; upgrade this one",
                       store->dir);
    return rc;
}

/* SQLite does not wait for the lock that a change of journal mode needs. */
static int enable_wal(const hw_store *store, hw_error *err)
{
    hw_deadline deadline = hw_deadline_in(BUSY_TIMEOUT_MS, -1);
    int rc;
    while ((rc = execute(store, "PRAGMA journal_mode = WAL", err)) < 0 &&
           sqlite3_errcode(store->db) == SQLITE_BUSY && hw_deadline_check(deadline) == 0)
        (void)hw_poll(NULL, 0, hw_deadline_in(2, -1));
    return rc;
}

static int migrate(hw_store *store, hw_error *err)
{
    int64_t version = 0;
    int rc = read_version(store, &version, err);
    if (rc < 0 || version == SCHEMA_VERSION)
        return rc;
    rc = enable_wal(store, err);
    if (rc == 0)
        rc = execute(store, "BEGIN IMMEDIATE", err);
    if (rc == 0) /* again: another process may have been quicker */
        rc = read_version(store, &version, err);
    for (const hw_embedded *file = hw_store_migrations; rc == 0 && file->name; file++)
        if (strtol(file->name, NULL, 10) > version)
            rc = execute(store, file->text, err);
    char commit[64];
    (void)sqlite3_snprintf(sizeof commit, commit, "PRAGMA user_version = %d; COMMIT",
                           SCHEMA_VERSION);
    return rc < 0 ? rc : execute(store, commit, err);
}

static int open_database(hw_store *store, hw_error *err)
{
    HW_AUTO_FREE char *path = hw_path_join(store->dir, "state.db");
    int rc = path ? hw_dir_create(store->dir, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    /*
     * It holds real values, and SQLite would create it readable by all. Not with open(): closing a
     * descriptor of ours would drop the locks that SQLite holds on the file for other threads.
     */
    if (mknod(path, S_IFREG | 0600, 0) < 0 && errno != EEXIST)
        return hw_fail_errno(err, "cannot create %s", path);
    /* No checkpoint on closing: it would add a sync to the end of every run. */
    if (sqlite3_open_v2(path, &store->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) ||
        sqlite3_busy_timeout(store->db, BUSY_TIMEOUT_MS) ||
        sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL))
        return explain(store, err);
    rc = execute(store,
                 "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; "
                 "PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 0",
                 err);
    return rc < 0 ? rc : migrate(store, err);
}

int hw_txn_begin(hw_txn *txn, hw_store *store, hw_txn_mode mode, hw_error *err)
{
    static const char *const statements[] = {
        [HW_TXN_READ] = "BEGIN",
        [HW_TXN_WRITE] = "PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE",
        [HW_TXN_DURABLE] = "PRAGMA synchronous = FULL; BEGIN IMMEDIATE",
    };
    pthread_mutex_lock(&store->mutex);
    int rc = store->db ? 0 : open_database(store, err);
    if (rc < 0)
        close_database(store);
    else
        rc = execute(store, statements[mode], err);
    if (rc < 0)
        pthread_mutex_unlock(&store->mutex);
    else
        txn->store = store;
    return rc;
}

int hw_txn_commit(hw_txn *txn, hw_error *err)
{
    int rc = execute(txn->store, "COMMIT", err);
    hw_txn_rollback(txn);
    return rc;
}

void hw_txn_rollback(hw_txn *txn)
{
    hw_store *store = HW_TAKE(txn->store);
    if (!store)
        return;
    if (!sqlite3_get_autocommit(store->db))
        (void)execute(store, "ROLLBACK", NULL);
    pthread_mutex_unlock(&store->mutex);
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

int hw_txn_query(hw_txn *txn, const char *sql, const hw_sql_value *values, hw_json **rows,
                 hw_error *err)
{
    HW_AUTO(sqlite3_stmt) *statement = NULL;
    if (prepare(txn->store->db, sql, &statement) || bind_values(statement, values))
        return explain(txn->store, err);

    HW_AUTO(hw_json) *found = hw_json_new_array();
    int code;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW)
        hw_json_append(found, read_row(statement));
    if (code != SQLITE_DONE)
        return explain(txn->store, err);
    if (!hw_json_is_whole(found))
        return hw_fail_memory(err);
    if (rows)
        *rows = HW_TAKE(found);
    return 0;
}
