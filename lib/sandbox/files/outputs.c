#include "sandbox/files/outputs.h"

#include <string.h>
#include <sys/param.h>

#include "base/digest.h"
#include "base/os/file.h"

#define MAX_LEFT_OUT 100
/* As bytes, and as base64 in the result, in that printed, and in what a front end makes of it. */
#define INLINE_COPIES 5
#define PATIENCE_MS 60000

/* Stands between an entry and its sink, to see the contents go by. */
typedef struct tee_reader {
    const hw_entry *entry;
    hw_deadline deadline;
    hw_hasher *hasher;
    bool inlines;
    hw_buf inlined;
    int keeper_fd;
    int keeper_rc;
    hw_error keeper_error;
    bool source_failed;
} tee_reader;

static void tee_clear(tee_reader *t)
{
    hw_hasher_free(t->hasher);
    hw_buf_clear(&t->inlined);
    hw_fd_close(&t->keeper_fd);
}

static ssize_t read_through(void *context, void *data, size_t size)
{
    tee_reader *t = context;
    ssize_t got = hw_deadline_check(t->deadline);
    if (got == 0)
        got = t->entry->read(t->entry->source, data, size);
    t->source_failed |= got <= 0;
    if (got > 0)
        hw_hasher_add(t->hasher, data, (size_t)got);
    if (got > 0 && t->inlines)
        hw_buf_add(&t->inlined, data, (size_t)got);
    if (got > 0 && t->keeper_fd >= 0 && t->keeper_rc == 0 &&
        (errno = -hw_fd_write_all(t->keeper_fd, data, (size_t)got)) != 0)
        t->keeper_rc = hw_fail_errno(&t->keeper_error, "the state folder cannot take it");
    return got;
}

static hw_json *add_row(hw_json **list, const char *path)
{
    if (!*list)
        *list = hw_json_new_array();
    hw_json *row = hw_json_append(*list, hw_json_new_object());
    hw_json_put(row, "path", hw_json_new_bytes(path, strnlen(path, HW_MAX_ENTRY_PATH)));
    return row;
}

static void outputs_leave_out(hw_outputs *outputs, const char *path, const char *reason)
{
    if (outputs->left_out_count++ < MAX_LEFT_OUT)
        hw_json_put_text(add_row(&outputs->left_out, path), "reason", reason);
}

static void note_loss(hw_outputs *outputs, const char *what, const char *reason)
{
    if ((outputs->sink || outputs->inlines || outputs->keeper.is_expected) &&
        !*outputs->first_loss.message)
        hw_error_set(&outputs->first_loss, "%.200s: %s", what, reason);
}

void hw_outputs_refuse(hw_outputs *outputs, const char *path, mode_t mode, const char *reason)
{
    outputs_leave_out(outputs, path, reason);
    if (S_ISREG(mode) || S_ISDIR(mode))
        note_loss(outputs, path, reason);
}

void hw_outputs_give_up(hw_outputs *outputs, const char *reason)
{
    outputs_leave_out(outputs, ".", reason);
    note_loss(outputs, "files may be missing", reason);
}

static int admit(const hw_outputs *outputs, const hw_entry *entry, hw_error *why)
{
    const hw_files_config *limits = outputs->limits;
    const char *fault = hw_entry_type_fault(entry->mode);
    if (!fault)
        fault = hw_entry_path_fault(entry->path);
    if (fault)
        return hw_fail(why, -EINVAL, "%s", fault);
    if (outputs->count >= limits->max_count)
        return hw_fail(why, -E2BIG,
                       "there are more than %lld files and folders; raise sandbox.files.max_count",
                       (long long)limits->max_count);
    if (entry->size < 0 || entry->size > limits->max_output_bytes - outputs->bytes)
        return hw_fail(
            why, -EFBIG,
            "its %lld bytes would take the files over %s; raise sandbox.files.max_output",
            (long long)entry->size, hw_size_text(limits->max_output_bytes).text);
    if (S_ISREG(entry->mode) && !entry->read)
        return hw_fail(why, -EIO, "it cannot be read");
    return 0;
}

static int list_file(hw_outputs *outputs, tee_reader *t, hw_error *err)
{
    hw_digest digest;
    int rc = hw_hasher_finish(t->hasher, &digest, err);
    if (rc < 0)
        return rc;
    hw_json *row = add_row(&outputs->files, t->entry->path);
    hw_json_put_int(row, "bytes", t->entry->size);
    hw_json_put_text(row, "sha256", digest.hex);
    if (!t->inlines)
        return 0;
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_base64_encode(&text, hw_buf_text(&t->inlined), t->inlined.size);
    hw_json_put_text(row, "base64", hw_buf_text(&text));
    outputs->inlined_bytes += t->entry->size;
    return t->inlined.failed || text.failed ? hw_fail_memory(err) : 0;
}

