/*
 * A backup begins with a record in the journal, copies the database, and then the journal. So the
 * database knows of all that was done before that record, and the journal of all that it knows.
 */
#include <string.h>

#include "base/os/file.h"
#include "journal/aftermath.h"
#include "journal/audit.h"
#include "journal/journal.h"
#include "journal/replace.h"
#include "journal/writer.h"
#include "store/archive.h"
#include "store/continuity.h"
#include "store/kept_files.h"
#include "store/pauses.h"
#include "store/upkeep.h"

#define VERSION 1
/* A record has a limit. The report has them all. */
#define MOST_JOURNALLED_CALLS 10000

/* ---- Backing up ---- */

static int begin_backup(const char *dir, const char *by, hw_json *manifest, hw_error *err)
{
    HW_AUTO(hw_json) *fields = hw_json_new_object();
    HW_AUTO_BUF hw_buf line = { 0 };
    hw_record record;
    hw_json_put_text(fields, "by", by);
    hw_json_put_int(manifest, "version", VERSION);
    hw_json_put_text(manifest, "created_at", hw_timestamp_of(hw_wall_ms()).text);
    int rc = hw_journal_note_line(dir, &(hw_note){ "backup", .fields = fields }, &line, err);
    if (rc == 0)
        rc = hw_record_parse(line.data, line.size, &record, err);
    if (rc == 0)
        hw_json_put_text(manifest, "anchor", hw_anchor_of(&record.link).text);
    return rc;
}

static int copy_text(void *staging, const hw_text_place *place, const hw_buf *entry, hw_error *err)
{
    return hw_text_overwrite(staging, place, entry, err);
}

static int add_marker(void *writer, const char *name, hw_error *err)
{
    HW_AUTO_FREE char *path = hw_path_join(HW_MARKERS_FOLDER, name);
    return path ? hw_backup_add_bytes(writer, path, &(hw_buf){ 0 }, err) : hw_fail_memory(err);
}

static int add_chain(hw_backup_writer *writer, const hw_view *view, const hw_link *last,
                     hw_error *err)
{
    const hw_snapshot *files = &view->files;
    /* All of it is synced by the time that it is restored. */
    hw_head head = { .last = *last, .synced_seq = last->seq };
    HW_AUTO_BUF hw_buf text = { 0 };
    int rc = hw_head_format(&head, view->keys, &text, err);
    if (rc == 0)
        rc = hw_backup_add_bytes(writer, HW_HEAD_FILE, &text, err);
    if (rc == 0 && view->has_checkpoint)
        rc = hw_backup_add_bytes(writer, HW_CHECKPOINT_FILE, &view->checkpoint, err);
    for (size_t i = 0; rc == 0 && i < files->rotated_count; i++)
        rc = hw_backup_add_tree(writer, view->folder.fd, hw_rotated_name(files->rotated[i]).text,
                                err);
    if (rc == 0 && files->live_fd >= 0)
        rc = hw_backup_add_fd(writer, HW_LIVE_FILE, files->live_fd, files->whole_bytes, err);
    return rc;
}

/* The texts go by way of `staging`: one that is masked meanwhile must not be copied in part. */
static int add_journal(hw_backup_writer *writer, const char *dir, hw_journal_dir *staging,
                       hw_error *err)
{
    HW_AUTO_VIEW hw_view view = HW_VIEW_INIT;
    hw_verification verification = { .on_text = copy_text, .context = staging };
    int rc = hw_view_open_listing(&view, dir, add_marker, writer, err);
    if (rc == 0)
        rc = hw_view_require_sound(&view, &verification, err);
    if (rc == 0)
        rc = add_chain(writer, &view, &verification.last, err);
    if (rc == 0)
        rc = hw_backup_add_tree(writer, staging->fd, HW_TEXTS_FILE, err);
    return rc < 0 ? rc : hw_backup_add_tree(writer, view.folder.fd, "keys", err);
}

