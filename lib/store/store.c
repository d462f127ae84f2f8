#include "store/store.h"

#include "base/os/c_locale.h"
#include "base/os/deadline.h"
#include "base/os/file.h"
#include "base/os/fork.h"
#include "base/os/tree.h"
#include "store/mark.h"

/* Long enough for the runs that were waiting to end. */
#define STALL_MS 3000

extern const hw_embedded hw_store_migrations[];

static const hw_sql_layout layout = {
    .file = "state.db",
    .version = 2,
    .migrations = hw_store_migrations,
    .pragmas = "PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 0",
    .skips_last_checkpoint = true, /* which would add a sync to the end of every run */
};

struct hw_store {
    char *dir;
    pthread_mutex_t mutex;       /* held for the length of a transaction */
    hw_txn_mode last_write_mode; /* on this connection; HW_TXN_READ before any */
    hw_sql *db;                  /* from the first one on, until a fork */
    hw_fork_hook before_fork;
    int64_t stalled_until_ns;
    hw_error why_stalled;
};

int hw_state_dir(const char *given, char **out, hw_error *err)
{
    const char *path = given ? given : getenv("HATCHWAY_STATE_DIR");
    if (!path || !*path)
        return hw_dir_xdg("XDG_STATE_HOME", ".local/state", out, err);
    HW_AUTO_FREE char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    *out = hw_path_join(here, path);
    return *out ? 0 : hw_fail_memory(err);
}

int hw_state_dir_check(const char *given, hw_error *err)
{
    static const char *const ours[] = { "state.db*", "service.*", "leases", "journal*.jsonl",
                                        "head.json" };
    const char *path = given ? given : getenv("HATCHWAY_STATE_DIR");
    if (!path || !*path)
        return 0;
    HW_AUTO(DIR) *folder = opendir(path);
    if (!folder && errno != ENOENT)
        return hw_fail_errno(err, "cannot open the state folder %s", path);
    bool is_empty = folder != NULL;
    for (const char *name; folder && (name = hw_tree_next(folder)); is_empty = false)
        for (size_t i = 0; i < HW_COUNT(ours); i++)
            if (hw_fnmatch(ours[i], name, 0) == 0)
                return 0;
    return is_empty ? 0
                    : hw_fail(err, -EINVAL,
                              "%s is no state folder; nothing has run yet, or HATCHWAY_STATE_DIR "
                              "should name another",
                              path);
}

/*
 * A child that inherited a connection would share SQLite's record of the file's locks and of its
 * shared memory, without the locks themselves, and its own connections would crash.
 */
static void disconnect(void *context)
{
    hw_store *store = context;
    hw_sql_close(HW_TAKE(store->db));
}

int hw_store_new(const char *state_dir, hw_store **out, hw_error *err)
{
    HW_AUTO(hw_store) *store = calloc(1, sizeof *store);
    if (!store)
        return hw_fail_memory(err);
    pthread_mutex_init(&store->mutex, NULL);
    store->before_fork = (hw_fork_hook){ .call = disconnect, .context = store };
    hw_fork_hook_add(&store->before_fork);
    int rc = hw_state_dir(state_dir, &store->dir, err);
    if (rc == 0)
        *out = HW_TAKE(store);
    return rc;
}

void hw_store_free(hw_store *store)
{
    if (!store)
        return;
    HW_DELAY_FORKS;
    hw_fork_hook_remove(&store->before_fork);
    disconnect(store);
    free(store->dir);
    free(store);
}

const char *hw_store_dir(const hw_store *store)
{
    return store->dir;
}

static int open_database(hw_store *store, hw_error *err)
{
    store->last_write_mode = HW_TXN_READ;
    HW_AUTO(hw_sql) *db = NULL;
    int rc = hw_sql_open(store->dir, &layout, &db, err);
    if (rc == 0)
        rc = hw_mark_check(db, store->dir, err);
    if (rc == 0)
        store->db = HW_TAKE(db);
    return rc;
}

/* SQLite acts on a pragma as it parses it, so unlike other statements it cannot be kept. */
static int choose_durability(hw_store *store, hw_txn_mode mode, hw_error *err)
{
    if (mode == HW_TXN_READ || mode == store->last_write_mode)
        return 0;
    int rc = hw_sql_execute(
        store->db,
        mode == HW_TXN_DURABLE ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL", err);
    store->last_write_mode = rc == 0 ? mode : HW_TXN_READ;
    return rc;
}

/* Once one writer has waited in vain for another process, those behind it do not each wait anew. */
static int begin(hw_store *store, hw_txn_mode mode, hw_error *err)
{
    if (mode != HW_TXN_READ && hw_now_ns() < store->stalled_until_ns)
        return hw_fail(err, -EIO, "%s", store->why_stalled.message);
    hw_error why;
    int rc = choose_durability(store, mode, &why);
    if (rc == 0)
        rc = hw_sql_query(store->db, mode == HW_TXN_READ ? "BEGIN" : "BEGIN IMMEDIATE", NULL, NULL,
                          &why);
    if (rc < 0 && hw_sql_was_locked(store->db)) {
        store->stalled_until_ns = hw_now_ns() + STALL_MS * HW_NS_PER_MS;
        store->why_stalled = why;
    }
    return rc < 0 ? hw_fail(err, rc, "%s", why.message) : 0;
}

static void enter(hw_store *store)
{
    pthread_mutex_lock(&store->mutex);
    hw_fork_delay();
}

static void leave(hw_store *store)
{
    hw_fork_allow();
    pthread_mutex_unlock(&store->mutex);
}

int hw_txn_begin(hw_txn *txn, hw_store *store, hw_txn_mode mode, hw_error *err)
{
    enter(store);
    int rc = store->db ? 0 : open_database(store, err);
    if (rc == 0)
        rc = begin(store, mode, err);
    if (rc < 0)
        leave(store);
    else
        *txn = (hw_txn){ store, mode == HW_TXN_DURABLE };
    return rc;
}

int hw_txn_commit(hw_txn *txn, hw_error *err)
{
    const hw_store *store = txn->store;
    int rc = txn->durable ? hw_mark_commit(store->db, store->dir, err)
                          : hw_sql_query(store->db, "COMMIT", NULL, NULL, err);
    hw_txn_rollback(txn);
    return rc;
}

void hw_txn_rollback(hw_txn *txn)
{
    hw_store *store = HW_TAKE(txn->store);
    if (!store)
        return;
    hw_sql_rollback(store->db);
    leave(store);
}

int hw_txn_query(hw_txn *txn, const char *sql, const hw_sql_value *values, hw_json **rows,
                 hw_error *err)
{
    return hw_sql_query(txn->store->db, sql, values, rows, err);
}

int hw_store_query(hw_store *store, hw_txn_mode mode, const char *sql, const hw_sql_value *values,
                   hw_json **rows, hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, mode, err);
    if (rc == 0)
        rc = hw_txn_query(&txn, sql, values, rows, err);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}

int hw_store_empty_log(hw_store *store, hw_error *err)
{
    enter(store);
    int rc = store->db ? 0 : open_database(store, err);
    if (rc == 0)
        rc = hw_sql_checkpoint(store->db, err);
    leave(store);
    return rc;
}