static int pass_on(hw_outputs *outputs, tee_reader *t, hw_error *why)
{
    hw_entry teed = *t->entry;
    teed.read = read_through;
    teed.source = t;
    if (!outputs->sink)
        return hw_entry_copy(&teed, NULL, NULL, why);
    int rc = outputs->sink->add(outputs->sink, &teed, why);
    if (rc < 0 && !t->source_failed) {
        outputs->sink_failed = true;
        note_loss(outputs, teed.path, why->message);
    }
    return rc;
}

static void begin_keeping(const hw_outputs *outputs, tee_reader *t)
{
    const hw_keeper *keeper = &outputs->keeper;
    if (!keeper->create)
        return;
    t->keeper_fd = keeper->create(keeper->context, t->entry, &t->keeper_error);
    t->keeper_rc = S_ISDIR(t->entry->mode) ? 0 : MIN(t->keeper_fd, 0);
}

/* Fails if the keeper was to have the only copy, and has not. */
static int end_keeping(hw_outputs *outputs, const tee_reader *t, int rc, hw_error *why)
{
    const hw_keeper *keeper = &outputs->keeper;
    if (t->keeper_fd >= 0 && (rc < 0 || t->keeper_rc < 0))
        keeper->discard(keeper->context, t->entry->path);
    if (rc < 0 || t->keeper_rc == 0 || t->inlines)
        return rc;
    if (!*outputs->first_loss.message)
        hw_error_set(&outputs->first_loss, "%.200s: %s", t->entry->path, t->keeper_error.message);
    return hw_fail(why, t->keeper_rc, "%s", t->keeper_error.message);
}

static bool inlines(hw_outputs *outputs, const hw_entry *entry)
{
    int64_t limit = outputs->limits->max_inline_bytes;
    if (!outputs->inlines)
        return false;
    hw_error why;
    outputs->share.use = HW_MEMORY_FILES;
    int rc =
        entry->size > limit - outputs->inlined_bytes
            ? hw_fail(
                  &why, -EFBIG,
                  "it would take the files in the result over %s; raise sandbox.files.max_inline",
                  hw_size_text(limit).text)
            : hw_share_await(&outputs->share,
                             INLINE_COPIES * (size_t)(outputs->inlined_bytes + entry->size),
                             hw_deadline_within(outputs->deadline, PATIENCE_MS), &why);
    if (rc < 0 && !outputs->sink && !outputs->keeper.is_expected)
        note_loss(outputs, entry->path, why.message);
    return rc == 0;
}

int hw_outputs_offer(hw_outputs *outputs, const hw_entry *entry, hw_error *err)
{
    hw_error why;
    if (admit(outputs, entry, &why) < 0) {
        hw_outputs_refuse(outputs, entry->path, entry->mode, why.message);
        return 0;
    }
    /* Counted even if it then fails, so that the limits bound the work too. */
    outputs->count++;
    outputs->bytes += entry->size;
    __attribute__((cleanup(tee_clear))) tee_reader t = {
        .entry = entry,
        .deadline = outputs->deadline,
        .inlines = inlines(outputs, entry),
        .keeper_fd = -1,
    };
    int rc = hw_hasher_new(&t.hasher, err);
    if (rc < 0)
        return rc;
    begin_keeping(outputs, &t);
    if (end_keeping(outputs, &t, pass_on(outputs, &t, &why), &why) == 0)
        return S_ISREG(entry->mode) ? list_file(outputs, &t, err) : 0;
    hw_outputs_refuse(outputs, entry->path, entry->mode, why.message);
    rc = hw_deadline_check(outputs->deadline);
    return rc < 0 ? hw_fail(err, rc, "%s", strerrordesc_np(-rc)) : 0;
}

int hw_outputs_finish(hw_outputs *outputs, hw_error *err)
{
    hw_sink *sink = outputs->sink;
    int rc = sink && sink->finish && !outputs->sink_failed ? sink->finish(sink, err) : 0;
    return rc == 0 && *outputs->first_loss.message
               ? hw_fail(err, -EIO, "%s", outputs->first_loss.message)
               : rc;
}

void hw_outputs_report(hw_outputs *outputs, hw_json *result)
{
    if (outputs->left_out_count > MAX_LEFT_OUT) {
        hw_error more;
        hw_error_set(&more, "%lld more were left out",
                     (long long)(outputs->left_out_count - MAX_LEFT_OUT));
        hw_json_put_text(add_row(&outputs->left_out, "."), "reason", more.message);
    }
    if (outputs->files)
        hw_json_put(result, "files", HW_TAKE(outputs->files));
    if (outputs->left_out)
        hw_json_put(result, "files_left_out", HW_TAKE(outputs->left_out));
}

void hw_outputs_clear(hw_outputs *outputs)
{
    hw_json_free(HW_TAKE(outputs->files));
    hw_json_free(HW_TAKE(outputs->left_out));
    hw_share_release(&outputs->share);
}
