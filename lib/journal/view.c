#include "journal/audit.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "base/os/file.h"
#include "journal/reader.h"
#include "journal/replace.h"
#include "journal/writer.h"

#define LARGEST_CHECKPOINT 16384

static int hold_files(hw_view *view, hw_error *err)
{
    HW_AUTO_FREE char *path = hw_path_join(view->folder.path, HW_MARKERS_FOLDER);
    int rc = path ? hw_journal_dir_open(&view->markers, path, err) : hw_fail_memory(err);
    if (rc < 0) /* an auditor may be let in to the journal's files alone */
        return rc == -ENOENT || rc == -EACCES ? 0 : rc;
    return hw_journal_dir_lock_take(&view->reading, &view->markers, LOCK_SH, err);
}

static int read_checkpoint(hw_view *view, hw_error *err)
{
    HW_AUTO_FD int fd = -1;
    int rc = hw_journal_dir_open_file(&view->folder, HW_CHECKPOINT_FILE, O_RDONLY, &fd, err);
    view->has_checkpoint = rc == 0;
    if (rc == 0)
        rc = hw_fd_read_all(fd, HW_CHECKPOINT_FILE, LARGEST_CHECKPOINT, &view->checkpoint, err);
    return rc == -ENOENT || rc == -EFBIG ? 0 : rc; /* verifying finds that a part is no record */
}

static int open_view(hw_view *view, const char *dir, const char *public_key,
                     hw_journal_dir_visit_fn *visit, void *context, hw_error *err)
{
    view->files.head.last = hw_link_origin();
    view->pinned = public_key != NULL;
    int rc = hw_keys_new(&view->keys, err);
    if (rc == 0 && public_key && hw_keys_load_public_file(view->keys, public_key, err) < 0)
        return -EINVAL;
    if (rc == 0)
        rc = hw_journal_dir_open(&view->folder, dir, err);
    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;

    /* Keys are on disk before any record names them, so those read under the lock are enough. */
    HW_AUTO_JOURNAL_DIR_LOCK hw_journal_dir_lock lock = { 0 };
    rc = hw_folder_finish_replacing(&view->folder, err);
    if (rc == 0)
        rc = hold_files(view, err);
    if (rc == 0)
        rc = hw_journal_dir_lock_take(&lock, &view->folder, LOCK_SH, err);
    if (rc == 0)
        rc = read_checkpoint(view, err);
    if (rc == 0)
        rc = hw_keys_load_mac(view->keys, dir, err);
    if (rc == 0 && !view->pinned)
        rc = hw_keys_load_public(view->keys, dir, err);
    if (rc == 0)
        rc = hw_snapshot_take(&view->files, &view->folder, view->keys, O_RDONLY, err);
    if (rc == 0 && visit && view->markers.fd >= 0)
        rc = hw_journal_dir_each(&view->markers, visit, context, err);
    return rc < 0 ? rc : hw_snapshot_list_rotated(&view->files, err);
}

int hw_view_open(hw_view *view, const char *dir, const char *public_key, hw_error *err)
{
    return open_view(view, dir, public_key, NULL, NULL, err);
}

int hw_view_open_listing(hw_view *view, const char *dir, hw_journal_dir_visit_fn *visit,
                         void *context, hw_error *err)
{
    return open_view(view, dir, NULL, visit, context, err);
}

void hw_view_close(hw_view *view)
{
    hw_snapshot_clear(&view->files);
    hw_buf_clear(&view->checkpoint);
    hw_journal_dir_lock_release(&view->reading);
    hw_journal_dir_close(&view->markers);
    hw_keys_free(HW_TAKE(view->keys));
    hw_journal_dir_close(&view->folder);
}

int hw_journal_find_end(const char *dir, hw_link *out, hw_error *err)
{
    HW_AUTO_VIEW hw_view view = HW_VIEW_INIT;
    int rc = hw_view_open(&view, dir, NULL, err);
    return rc < 0 ? rc : hw_snapshot_find_end(&view.files, view.keys, out, err);
}

/* A task's id also stands for the runs of its programs, which join it among the keys of `ids`. */
static bool is_of_run(const hw_json *record, const char *id, hw_json *ids)
{
    const char *own = hw_json_get_text(record, "run_id", NULL);
    const char *task = hw_json_get_text(record, "task_id", NULL);
    if (own && task && strcmp(task, id) == 0)
        hw_json_put(ids, own, hw_json_new_null());
    return own && hw_json_get(ids, own);
}

static bool has_member(const hw_json *object, const hw_json *wanted)
{
    const char *text = hw_json_get_text(object, hw_json_key(wanted), NULL);
    return text && strcmp(text, hw_json_text(wanted)) == 0;
}

/* A recovery stands in for the outcomes of its open calls, so it concerns their tools. */
static bool concerns(const hw_json *record, const hw_json *wanted)
{
    HW_JSON_EACH (call, hw_json_get(record, "unknown"))
        if (has_member(call, wanted))
            return true;
    return has_member(record, wanted);
}

static bool matches(const hw_json *record, const hw_json *filter, hw_json *ids)
{
    const hw_json *run = hw_json_get(filter, "run_id");
    if (run && !is_of_run(record, hw_json_text(run), ids))
        return false;
    HW_JSON_EACH (wanted, filter)
        if (wanted != run && !concerns(record, wanted))
            return false;
    return true;
}

typedef struct walk {
    const hw_view *view;
    const hw_json *filter;
    hw_json *ids; /* empty unless the filter names a run */
    hw_view_visit_fn *visit;
    void *context;
} walk;

