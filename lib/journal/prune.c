/*
 * Removes the journal's oldest records. The checkpoint is on disk before anything goes, and then
 * records go from the oldest on, so whatever a kill leaves still leads up to it.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/os/file.h"
#include "journal/audit.h"
#include "journal/journal.h"
#include "journal/writer.h"

#define REST_FILE ".journal.rest"
#define BATCH_BYTES 65536

typedef struct cut {
    hw_timestamp before;
    int64_t most_seq; /* recovery needs all that an open run has written */
    hw_link last;     /* the last record to go; seq 0 if none */
    bool is_found;
    int64_t count;
    int64_t texts_end; /* where the first text that stays begins */
    bool is_in_live_file;
} cut;

static int see_line(void *context, const char *line, size_t size, hw_error *err)
{
    cut *c = context;
    hw_record record;
    int rc = hw_record_parse(line, size, &record, err);
    if (rc < 0)
        return rc;
    static const char opening[] = "\"time\":\"";
    const char *time = strstr(line, opening) + strlen(opening);
    /* Such times sort as text. If the clock was ever set back, the first later one decides. */
    c->is_found |=
        record.link.seq > c->most_seq || strncmp(time, c->before.text, strlen(c->before.text)) >= 0;
    if (!c->is_found) {
        c->last = record.link;
        c->count++;
        return 0;
    }
    HW_AUTO(hw_json) *json = NULL;
    hw_text_place place;
    if (hw_record_is(&record, "run_start"))
        rc = hw_json_parse(line, size, HW_JSON_FOREIGN, &json, err);
    if (json && hw_text_place_read(json, &place))
        c->texts_end = MIN(c->texts_end, place.offset);
    return rc;
}

static int recover_crashed(const char *dir, hw_error *err)
{
    hw_journal *journal = NULL;
    int rc = hw_journal_new(dir, INT64_MAX, &journal, err);
    if (rc == 0)
        rc = hw_journal_recover(journal, err);
    hw_journal_free(journal);
    return rc;
}

/* Gives what an earlier checkpoint stands for, too. */
static int find_cut(const hw_journal_dir *folder, cut *c, hw_link *earlier, hw_error *err)
{
    /* Before the view is taken, so that it has the record of every text up to here. */
    struct stat texts = { 0 };
    (void)fstatat(folder->fd, HW_TEXTS_FILE, &texts, 0);
    c->texts_end = texts.st_size;

    HW_AUTO_VIEW hw_view view = HW_VIEW_INIT;
    hw_verification verification = { .on_line = see_line, .context = c };
    int rc = hw_view_open(&view, folder->path, NULL, err);
    if (rc == 0 && view.files.head.is_signed)
        return hw_fail(err, -EINVAL, "%s is an export, which cannot be pruned", folder->path);
    if (rc == 0 && view.markers.fd >= 0)
        rc = hw_markers_find_oldest(&view.markers, &c->most_seq, err);
    if (rc == 0)
        rc = hw_view_require_sound(&view, &verification, err);
    if (rc < 0)
        return hw_wrap(err, rc, "nothing is pruned");
    *earlier = verification.pruned;
    size_t rotated = view.files.rotated_count;
    c->is_in_live_file = rotated == 0 || view.files.rotated[rotated - 1] < c->last.seq;
    return 0;
}

/* Only rotated files are changed, since nobody writes to those. */
static int sign_checkpoint(const hw_journal_dir *folder, const cut *c, const char *by,
                           hw_error *err)
{
    HW_AUTO(hw_json) *fields = hw_json_new_object();
    hw_link_describe(&c->last, hw_json_put(fields, "pruned", hw_json_new_object()));
    hw_json_put_text(fields, "before", c->before.text);
    hw_json_put_text(fields, "by", by);
    HW_AUTO_FREE char *path = hw_path_join(folder->path, HW_CHECKPOINT_FILE);
    HW_AUTO_BUF hw_buf line = { 0 };
    HW_AUTO_JOURNAL_DIR_LOCK hw_journal_dir_lock lock = { 0 };
    hw_note note = { "checkpoint", .fields = fields, .starts_file = c->is_in_live_file };
    int rc = path && hw_json_is_whole(fields)
                 ? hw_journal_note_line(folder->path, &note, &line, err)
                 : hw_fail_memory(err);
    hw_buf_add_char(&line, '\n');
    if (rc == 0) /* a reader sees this file and the journal's end at one moment */
        rc = line.failed ? hw_fail_memory(err)
                         : hw_journal_dir_lock_take(&lock, folder, LOCK_EX, err);
    return rc < 0 ? rc : hw_file_replace(path, line.data, line.size, err);
}

