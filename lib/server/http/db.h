/* One connection to service.db in the state folder, for any number of threads. */
#pragma once

#include "store/sql.h"

typedef struct http_db http_db;

/* Creates the file, or migrates it, if need be. */
int http_db_open(const char *folder, http_db **out, hw_error *err);
void http_db_close(http_db *db);
HW_DEFINE_CLEANUP(http_db, http_db_close)

/* As hw_sql_query(). */
int http_db_query(http_db *db, const char *sql, const hw_sql_value *values, hw_json **rows,
                  hw_error *err);

typedef enum http_db_safety {
    HTTP_DB_FAST,    /* survives a crash of the process, and waits for no disk */
    HTTP_DB_DURABLE, /* and of the machine */
} http_db_safety;

/* Excludes this connection's other threads until http_db_end(), which must follow a success. */
int http_db_begin(http_db *db, http_db_safety safety, hw_error *err);
/* Commits if `rc` is 0, else rolls back. Returns the first failure. */
int http_db_end(http_db *db, int rc, hw_error *err);

/* No commit does this by itself, because it syncs. */
int http_db_checkpoint(http_db *db, hw_error *err);
