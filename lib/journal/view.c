#include "journal/view.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "journal/audit.h"
#include "journal/reader.h"

int hw_view_open(hw_view *view, const char *dir, const char *public_key, hw_error *err)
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
    rc = hw_journal_dir_lock_take(&lock, &view->folder, LOCK_SH, err);
    if (rc == 0)
        rc = hw_keys_load_mac(view->keys, dir, err);
    if (rc == 0 && !view->pinned)
        rc = hw_keys_load_public(view->keys, dir, err);
    if (rc == 0)
        rc = hw_snapshot_take(&view->files, &view->folder, view->keys, O_RDONLY, err);
    return rc < 0 ? rc : hw_snapshot_list_rotated(&view->files, err);
}

void hw_view_close(hw_view *view)
{
    hw_snapshot_clear(&view->files);
    hw_keys_free(HW_TAKE(view->keys));
    hw_journal_dir_close(&view->folder);
}

int hw_journal_find_end(const char *dir, hw_link *out, hw_error *err)
{
    HW_AUTO_VIEW hw_view view = HW_VIEW_INIT;
    int rc = hw_view_open(&view, dir, NULL, err);
    return rc < 0 ? rc : hw_snapshot_find_end(&view.files, view.keys, out, err);
}

/* A task's id also stands for the runs of its programs, which `offspring` collects. */
static bool is_of_run(const hw_json *record, const char *id, hw_json *offspring)
{
    const char *own = hw_json_get_text(record, "run_id", NULL);
    const char *task = hw_json_get_text(record, "task_id", NULL);
    if (own && task && strcmp(task, id) == 0)
        hw_json_put(offspring, own, hw_json_new_null());
    return own && (strcmp(own, id) == 0 || hw_json_get(offspring, own));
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

static bool matches(const hw_json *record, const hw_json *filter, hw_json *offspring)
{
    const hw_json *run = hw_json_get(filter, "run_id");
    if (run && !is_of_run(record, hw_json_text(run), offspring))
        return false;
    HW_JSON_EACH (wanted, filter)
        if (wanted != run && !concerns(record, wanted))
            return false;
    return true;
}

int hw_view_each(const hw_view *view, const hw_json *filter, hw_view_visit_fn *visit, void *context,
                 hw_error *err)
{
    HW_AUTO_READER hw_reader reader = hw_reader_of(&view->files);
    HW_AUTO(hw_json) *offspring = hw_json_new_object();
    int rc;
    while ((rc = hw_reader_next(&reader, err)) > 0) {
        HW_AUTO(hw_json) *record = NULL;
        if (hw_json_parse(reader.line, reader.size, HW_JSON_FOREIGN, &record, NULL) == -ENOMEM)
            return hw_fail_memory(err);
        if (!hw_json_is(record, HW_JSON_OBJECT))
            return hw_fail(err, -EBADMSG,
                           "line %" PRId64 " of %s/%s is not a record; `hatchway audit verify` "
                           "names the fault",
                           reader.line_number, view->folder.path, reader.file.text);
        rc = matches(record, filter, offspring) ? visit(context, record, reader.line, err) : 0;
        if (rc != 0)
            return rc < 0 ? rc : 0;
    }
    return rc < 0 || hw_json_is_whole(offspring) ? rc : hw_fail_memory(err);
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