/* Writes what stays of that rotated file. Returns 0 if all of it does, and else 1. */
static int copy_rest(const hw_snapshot *files, size_t file, int64_t last_seq, hw_error *err)
{
    HW_AUTO_READER hw_reader reader = hw_reader_of(files);
    HW_AUTO_BUF hw_buf batch = { 0 };
    HW_AUTO_FD int fd = -1;
    int rc = hw_reader_confine(&reader, file, 0, INT64_MAX, err);
    for (bool stays = false; rc == 0 && (rc = hw_reader_next(&reader, err)) > 0;) {
        hw_record record;
        rc = stays ? 0 : hw_record_parse(reader.line, reader.size, &record, NULL);
        if (rc < 0)
            return hw_fail(err, rc, "%s has changed since it was verified", reader.file.text);
        stays = stays || record.link.seq > last_seq;
        if (stays && fd < 0)
            return 0;
        if (fd < 0)
            rc = hw_journal_dir_open_file(files->folder, REST_FILE, O_WRONLY | O_CREAT | O_TRUNC,
                                          &fd, err);
        if (!stays)
            continue;
        hw_buf_add(&batch, reader.line, reader.size);
        hw_buf_add_char(&batch, '\n');
        if (batch.size < BATCH_BYTES)
            continue;
        if (hw_fd_write_all(fd, batch.data, batch.size) < 0)
            return hw_fail_errno(err, "cannot write in %s", files->folder->path);
        hw_buf_resize(&batch, 0);
    }
    if (rc < 0 || batch.failed)
        return rc < 0 ? rc : hw_fail_memory(err);
    if (hw_fd_write_all(fd, batch.data, batch.size) < 0 || fsync(fd) < 0)
        return hw_fail_errno(err, "cannot write in %s", files->folder->path);
    return 1;
}

/* With readers and writers kept out. Each step is synced, so that no later file goes first. */
static int remove_files(const hw_snapshot *files, size_t whole, bool has_rest, hw_error *err)
{
    const hw_journal_dir *folder = files->folder;
    for (size_t i = 0; i < whole + has_rest; i++) {
        hw_file_name name = hw_rotated_name(files->rotated[i]);
        if ((i < whole ? unlinkat(folder->fd, name.text, 0)
                       : renameat(folder->fd, REST_FILE, folder->fd, name.text)) < 0)
            return hw_fail_errno(err, "cannot prune %s/%s", folder->path, name.text);
        int rc = hw_journal_dir_sync(folder, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

static int remove_through(const hw_journal_dir *folder, int64_t last_seq, int64_t texts_end,
                          hw_error *err)
{
    __attribute__((cleanup(hw_snapshot_clear))) hw_snapshot files = HW_SNAPSHOT_INIT;
    files.folder = folder;
    int rc = hw_snapshot_list_rotated(&files, err);
    size_t whole = 0;
    while (whole < files.rotated_count && files.rotated[whole] <= last_seq)
        whole++;
    if (rc == 0 && whole < files.rotated_count)
        rc = copy_rest(&files, whole, last_seq, err);
    bool has_rest = rc > 0;

    HW_AUTO_FREE char *path = hw_path_join(folder->path, HW_MARKERS_FOLDER);
    HW_AUTO_JOURNAL_DIR hw_journal_dir markers = HW_JOURNAL_DIR_INIT;
    HW_AUTO_JOURNAL_DIR_LOCK hw_journal_dir_lock readers = { 0 };
    HW_AUTO_JOURNAL_DIR_LOCK hw_journal_dir_lock writers = { 0 };
    if (rc >= 0)
        rc = path ? hw_journal_dir_open(&markers, path, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = hw_journal_dir_lock_take(&readers, &markers, LOCK_EX, err);
    if (rc == 0)
        rc = hw_journal_dir_lock_take(&writers, folder, LOCK_EX, err);
    if (rc == 0)
        rc = hw_texts_erase_before(folder, texts_end, err);
    if (rc == 0) {
        hw_index_remove_through(folder, has_rest ? files.rotated[whole] : last_seq);
        rc = remove_files(&files, whole, has_rest, err);
    }
    (void)unlinkat(folder->fd, REST_FILE, 0);
    return rc < 0
               ? hw_wrap(err, rc, "the checkpoint is signed, but the records remain; prune again")
               : 0;
}

int hw_journal_prune(const char *dir, int64_t before_ms, const char *by, hw_json **report,
                     hw_error *err)
{
    HW_AUTO_JOURNAL_DIR hw_journal_dir folder = HW_JOURNAL_DIR_INIT;
    cut c = { .before = hw_timestamp_of(MAX(before_ms, 0)), .most_seq = INT64_MAX };
    hw_link pruned = { 0 };
    int rc = hw_journal_dir_open(&folder, dir, err);
    if (rc == 0)
        rc = recover_crashed(dir, err);
    if (rc == 0)
        rc = find_cut(&folder, &c, &pruned, err);
    if (rc == 0 && c.count > 0) {
        rc = sign_checkpoint(&folder, &c, by, err);
        pruned = c.last;
    }
    /* Even with nothing new to prune: the last time may have been cut short. */
    if (rc == 0 && pruned.seq > 0)
        rc = remove_through(&folder, pruned.seq, c.texts_end, err);
    if (rc < 0)
        return rc;
    hw_json *json = hw_json_new_object();
    hw_json_put_int(json, "pruned", c.count);
    hw_json *checkpoint =
        hw_json_put(json, "checkpoint", pruned.seq ? hw_json_new_object() : hw_json_new_null());
    if (pruned.seq)
        hw_link_describe(&pruned, checkpoint);
    *report = json;
    return json ? 0 : hw_fail_memory(err);
}
