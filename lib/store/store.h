/* The state folder's SQLite database, shared by many threads and processes. */
#pragma once

#include "store/sql.h"

typedef struct hw_store hw_store;

/* `given`, else $HATCHWAY_STATE_DIR, else $XDG_STATE_HOME/hatchway. Creates nothing. */
int hw_state_dir(const char *given, char **out, hw_error *err);

/* As hw_state_check(). The default folder always passes, since nobody types it. */
int hw_state_dir_check(const char *given, hw_error *err);

/* Touches no file until the first transaction or lease. `state_dir` is as for hw_state_dir(). */
int hw_store_new(const char *state_dir, hw_store **out, hw_error *err);
void hw_store_free(hw_store *store);
HW_DEFINE_CLEANUP(hw_store, hw_store_free)

const char *hw_store_dir(const hw_store *store);

typedef enum hw_txn_mode {
    HW_TXN_READ,
    HW_TXN_WRITE,   /* survives a crash of the process */
    HW_TXN_DURABLE, /* and of the machine */
} hw_txn_mode;

/* Start from { 0 }. Keep it short: it holds up this store's threads, all writers, and forks. */
typedef struct hw_txn {
    hw_store *store;
    bool durable;
} hw_txn;

int hw_txn_begin(hw_txn *txn, hw_store *store, hw_txn_mode mode, hw_error *err);
int hw_txn_commit(hw_txn *txn, hw_error *err);
/* Does nothing after a commit. */
void hw_txn_rollback(hw_txn *txn);
#define HW_AUTO_TXN __attribute__((cleanup(hw_txn_rollback)))

/* As hw_sql_query(). */
int hw_txn_query(hw_txn *txn, const char *sql, const hw_sql_value *values, hw_json **rows,
                 hw_error *err);
/* The same, in a transaction of its own. */
int hw_store_query(hw_store *store, hw_txn_mode mode, const char *sql, const hw_sql_value *values,
                   hw_json **rows, hw_error *err);

/* What is deleted stays readable in state.db-wal until this. It syncs, and holds up writers. */
int hw_store_empty_log(hw_store *store, hw_error *err);

/* An exclusive claim on a name, which ends with its process at the latest. Start from { 0 }. */
typedef struct hw_lease {
    bool held;
    int fd;
} hw_lease;

/* Never waits: -EBUSY if anyone, in this process or another, holds it. */
int hw_lease_take(hw_lease *lease, const hw_store *store, const char *name, hw_error *err);
void hw_lease_release(hw_lease *lease);
/* 1, 0 or a negative errno. A run holds the lease on its id for as long as it lives. */
int hw_lease_is_held(const hw_store *store, const char *name, hw_error *err);