/* Far cheaper than parsing it. */
static bool may_match(const walk *w, const hw_reader *reader)
{
    HW_JSON_EACH (id, w->ids)
        if (memmem(reader->line, reader->size, hw_json_key(id), strlen(hw_json_key(id))))
            return true;
    return !hw_json_first(w->ids);
}

/* Lines are counted from where the reading began. */
static int refuse_line(const walk *w, const hw_reader *reader, int64_t start, hw_error *err)
{
    HW_AUTO_FREE char *line =
        start > 0 ? NULL : hw_format("line %lld", (long long)reader->line_number);
    return hw_fail(err, -EBADMSG,
                   "%s of %s/%s is not a record; `hatchway audit verify` names the fault",
                   line ?: "a line", w->view->folder.path, reader->file.text);
}

/* Returns 1 if the visitor has ended the walk. */
static int walk_lines(const walk *w, hw_reader *reader, int64_t start, hw_error *err)
{
    int rc;
    while ((rc = hw_reader_next(reader, err)) > 0) {
        if (!may_match(w, reader))
            continue;
        HW_AUTO(hw_json) *record = NULL;
        if (hw_json_parse(reader->line, reader->size, HW_JSON_FOREIGN, &record, NULL) == -ENOMEM)
            return hw_fail_memory(err);
        if (!hw_json_is(record, HW_JSON_OBJECT))
            return refuse_line(w, reader, start, err);
        rc = matches(record, w->filter, w->ids) ? w->visit(w->context, record, reader->line, err)
                                                : 0;
        if (rc != 0)
            return MIN(rc, 1);
    }
    return rc;
}

static int walk_extent(const walk *w, size_t file, hw_extent extent, hw_error *err)
{
    HW_AUTO_READER hw_reader reader = hw_reader_of(&w->view->files);
    int rc = hw_reader_confine(&reader, file, extent.start, extent.end, err);
    return rc < 0 ? rc : walk_lines(w, &reader, extent.start, err);
}

/* A task's programs may turn out to have records beyond its own. */
static int walk_indexed(const walk *w, size_t file, hw_error *err)
{
    hw_extent extent = { 0 };
    for (size_t known = 0; known < hw_json_count(w->ids);) {
        int64_t done = extent.end;
        known = hw_json_count(w->ids);
        int rc = hw_index_find(&w->view->files, file, w->ids, &extent, err);
        if (rc == 0 && extent.end > done)
            rc = walk_extent(w, file, (hw_extent){ MAX(extent.start, done), extent.end }, err);
        if (rc != 0)
            return rc;
    }
    return 0;
}

int hw_view_each(const hw_view *view, const hw_json *filter, hw_view_visit_fn *visit, void *context,
                 hw_error *err)
{
    HW_AUTO(hw_json) *ids = hw_json_new_object();
    const char *run_id = hw_json_get_text(filter, "run_id", NULL);
    if (run_id)
        hw_json_put(ids, run_id, hw_json_new_null());
    walk w = { view, filter, ids, visit, context };
    int rc = 0;
    for (size_t file = 0; rc == 0 && file <= view->files.rotated_count; file++)
        rc = run_id && file < view->files.rotated_count
                 ? walk_indexed(&w, file, err)
                 : walk_extent(&w, file, (hw_extent){ 0, INT64_MAX }, err);
    if (rc < 0)
        return rc;
    return hw_json_is_whole(ids) ? 0 : hw_fail_memory(err);
}

typedef struct reading {
    const hw_journal_dir *folder;
    hw_record_fn *callback;
    void *user_data;
} reading;

/* A run's start is given with its text. */
static int pass_on(void *context, hw_json *record, const char *line, hw_error *err)
{
    const reading *r = context;
    hw_text_place place;
    if (strcmp(hw_json_get_text(record, "type", ""), "run_start") != 0 ||
        !hw_text_place_read(record, &place))
        return r->callback(line, r->user_data) != 0;
    HW_AUTO_BUF hw_buf entry = { 0 };
    int rc = hw_text_load(r->folder, &place, &entry, err);
    if (rc < 0)
        return rc;
    hw_json_put(record, hw_text_member(record),
                entry.size ? hw_text_spell_masks(hw_text_unwrap(&entry)) : hw_json_new_null());
    HW_AUTO_FREE char *whole = hw_json_print(record);
    return whole ? r->callback(whole, r->user_data) != 0 : hw_fail_memory(err);
}

int hw_journal_read(const char *dir, const hw_json *filter, hw_record_fn *callback, void *user_data,
                    hw_error *err)
{
    HW_AUTO_VIEW hw_view view = HW_VIEW_INIT;
    int rc = hw_view_open(&view, dir, NULL, err);
    reading r = { &view.folder, callback, user_data };
    return rc < 0 ? rc : hw_view_each(&view, filter, pass_on, &r, err);
}

static int note_task(void *task_id, hw_json *record, const char *line, hw_error *err)
{
    (void)line;
    (void)err;
    hw_buf_add_text(task_id, hw_json_get_text(record, "task_id", ""));
    return 1;
}

int hw_journal_find_task(const char *dir, const char *run_id, hw_buf *task_id, hw_error *err)
{
    HW_AUTO_VIEW hw_view view = HW_VIEW_INIT;
    HW_AUTO(hw_json) *filter = hw_json_new_object();
    hw_json_put_text(filter, "run_id", run_id);
    int rc = hw_json_is_whole(filter) ? hw_view_open(&view, dir, NULL, err) : hw_fail_memory(err);
    return rc < 0 ? rc : hw_view_each(&view, filter, note_task, task_id, err);
}
