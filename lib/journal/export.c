/* An export is built beside its target and then renamed, so that it appears whole or not at all. */
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>

#include "base/os/file.h"
#include "journal/audit.h"

#define BATCH_BYTES 65536

typedef struct staging {
    const char *target;
    hw_journal_dir folder;
    bool published;
    int64_t records;
    int journal_fd;
    hw_buf batch;
} staging;

static void staging_clear(staging *stage)
{
    static const char *const files[] = { HW_LIVE_FILE, HW_HEAD_FILE, HW_PUBLIC_KEYS_FILE,
                                         HW_TEXTS_FILE, HW_CHECKPOINT_FILE };
    if (stage->folder.path && !stage->published) {
        for (size_t i = 0; i < HW_COUNT(files); i++)
            (void)unlinkat(stage->folder.fd, files[i], 0);
        (void)rmdir(stage->folder.path);
    }
    hw_fd_close(&stage->journal_fd);
    hw_buf_clear(&stage->batch);
    hw_journal_dir_close(&stage->folder);
}

static int refuse_target(const char *target, hw_error *err)
{
    return hw_fail(err, -EEXIST, "%s already exists; an export needs a new or empty folder",
                   target);
}

static int refuse_entry(void *target, const char *name, hw_error *err)
{
    (void)name;
    return refuse_target(target, err);
}

/* Only to fail before the long part: the rename is what protects the target. */
static int check_target(const char *target, hw_error *err)
{
    HW_AUTO_JOURNAL_DIR hw_journal_dir folder = HW_JOURNAL_DIR_INIT;
    int rc = hw_journal_dir_open(&folder, target, err);
    if (rc == 0)
        return hw_journal_dir_each(&folder, refuse_entry, folder.path, err);
    return rc == -ENOENT ? 0 : rc;
}

static int begin_staging(staging *stage, hw_error *err)
{
    HW_AUTO_FREE char *copy = strdup(stage->target);
    const char *parent = copy ? dirname(copy) : NULL;
    HW_AUTO_FREE char *path = parent ? hw_path_join(parent, ".hatchway-export.XXXXXX") : NULL;
    int rc = path ? hw_dir_create(parent, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    if (!mkdtemp(path))
        return hw_fail_errno(err, "cannot create %s", stage->target);
    rc = hw_journal_dir_open(&stage->folder, path, err);
    if (rc < 0) {
        (void)rmdir(path);
        return rc;
    }
    return hw_journal_dir_open_file(&stage->folder, HW_LIVE_FILE, O_WRONLY | O_CREAT,
                                    &stage->journal_fd, err);
}

static int flush(staging *stage, hw_error *err)
{
    if (stage->batch.failed)
        return hw_fail_memory(err);
    if (hw_fd_write_all(stage->journal_fd, stage->batch.data, stage->batch.size) < 0)
        return hw_fail_errno(err, "cannot write %s", stage->target);
    hw_buf_resize(&stage->batch, 0);
    return 0;
}

static int copy_line(void *context, const char *line, size_t size, hw_error *err)
{
    staging *stage = context;
    hw_buf_add(&stage->batch, line, size);
    hw_buf_add_char(&stage->batch, '\n');
    stage->records++;
    return stage->batch.size >= BATCH_BYTES ? flush(stage, err) : 0;
}

static int copy_text(void *context, const hw_text_place *place, const hw_buf *entry, hw_error *err)
{
    return hw_text_overwrite(&((staging *)context)->folder, place, entry, err);
}

/* The export's head is a signature on the whole journal, so nothing unproven may be in it. */
static int copy_verified(const hw_view *view, staging *stage, hw_link *last, hw_error *err)
{
    hw_verification verification = { .on_line = copy_line, .on_text = copy_text, .context = stage };
    int rc = hw_view_require_sound(view, &verification, err);
    if (rc < 0)
        return rc == -EBADMSG ? hw_wrap(err, rc, "nothing is exported") : rc;
    if (!verification.end_is_proven)
        return hw_fail(err, -EINVAL, "the unsealed tail needs its key; set HATCHWAY_MAC_KEY");
    *last = verification.last;
    rc = flush(stage, err);
    if (rc == 0 && fsync(stage->journal_fd) < 0)
        return hw_fail_errno(err, "cannot write %s", stage->target);
    return rc < 0 ? rc : hw_texts_sync(&stage->folder, err);
}

static int put_file(const staging *stage, const char *name, const hw_buf *text, hw_error *err)
{
    HW_AUTO_FREE char *path = hw_path_join(stage->folder.path, name);
    return path && !text->failed ? hw_file_replace(path, text->data, text->size, err)
                                 : hw_fail_memory(err);
}

static int publish(staging *stage, const hw_link *last, const hw_keys *keys, hw_error *err)
{
    HW_AUTO_BUF hw_buf head = { 0 };
    HW_AUTO_BUF hw_buf public_keys = { 0 };
    hw_keys_write_public(keys, &public_keys);
    int rc = hw_head_format_signed(last, keys, &head, err);
    if (rc == 0)
        rc = put_file(stage, HW_HEAD_FILE, &head, err);
    if (rc == 0)
        rc = put_file(stage, HW_PUBLIC_KEYS_FILE, &public_keys, err);
    if (rc < 0)
        return rc;
    stage->published = rename(stage->folder.path, stage->target) == 0;
    if (stage->published)
        return 0;
    return errno == EEXIST || errno == ENOTEMPTY
               ? refuse_target(stage->target, err)
               : hw_fail_errno(err, "cannot create %s", stage->target);
}

static int open_source(hw_view *view, const char *dir, hw_error *err)
{
    int rc = hw_view_open(view, dir, NULL, err);
    if (rc < 0)
        return rc;
    if (!view->files.head.present && view->files.live_fd < 0 && view->files.rotated_count == 0)
        return hw_fail(err, -ENOENT, "there is no journal in %s yet", dir);
    rc = hw_keys_load_signing(view->keys, dir, err);
    if (rc == 0 && !hw_keys_signing_id(view->keys))
        return hw_fail(err, -EINVAL,
                       "an export is signed, and %s has no signing key; set HATCHWAY_SIGNING_KEY",
                       dir);
    return rc;
}

int hw_journal_export(const char *dir, const char *target, hw_json **report, hw_error *err)
{
    HW_AUTO_VIEW hw_view view = HW_VIEW_INIT;
    __attribute__((cleanup(staging_clear)))
    staging stage = { .target = target, .folder = HW_JOURNAL_DIR_INIT, .journal_fd = -1 };
    hw_link last = { 0 };
    int rc = check_target(target, err);
    if (rc == 0)
        rc = open_source(&view, dir, err);
    if (rc == 0)
        rc = begin_staging(&stage, err);
    if (rc == 0)
        rc = copy_verified(&view, &stage, &last, err);
    if (rc == 0 && view.has_checkpoint)
        rc = put_file(&stage, HW_CHECKPOINT_FILE, &view.checkpoint, err);
    if (rc == 0)
        rc = publish(&stage, &last, view.keys, err);
    if (rc < 0)
        return rc;

    hw_json *json = hw_json_new_object();
    if (!json)
        return hw_fail_memory(err);
    hw_json_put_int(json, "records", stage.records);
    hw_json_put_text(json, "key", hw_keys_signing_id(view.keys));
    hw_json_put_text(json, "anchor", hw_anchor_of(&last).text);
    *report = json;
    return 0;
}
