/*
 * One connection to an SQLite file that many processes share. Only this module touches SQLite.
 * Not thread-safe: its owner holds a lock around each transaction.
 */
#pragma once

#include "base/embedded.h"
#include "base/json/json.h"

typedef struct hw_sql hw_sql;

typedef struct hw_sql_layout {
    const char *file; /* its name in the folder */
    int version;
    /* A file named N_subject.sql is part of the migration from version N - 1 to N. */
    const hw_embedded *migrations;
    const char *pragmas; /* for each new connection */
    bool skips_last_checkpoint;
} hw_sql_layout;

/* Creates the folder and the file, or migrates it, if need be. -ENOTSUP if it is too new. */
int hw_sql_open(const char *folder, const hw_sql_layout *layout, hw_sql **out, hw_error *err);
void hw_sql_close(hw_sql *db);
HW_DEFINE_CLEANUP(hw_sql, hw_sql_close)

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
