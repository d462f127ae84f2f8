/* Private to the store: SQL goes no further up than this. */
#pragma once

#include "store/sql.h"
#include "store/store.h"

/* As hw_sql_query(). */
int hw_txn_query(hw_txn *txn, const char *sql, const hw_sql_value *values, hw_json **rows,
                 hw_error *err);
/* The same, in a transaction of its own. */
int hw_store_query(hw_store *store, hw_txn_mode mode, const char *sql, const hw_sql_value *values,
                   hw_json **rows, hw_error *err);

/* Private to the store: opens state.db, once the state folder has this release's layout. */

/* Changes nothing if a process of an earlier release has a database open. Safe to kill. */
int hw_upgrade_and_open(const char *dir, int cancel_fd, hw_sql **out, hw_error *err);
/* A temporary database of that layout. */
int hw_upgrade_open_scratch(hw_sql **out, hw_error *err);

/* An SQL condition on a lineage's id. */
#define HW_IS_SUSPENDED(lineage)                                                                   \
    "EXISTS (SELECT 1 FROM suspensions AS s WHERE s.lineage = " lineage ")"
