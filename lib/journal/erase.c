/* Erases the text of a run, or those of a task and its programs. The chain is not touched. */
#include <string.h>

#include "journal/audit.h"
#include "journal/reader.h"

typedef struct erasure {
    const hw_journal_dir *folder;
    int64_t runs, erased, in_chain;
} erasure;

static int erase(erasure *e, const hw_text_place *place, hw_error *err)
{
    HW_AUTO_JOURNAL_DIR_LOCK hw_journal_dir_lock lock = { 0 };
    HW_AUTO_BUF hw_buf entry = { 0 };
    int rc = hw_journal_dir_lock_take(&lock, e->folder, LOCK_EX, err);
    if (rc == 0)
        rc = hw_text_load(e->folder, place, &entry, err);
    if (rc < 0 || entry.size == 0)
        return rc;
    memset(entry.data, 0, entry.size);
    e->erased++;
    return hw_text_overwrite(e->folder, place, &entry, err);
}

static int visit(void *context, hw_json *record, const char *line, hw_error *err)
{
    (void)line;
    erasure *e = context;
    hw_text_place place;
    if (strcmp(hw_json_get_text(record, "type", ""), "run_start") != 0)
        return 0;
    e->runs++;
    e->in_chain +=
        *hw_json_get_text(record, "program", "") || *hw_json_get_text(record, "task", "");
    return hw_text_place_read(record, &place) ? erase(e, &place, err) : 0;
}

int hw_journal_erase(const char *dir, const char *run_id, int64_t *count, hw_error *err)
{
    HW_AUTO_VIEW hw_view view = HW_VIEW_INIT;
    HW_AUTO(hw_json) *filter = hw_json_new_object();
    hw_json_put_text(filter, "run_id", run_id);
    erasure e = { .folder = &view.folder };
    int rc = hw_json_is_whole(filter) ? hw_view_open(&view, dir, NULL, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = hw_view_each(&view, filter, visit, &e, err);
    if (rc == 0 && e.erased > 0)
        rc = hw_texts_sync(&view.folder, err);
    if (rc < 0)
        return rc;
    if (e.runs == 0)
        return hw_fail(err, -ENOENT, "the journal has no run '%.64s'", run_id);
    if (e.in_chain > 0)
        return hw_fail(err, -ENOTSUP,
                       "Hatchway 0.1.0 wrote that text into the chain, so it cannot be erased");
    *count = e.erased;
    return 0;
}
