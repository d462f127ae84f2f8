/* Erases the texts of a run, of a task, or of a caller. The chain is not touched. */
#include <stdio.h>
#include <string.h>

#include "journal/audit.h"
#include "journal/reader.h"

typedef struct erasure {
    const hw_journal_dir *folder;
    int64_t runs, erased, in_chain, records;
    hw_timestamp last;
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
    if (hw_json_get_text(record, "run_id", NULL)) {
        e->records++;
        (void)snprintf(e->last.text, sizeof e->last.text, "%s",
                       hw_json_get_text(record, "time", ""));
    }
    if (strcmp(hw_json_get_text(record, "type", ""), "run_start") != 0)
        return 0;
    e->runs++;
    e->in_chain +=
        *hw_json_get_text(record, "program", "") || *hw_json_get_text(record, "task", "");
    return hw_text_place_read(record, &place) ? erase(e, &place, err) : 0;
}

static int erase_matching(const char *dir, const char *key, const char *value, erasure *e,
                          hw_error *err)
{
    HW_AUTO_VIEW hw_view view = HW_VIEW_INIT;
    HW_AUTO(hw_json) *filter = hw_json_new_object();
    hw_json_put_text(filter, key, value);
    e->folder = &view.folder;
    int rc = hw_json_is_whole(filter) ? hw_view_open(&view, dir, NULL, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = hw_view_each(&view, filter, visit, e, err);
    e->folder = NULL;
    return rc == 0 && e->erased > 0 ? hw_texts_sync(&view.folder, err) : rc;
}

int hw_journal_erase_caller(const char *dir, const char *caller, hw_caller_erasure *out,
                            hw_error *err)
{
    erasure e = { 0 };
    int rc = erase_matching(dir, "caller", caller, &e, err);
    if (rc == 0)
        *out = (hw_caller_erasure){ e.erased, e.records, e.last };
    return rc;
}

int hw_journal_erase(const char *dir, const char *run_id, int64_t *count, hw_error *err)
{
    erasure e = { 0 };
    int rc = erase_matching(dir, "run_id", run_id, &e, err);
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
