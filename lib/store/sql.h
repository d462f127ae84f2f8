/*
 * Private to the store: one connection to an SQLite file that many processes share. Not
 * thread-safe: its owner holds a lock around each transaction.
 */
#pragma once

#include "base/embedded.h"
#include "base/json/json.h"

/* How long another connection's lock is waited for. */
#define HW_SQL_PATIENCE_MS 30000

typedef struct hw_sql hw_sql;

/* Creates the folder and the file, if need be. */
int hw_sql_open(const char *folder, const char *file, hw_sql **out, hw_error *err);
/* One that has no name, and goes when it is closed. */
int hw_sql_open_temporary(hw_sql **out, hw_error *err);
void hw_sql_close(hw_sql *db);
HW_DEFINE_CLEANUP(hw_sql, hw_sql_close)

/* For the statements from now on: how long each waits for a lock, and what ends that wait. */
void hw_sql_set_patience(hw_sql *db, int64_t ms, int cancel_fd);
/* Once the log is long, commits raise this flag and leave the checkpoint to whoever watches it. */
void hw_sql_defer_checkpoints(hw_sql *db, int flag_fd);

/* Returns the version of its layout, or -ENOTSUP if that is above `newest`. */
int hw_sql_version(hw_sql *db, int newest, hw_error *err);
/* In one transaction. A file named N_subject.sql is part of the way from version N - 1 to N. */
int hw_sql_migrate(hw_sql *db, int version, const hw_embedded *migrations, hw_error *err);

typedef struct hw_sql_value {
    enum {
        HW_SQL_END,
        HW_SQL_INT,
        HW_SQL_TEXT
    } type;
    int64_t number;
    const char *text; /* NULL binds NULL */
} hw_sql_value;

/* clang-format off */
#define HW_INT(value) { HW_SQL_INT, (value), NULL }
#define HW_TEXT(value) { HW_SQL_TEXT, 0, (value) }
#define HW_BIND(...) (const hw_sql_value[]){ __VA_ARGS__, { HW_SQL_END, 0, NULL } }
/* clang-format on */

/*
 * Runs one statement, with `values` from HW_BIND(HW_TEXT(id), HW_INT(3)) or NULL. Unless `rows` is
 * NULL it gets an array of objects, keyed by column name. -ENOSPC if the disk is full, else -EIO.
 */
int hw_sql_query(hw_sql *db, const char *statement, const hw_sql_value *values, hw_json **rows,
                 hw_error *err);
/* Any number of statements, with no values and no rows. */
int hw_sql_execute(hw_sql *db, const char *statements, hw_error *err);
/* Whether the last statement failed because another connection kept its lock. */
bool hw_sql_was_locked(const hw_sql *db);
/* Does nothing outside a transaction. */
void hw_sql_rollback(hw_sql *db);

/* Empties the write-ahead log, unless another connection is in the way. */
int hw_sql_checkpoint(hw_sql *db, hw_error *err);

/* The same, but it waits for other connections, and fails if they stay in the way. */
int hw_sql_truncate_log(hw_sql *db, hw_error *err);

/* Fails if the folder's state.db is behind its mark; see store.c. Outside any transaction. */
int hw_mark_check(hw_sql *db, const char *folder, hw_error *err);

/* Makes `to` a copy of `from` as it is at one moment. It keeps no writer of `from` waiting. */
int hw_sql_copy(hw_sql *from, hw_sql *to, hw_error *err);
/* Reads all of it, and fails if it is damaged. */
int hw_sql_check(hw_sql *db, hw_error *err);

static inline int64_t hw_row_int(const hw_json *row, const char *column)
{
    return hw_json_int(hw_json_get(row, column), 0);
}

/* Empty for NULL. */
static inline const char *hw_row_text(const hw_json *row, const char *column)
{
    return hw_json_get_text(row, column, "");
}
