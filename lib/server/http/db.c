#include "lib/server/http/db.h"

extern const hw_embedded http_migrations[];

static const hw_sql_layout layout = {
    .file = "service.db",
    .version = 2,
    .migrations = http_migrations,
    .pragmas = "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0",
};

struct http_db {
    pthread_mutex_t mutex; /* recursive: a transaction holds it around its statements */
    hw_sql *sql;
    bool syncs;
};

int http_db_query(http_db *db, const char *sql, const hw_sql_value *values, hw_json **rows,
                  hw_error *err)
{
    HW_LOCK(&db->mutex);
    return hw_sql_query(db->sql, sql, values, rows, err);
}

static int set_syncing(http_db *db, bool syncs, hw_error *err)
{
    if (db->syncs == syncs)
        return 0;
    int rc = hw_sql_execute(
        db->sql, syncs ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL", err);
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
    hw_sql_rollback(db->sql);
    (void)set_syncing(db, false, NULL);
    pthread_mutex_unlock(&db->mutex);
    return rc;
}

int http_db_checkpoint(http_db *db, hw_error *err)
{
    HW_LOCK(&db->mutex);
    return hw_sql_checkpoint(db->sql, err);
}

int http_db_open(const char *folder, http_db **out, hw_error *err)
{
    HW_AUTO(http_db) *db = calloc(1, sizeof *db);
    if (!db)
        return hw_fail_memory(err);
    db->mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    int rc = hw_sql_open(folder, &layout, &db->sql, err);
    if (rc == 0)
        *out = HW_TAKE(db);
    return rc;
}

void http_db_close(http_db *db)
{
    if (!db)
        return;
    hw_sql_close(db->sql);
    free(db);
}
