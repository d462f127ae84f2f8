#include "store/mark.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/os/file.h"

#define MARK_FILE "state.db-mark"
#define MARK_SIZE 32

static int query_count(hw_sql *db, const char *sql, int64_t *count, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_sql_query(db, sql, NULL, &rows, err);
    if (rc == 0)
        *count = hw_json_int(hw_json_get(hw_json_first(rows), "count"), 0);
    return rc;
}

/* It may lag, so it needs no sync and no lock, and may even fail. */
static void note(const char *folder, int64_t count)
{
    HW_AUTO_FREE char *path = hw_path_join(folder, MARK_FILE);
    HW_AUTO_FD int fd = path ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    char text[MARK_SIZE];
    int size = snprintf(text, sizeof text, "%019" PRId64 "\n", count);
    if (fd >= 0)
        (void)hw_fd_write_all(fd, text, (size_t)size);
}

int hw_mark_commit(hw_sql *db, const char *folder, hw_error *err)
{
    int64_t count = 0;
    int rc = query_count(db, "UPDATE commits SET count = count + 1 RETURNING count", &count, err);
    if (rc == 0)
        rc = hw_sql_execute(db, "COMMIT", err);
    if (rc == 0)
        note(folder, count);
    return rc;
}

/* The note first: the database can only have moved on since. */
static int compare(hw_sql *db, const char *path, bool *behind, hw_error *err)
{
    HW_AUTO_BUF hw_buf noted = { 0 };
    int64_t count = 0;
    int rc = hw_file_read(path, MARK_SIZE, &noted, err);
    if (rc == 0 || rc == -ENOENT)
        rc = query_count(db, "SELECT count FROM commits", &count, err);
    if (rc == 0)
        *behind = strtoll(hw_buf_text(&noted), NULL, 10) > count;
    return rc;
}

int hw_mark_check(hw_sql *db, const char *folder, hw_error *err)
{
    HW_AUTO_FREE char *path = hw_path_join(folder, MARK_FILE);
    bool behind = false;
    int rc = path ? compare(db, path, &behind, err) : hw_fail_memory(err);
    if (rc == 0 && behind) /* perhaps the note was read while it was written */
        rc = compare(db, path, &behind, err);
    if (rc < 0 || !behind)
        return rc;
    return hw_fail(err, -EIO,
                   "%s/state.db has lost its latest changes, so a resume or an apply could repeat "
                   "calls; restore it with its state.db-wal, or delete " MARK_FILE
                   " to accept that",
                   folder);
}
