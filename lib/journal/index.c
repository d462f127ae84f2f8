#include "journal/audit.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/os/deadline.h"
#include "base/os/file.h"
#include "journal/reader.h"

#define FOLDER "index"

/* An index is an array of these, by `key`. A clash of keys only widens an extent. */
typedef struct entry {
    uint64_t key;
    hw_extent extent;
} entry;

static uint64_t key_of(const char *id, size_t size)
{
    uint64_t hash = UINT64_C(0xCBF29CE484222325); /* FNV-1a */
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)id[i]) * UINT64_C(0x100000001B3);
    return hash;
}

static void widen(hw_extent *extent, hw_extent by)
{
    *extent =
        extent->end ? (hw_extent){ MIN(extent->start, by.start), MAX(extent->end, by.end) } : by;
}

/* The name holds what identifies the file's contents, so that no other's index is taken for it. */
static char *path_of(const hw_snapshot *snapshot, size_t file)
{
    hw_file_name name = hw_rotated_name(snapshot->rotated[file]);
    struct stat status = { 0 };
    (void)fstatat(snapshot->folder->fd, name.text, &status, 0);
    return hw_format("%s/" FOLDER "/%s.%jd.%jd%09ld", snapshot->folder->path, name.text,
                     (intmax_t)status.st_size, (intmax_t)status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec);
}

/* ---- Making one ---- */

/* Returns what follows the member, or NULL. */
static const char *add_member(hw_buf *entries, const char *text, const char *opening,
                              hw_extent extent)
{
    const char *id = strstr(text, opening);
    if (!id)
        return NULL;
    id += strlen(opening);
    hw_buf_add(entries, &(entry){ key_of(id, strcspn(id, "\"")), extent }, sizeof(entry));
    return id;
}

static int compare(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(uint64_t));
}

static void sort_and_merge(hw_buf *entries)
{
    entry *all = (entry *)(void *)entries->data;
    size_t count = entries->size / sizeof *all;
    if (count == 0)
        return;
    qsort(all, count, sizeof *all, compare);
    size_t last = 0;
    for (size_t i = 1; i < count; i++) {
        if (all[i].key == all[last].key)
            widen(&all[last].extent, all[i].extent);
        else
            all[++last] = all[i];
    }
    hw_buf_resize(entries, (last + 1) * sizeof *all);
}

/* A record's own `run_id` comes first in its line. A context may have a `task_id` of its own. */
static int build(const hw_snapshot *snapshot, size_t file, hw_buf *entries, hw_error *err)
{
    HW_AUTO_READER hw_reader reader = hw_reader_of(snapshot);
    int rc = hw_reader_confine(&reader, file, 0, INT64_MAX, err);
    for (hw_extent at = { 0 }; rc >= 0 && (rc = hw_reader_next(&reader, err)) > 0;) {
        at = (hw_extent){ at.end, at.end + (int64_t)reader.size + 1 };
        const char *rest = add_member(entries, reader.line, "\"run_id\":\"", at);
        if (strstr(reader.line, "\"type\":\"run_start\""))
            while (rest)
                rest = add_member(entries, rest, "\"task_id\":\"", at);
    }
    if (rc < 0 || entries->failed)
        return rc < 0 ? rc : hw_fail_memory(err);
    sort_and_merge(entries);
    return 0;
}

/* An auditor may have no right to write, and root must not leave what the owner cannot replace. */
static bool save(const hw_snapshot *snapshot, const char *path, const hw_buf *entries)
{
    struct stat status;
    if (fstat(snapshot->folder->fd, &status) < 0 || status.st_uid != geteuid())
        return false;
    (void)mkdirat(snapshot->folder->fd, FOLDER, 0700);
    return hw_file_replace(path, hw_buf_text(entries), entries->size, NULL) == 0;
}

void hw_index_complete(const char *dir, int cancel_fd)
{
    HW_AUTO_JOURNAL_DIR hw_journal_dir folder = HW_JOURNAL_DIR_INIT;
    __attribute__((cleanup(hw_snapshot_clear))) hw_snapshot files = HW_SNAPSHOT_INIT;
    files.folder = &folder;
    if (hw_journal_dir_open(&folder, dir, NULL) < 0 || hw_snapshot_list_rotated(&files, NULL) < 0)
        return;
    for (size_t file = files.rotated_count; file-- > 0 && !hw_flag_is_raised(cancel_fd);) {
        HW_AUTO_FREE char *path = path_of(&files, file);
        HW_AUTO_BUF hw_buf entries = { 0 };
        if (path && access(path, F_OK) < 0 &&
            (build(&files, file, &entries, NULL) < 0 || !save(&files, path, &entries)))
            return;
    }
}

void hw_index_remove_through(const hw_journal_dir *folder, int64_t last_seq)
{
    static const char opening[] = "journal.";
    HW_AUTO(DIR) *indexes = hw_tree_open(folder->fd, FOLDER);
    for (const char *name; indexes && (name = hw_tree_next(indexes));)
        if (strncmp(name, opening, strlen(opening)) == 0 &&
            strtoll(name + strlen(opening), NULL, 10) <= last_seq)
            (void)unlinkat(dirfd(indexes), name, 0);
}

/* ---- Looking up ---- */

/* In the file `fd`, or with -1 in `held`. False if that cannot be read. */
static bool search(int fd, const hw_buf *held, uint64_t key, hw_extent *extent)
{
    off_t size = fd < 0 ? (off_t)held->size : lseek(fd, 0, SEEK_END);
    for (size_t low = 0, high = (size_t)MAX(size, 0) / sizeof(entry); low < high;) {
        size_t middle = (low + high) / 2;
        entry found;
        if (fd < 0)
            memcpy(&found, held->data + middle * sizeof found, sizeof found);
        else if (pread(fd, &found, sizeof found, (off_t)(middle * sizeof found)) != sizeof found)
            return false;
        int order = compare(&found.key, &key);
        if (order == 0) {
            widen(extent, found.extent);
            break;
        }
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return size >= 0;
}

int hw_index_find(const hw_snapshot *snapshot, size_t file, const hw_json *ids, hw_extent *out,
                  hw_error *err)
{
    HW_AUTO_FREE char *path = path_of(snapshot, file);
    if (!path)
        return hw_fail_memory(err);
    HW_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    HW_AUTO_BUF hw_buf entries = { 0 };
    int rc = fd < 0 ? build(snapshot, file, &entries, err) : 0;
    if (rc < 0)
        return rc;
    if (fd < 0)
        (void)save(snapshot, path, &entries);
    *out = (hw_extent){ 0 };
    HW_JSON_EACH (id, ids)
        if (!search(fd, &entries, key_of(hw_json_key(id), strlen(hw_json_key(id))), out))
            return hw_fail(err, -EIO, "cannot read %s; delete it", path);
    return 0;
}