static int add_state(hw_backup_writer *writer, hw_store *store, const char *staging_path,
                     hw_error *err)
{
    HW_AUTO_JOURNAL_DIR hw_journal_dir folder = HW_JOURNAL_DIR_INIT;
    HW_AUTO_JOURNAL_DIR hw_journal_dir staging = HW_JOURNAL_DIR_INIT;
    int rc = hw_continuity_identify(store, err);
    if (rc == 0)
        rc = hw_store_copy(store, staging_path, err);
    if (rc == 0)
        rc = hw_journal_dir_open(&folder, store->dir, err);
    if (rc == 0)
        rc = hw_journal_dir_open(&staging, staging_path, err);
    if (rc == 0) /* at once, before those that the copy knows of can expire or go on */
        rc = hw_backup_add_tree(writer, folder.fd, "runs", err);
    if (rc == 0)
        rc = hw_backup_add_tree(writer, folder.fd, HW_KEPT_FOLDER, err);
    if (rc == 0)
        rc = hw_backup_add_tree(writer, staging.fd, "state.db", err);
    if (rc == 0)
        rc = hw_backup_add_tree(writer, folder.fd, "pauses.json", err);
    return rc < 0 ? rc : add_journal(writer, store->dir, &staging, err);
}

int hw_upkeep_backup(hw_store *store, const char *path, const char *by, hw_json **report,
                     hw_error *err)
{
    HW_AUTO_LEASE hw_lease lease = { 0 };
    HW_AUTO(hw_backup_writer) *writer = NULL;
    HW_AUTO(hw_json) *manifest = hw_json_new_object();
    HW_AUTO_FREE char *staging = hw_path_join(store->dir, HW_BACKUP_FOLDER);
    int64_t bytes = 0;
    int rc = staging ? hw_backup_writer_new(path, &writer, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = hw_upkeep_begin(store, &lease, err);
    if (rc < 0)
        return rc;
    rc = begin_backup(store->dir, by, manifest, err);
    if (rc == 0)
        rc = hw_backup_add_manifest(writer, manifest, err);
    if (rc == 0)
        rc = add_state(writer, store, staging, err);
    (void)hw_tree_remove(AT_FDCWD, staging);
    if (rc == 0)
        rc = hw_backup_writer_finish(writer, &bytes, err);
    if (rc < 0)
        return hw_wrap(err, rc, "no backup is made");
    hw_json_free(hw_json_take(manifest, "version"));
    hw_json_put_text(manifest, "path", path);
    hw_json_put_int(manifest, "bytes", bytes);
    *report = HW_TAKE(manifest);
    return 0;
}

/* ---- Restoring ---- */

static int unpack_and_verify(const char *path, const char *staged, hw_json **manifest,
                             hw_link *since, hw_error *err)
{
    HW_AUTO_VIEW hw_view view = HW_VIEW_INIT;
    HW_AUTO_FREE char *database = hw_path_join(staged, "state.db");
    int rc = database ? hw_backup_unpack(path, staged, manifest, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    if (hw_json_int(hw_json_get(*manifest, "version"), 0) != VERSION)
        return hw_fail(err, -EINVAL, "%s is from a newer Hatchway; upgrade this one", path);
    if (!hw_link_parse(hw_json_get_text(*manifest, "anchor", ""), since) ||
        access(database, F_OK) < 0)
        return hw_fail(err, -EINVAL, "%s is not a whole backup", path);
    rc = hw_view_open(&view, staged, NULL, err);
    if (rc == 0)
        rc = hw_view_require_sound(&view, &(hw_verification){ .anchor = since }, err);
    return rc == -EBADMSG ? hw_wrap(err, -EINVAL, "%s", path) : rc;
}

/* The backup's own journal is a little ahead of its database, and may be all that there is. */
static int find_aftermath(const char *dir, const char *staged, const hw_link *since,
                          const char *since_time, hw_aftermath *out, hw_error *err)
{
    HW_AUTO_AFTERMATH hw_aftermath own = { 0 };
    int rc = hw_aftermath_read(dir, since, since_time, out, err);
    if (rc < 0 || out->is_whole)
        return rc;
    rc = hw_aftermath_read(staged, since, since_time, &own, err);
    if (rc < 0 || strcmp(own.until, out->until) <= 0)
        return rc;
    memcpy(out->until, own.until, sizeof out->until);
    HW_AUTO(hw_json) *known = hw_json_new_object();
    HW_JSON_EACH (call, out->calls)
        hw_json_put(known, hw_json_get_text(call, "call_id", ""), hw_json_new_null());
    HW_JSON_EACH (call, own.calls)
        if (!hw_json_get(known, hw_json_get_text(call, "call_id", "")))
            hw_json_append(out->calls, hw_json_copy(call));
    return 0;
}

static hw_json *describe_restore(const hw_journal_dir *folder, const hw_json *manifest,
                                 hw_aftermath *aftermath, const hw_continuity_report *database)
{
    hw_replaced_name replaced = hw_folder_name_replaced(folder);
    hw_json *report = hw_json_new_object();
    hw_json *backup = hw_json_put(report, "backup", hw_json_new_object());
    hw_json_put_text(backup, "created_at", hw_json_get_text(manifest, "created_at", NULL));
    hw_json_put_text(backup, "anchor", hw_json_get_text(manifest, "anchor", NULL));
    hw_json_put_bool(report, "paused", true);
    hw_json_put(report, "replaced",
                *replaced.text ? hw_json_adopt_text(hw_path_join(folder->path, replaced.text))
                               : hw_json_new_null());
    hw_json_put_text(report, "replaced_anchor",
                     aftermath->is_whole ? hw_anchor_of(&aftermath->last).text : NULL);
    hw_json_put_bool(report, "exact", aftermath->is_whole);
    hw_json_put_text(report, "unknown_since", aftermath->is_whole ? NULL : aftermath->until);
    hw_json_put(report, "forgotten", HW_TAKE(aftermath->calls));
    hw_json_put(report, "erased_callers", HW_TAKE(aftermath->erased));
    hw_json_put_int(report, "voided_decisions", database->voided_decisions);
    hw_json_put_int(report, "held_tokens", database->held_tokens);
    hw_json_put_text(report, "retries_reviewed_until",
                     database->doubt_until_ms ? hw_timestamp_of(database->doubt_until_ms).text
                                              : NULL);
    return report;
}

/* Without the arguments, which may be large, and are in the journal that is set aside. */
static int journal_restore(const char *staged, const hw_json *report, const char *by, hw_error *err)
{
    HW_AUTO(hw_json) *fields = hw_json_copy(report);
    HW_AUTO(hw_json) *all = hw_json_take(fields, "forgotten");
    hw_json *forgotten = hw_json_put(fields, "forgotten", hw_json_new_array());
    int64_t count = 0;
    HW_JSON_EACH (call, all) {
        hw_json_put(call, "arguments", hw_json_new_null());
        if (count++ < MOST_JOURNALLED_CALLS)
            hw_json_append(forgotten, hw_json_copy(call));
    }
    hw_json_put_int(fields, "forgotten_count", count);
    hw_json_put_text(fields, "by", by);
    return hw_json_is_whole(fields) ? hw_journal_note(staged, "restore", NULL, NULL, fields, err)
                                    : hw_fail_memory(err);
}

/* Makes the staged folder all that the state folder is to be. */
static int stage(const hw_journal_dir *folder, const char *path, const char *by, hw_json **report,
                 hw_error *err)
{
    HW_AUTO_FREE char *staged = hw_path_join(folder->path, HW_STAGED_FOLDER);
    HW_AUTO(hw_json) *manifest = NULL;
    HW_AUTO_AFTERMATH hw_aftermath aftermath = { 0 };
    hw_continuity_report database = { 0 };
    hw_link since = { 0 };
    int rc = staged ? unpack_and_verify(path, staged, &manifest, &since, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = find_aftermath(folder->path, staged, &since,
                            hw_json_get_text(manifest, "created_at", ""), &aftermath, err);
    if (rc == 0)
        rc = hw_continuity_restore(staged, folder->path, &database, err);
    if (rc == 0)
        rc = hw_pauses_restore(
            staged, folder->path,
            &(hw_pause_order){ .reason = "the state was restored from a backup", .by = by }, err);
    if (rc < 0)
        return rc;
    *report = describe_restore(folder, manifest, &aftermath, &database);
    return hw_json_is_whole(*report) ? journal_restore(staged, *report, by, err)
                                     : hw_fail_memory(err);
}

int hw_upkeep_restore(const char *dir, const char *path, const char *by, hw_json **report,
                      hw_error *err)
{
    HW_AUTO_JOURNAL_DIR hw_journal_dir folder = HW_JOURNAL_DIR_INIT;
    HW_AUTO(hw_json) *staged_report = NULL;
    bool is_new = access(dir, F_OK) < 0;
    int rc = hw_upkeep_check_owner(dir, err);
    if (rc == 0)
        rc = hw_folder_claim(&folder, dir, err);
    if (rc == 0 && (rc = stage(&folder, path, by, &staged_report, err)) < 0)
        hw_folder_discard_staged(&folder);
    if (rc < 0 && is_new)
        (void)rmdir(dir);
    if (rc < 0)
        return hw_wrap(err, rc, "nothing is restored");
    rc = hw_folder_replace(&folder, err);
    if (rc == 0)
        *report = HW_TAKE(staged_report);
    return rc;
}
