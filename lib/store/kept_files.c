#include "store/kept_files.h"

#include "base/os/file.h"
#include "config/config.h"
#include "store/query.h"

/* What a file, however small, may take of the disk beyond its size. */
#define FILE_OVERHEAD 4096

char *hw_kept_file_path(const hw_store *store, const char *name)
{
    return hw_format("%s/" HW_KEPT_FOLDER "/%s", store->dir, name);
}

static int remove_unless_needed(hw_store *store, const char *name, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    HW_AUTO_FREE char *path = hw_kept_file_path(store, name);
    int rc = hw_store_query(store, HW_TXN_READ, "SELECT 1 FROM kept_files WHERE name = ? LIMIT 1",
                            HW_BIND(HW_TEXT(name)), &rows, err);
    if (rc == 0 && path && !hw_json_first(rows) && unlink(path) < 0 && errno != ENOENT)
        return hw_fail_errno(err, "cannot remove %s", path);
    return rc;
}

/* Takes the oldest file of whoever holds most, so that one caller cannot push out another's. */
static int evict(hw_txn *txn, int64_t limit, hw_json *evicted, hw_error *err)
{
    for (;;) {
        HW_AUTO(hw_json) *rows = NULL;
        int rc = hw_txn_query(
            txn,
            "DELETE FROM kept_files WHERE (SELECT sum(bytes) FROM kept_files) > ? AND rowid = "
            "(SELECT min(rowid) FROM kept_files GROUP BY caller ORDER BY sum(bytes) DESC LIMIT 1) "
            "RETURNING name",
            HW_BIND(HW_INT(limit)), &rows, err);
        if (rc < 0 || !hw_json_first(rows))
            return rc;
        hw_json_append(evicted, hw_json_take(hw_json_first(rows), "name"));
    }
}

static int record(hw_store *store, const hw_kept_file *file, int64_t limit, hw_json *evicted,
                  hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, HW_TXN_WRITE, err);
    if (rc == 0)
        rc = hw_txn_query(&txn, "INSERT OR IGNORE INTO kept_files VALUES (?, ?, ?, ?)",
                          HW_BIND(HW_TEXT(file->name), HW_TEXT(file->lineage),
                                  HW_TEXT(file->caller), HW_INT(file->bytes + FILE_OVERHEAD)),
                          NULL, err);
    if (rc == 0)
        rc = evict(&txn, limit, evicted, err);
    if (rc == 0 && hw_json_has_text(evicted, file->name)) /* so nothing goes in vain */
        return hw_fail(err, -EFBIG,
                       "the kept files would be over %s; state.max_history raises that",
                       hw_size_text(limit).text);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}

/* The row comes first, or a sweep could take the file. */
int hw_kept_files_add(hw_store *store, const hw_kept_file *file, const char *path, int64_t limit,
                      hw_error *err)
{
    HW_AUTO(hw_json) *evicted = hw_json_new_array();
    HW_AUTO_FREE char *folder = hw_path_join(store->dir, HW_KEPT_FOLDER);
    HW_AUTO_FREE char *kept = hw_kept_file_path(store, file->name);
    if (!evicted || !folder || !kept)
        return hw_fail_memory(err);
    int rc = hw_dir_create(folder, err);
    if (rc == 0)
        rc = record(store, file, limit, evicted, err);
    if (rc == 0 && link(path, kept) < 0 && errno != EEXIST)
        rc = hw_fail_errno(err, "cannot create %s", kept);
    HW_JSON_EACH (name, evicted)
        if (rc == 0)
            rc = remove_unless_needed(store, hw_json_text(name), err);
    return rc;
}

int hw_kept_files_sweep(hw_store *store, hw_error *err)
{
    HW_AUTO_FREE char *path = hw_path_join(store->dir, HW_KEPT_FOLDER);
    HW_AUTO(DIR) *folder = path ? hw_tree_open(AT_FDCWD, path) : NULL;
    int rc = 0;
    for (const char *name; rc == 0 && folder && (name = hw_tree_next(folder));)
        rc = remove_unless_needed(store, name, err);
    return rc;
}
