#include "journal/writer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/fork.h"
#include "journal/reader.h"

#define MAX_RUN_ID 64
#define RUN_ID_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define PROMISE_BYTES 8192

int64_t hw_promise_bytes(const char *origin)
{
    return PROMISE_BYTES + (int64_t)strlen(origin);
}

/* ---- Markers ---- */

int hw_marker_create(hw_marker *marker, const hw_journal_dir *markers, const hw_writer *writer,
                     const char *run_id, hw_error *err)
{
    size_t length = strspn(run_id, RUN_ID_LETTERS);
    if (length == 0 || length > MAX_RUN_ID || run_id[length])
        return hw_fail(err, -EINVAL, "a run's id is 1 to %d letters, digits, '_' and '-'",
                       MAX_RUN_ID);
    snprintf(marker->name, sizeof marker->name, "%" PRId64 ".%" PRId64 ".%s",
             writer->files.head.last.seq, writer->files.whole_bytes, run_id);
    marker->fd = hw_fd_open_private(markers->fd, marker->name, O_RDWR | O_CREAT | O_NOCTTY);
    if (marker->fd < 0)
        return hw_fail_errno(err, "cannot open %s/%s", markers->path, marker->name);
    if (flock(marker->fd, LOCK_EX | LOCK_NB) < 0)
        return hw_fail_errno(err, "cannot lock %s/%s", markers->path, marker->name);
    return 0;
}

void hw_marker_remove(const hw_marker *marker, const hw_journal_dir *markers)
{
    /* One that stays is harmless: recovery finds that its run has ended, or never began. */
    (void)unlinkat(markers->fd, marker->name, 0);
}

void hw_marker_close(hw_marker *marker)
{
    /* Closing would not be enough while a child that is being spawned shares the descriptor. */
    if (marker->fd >= 0)
        (void)flock(marker->fd, LOCK_UN);
    hw_fd_close_private(&marker->fd);
}

/* ---- What a crashed run left ---- */

typedef struct crashed_run {
    char run_id[MAX_RUN_ID + 1];
    int64_t after_seq;
    int64_t offset;
    char *origin; /* NULL until one of its records is found */
    bool closed;
    hw_json *open_calls; /* by call id */
} crashed_run;

static void crashed_run_clear(crashed_run *run)
{
    free(run->origin);
    hw_json_free(run->open_calls);
}

static bool parse_marker_name(const char *name, crashed_run *run)
{
    char seq[19];
    char offset[19];
    if (sscanf(name, "%18[0-9].%18[0-9].%64[" RUN_ID_LETTERS "]", seq, offset, run->run_id) != 3)
        return false;
    run->after_seq = strtoll(seq, NULL, 10);
    run->offset = strtoll(offset, NULL, 10);
    return true;
}

static int lower_to_marker(void *lowest, const char *name, hw_error *err)
{
    (void)err;
    crashed_run run = { 0 };
    if (parse_marker_name(name, &run) && run.after_seq < *(int64_t *)lowest)
        *(int64_t *)lowest = run.after_seq;
    return 0;
}

int hw_markers_find_oldest(const hw_journal_dir *markers, int64_t *after_seq, hw_error *err)
{
    *after_seq = INT64_MAX;
    return hw_journal_dir_each(markers, lower_to_marker, after_seq, err);
}

static void track_call(crashed_run *run, const hw_record *record, const hw_json *json)
{
    const char *call_id = hw_json_get_text(json, "call_id", "");
    if (hw_record_is(record, "outcome"))
        hw_json_free(hw_json_take(run->open_calls, call_id));
    if (!hw_record_is(record, "intent"))
        return;
    hw_json *call = hw_json_put(run->open_calls, call_id, hw_json_new_object());
    hw_json_put_text(call, "call_id", call_id);
    hw_json_put_text(call, "tool", hw_json_get_text(json, "tool", NULL));
    hw_json_put_int(call, "intent_seq", record->link.seq);
    hw_json_put_text(call, "outcome", "unknown");
}

/* Damaged lines are for verify to report. Here they only must not lend their words to a seal. */
static int examine(crashed_run *run, const hw_reader *reader, const hw_keys *keys, hw_error *err)
{
    if (!strstr(reader->line, run->run_id))
        return 0;
    hw_record record;
    HW_AUTO(hw_json) *json = NULL;
    int rc = hw_record_parse(reader->line, reader->size, &record, err);
    if (rc < 0 || record.link.seq <= run->after_seq ||
        hw_record_check_mac(&record, keys) == HW_PROOF_BAD)
        return rc == -EBADMSG ? 0 : rc;
    rc = hw_json_parse(reader->line, reader->size, HW_JSON_FOREIGN, &json, err);
    if (rc < 0 || strcmp(hw_json_get_text(json, "run_id", ""), run->run_id) != 0)
        return rc == -ENOMEM ? rc : 0;

    if (!run->origin)
        run->origin = hw_record_origin(run->run_id, hw_json_get_text(json, "caller", NULL));
    run->closed = hw_record_is(&record, "run_end") || hw_record_is(&record, "recovery");
    track_call(run, &record, json);
    return run->origin ? 0 : hw_fail_memory(err);
}

static int survey(crashed_run *run, hw_writer *writer, hw_error *err)
{
    HW_AUTO_READER hw_reader reader = hw_reader_of(&writer->files);
    run->open_calls = hw_json_new_object();
    int rc = run->open_calls ? hw_snapshot_list_rotated(&writer->files, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = hw_reader_seek(&reader, run->after_seq, run->offset, err);
    while (rc == 0 && !run->closed && (rc = hw_reader_next(&reader, err)) > 0)
        rc = examine(run, &reader, writer->keys, err);
    return rc;
}

/* ---- Recovery records ---- */

static int describe_damage(const hw_writer *writer, hw_json *fields, hw_error *err)
{
    if (writer->lost.seq > 0)
        hw_link_describe(&writer->lost, hw_json_put(fields, "lost", hw_json_new_object()));
    if (writer->files.torn_bytes == 0)
        return 0;
    HW_AUTO_BUF hw_buf line = { 0 };
    hw_digest hash;
    int rc = hw_snapshot_read_torn(&writer->files, &line, err);
    if (rc == 0)
        rc = hw_sha256(line.data, line.size, &hash, err);
    if (rc < 0)
        return rc;
    hw_json *torn = hw_json_put(fields, "torn", hw_json_new_object());
    hw_json_put_text(torn, "sha256", hash.hex);
    hw_json_put_int(torn, "bytes", writer->files.torn_bytes);
    return 0;
}

static int append_recovery(hw_writer *writer, const char *origin, const hw_json *open_calls,
                           int64_t freed_bytes, hw_error *err)
{
    HW_AUTO(hw_json) *fields = hw_json_new_object();
    hw_json *unknown = hw_json_put(fields, "unknown", hw_json_new_array());
    HW_JSON_EACH (call, open_calls)
        hw_json_append(unknown, hw_json_copy(call));
    if (!origin || !unknown || (open_calls && !hw_json_is_whole(open_calls)))
        return hw_fail_memory(err);
    int rc = describe_damage(writer, fields, err);
    hw_append append = { { "recovery", origin, fields }, true, -freed_bytes };
    return rc < 0 ? rc : hw_writer_append(writer, &append, err);
}

typedef struct sweep {
    hw_writer *writer;
    const hw_journal_dir *markers;
    size_t live_runs;
} sweep;

static int recover_if_dead(void *context, const char *name, hw_error *err)
{
    sweep *all = context;
    __attribute__((cleanup(crashed_run_clear))) crashed_run run = { 0 };
    if (!parse_marker_name(name, &run))
        return 0;
    HW_AUTO_FD int fd = -1;
    int rc = hw_journal_dir_open_file(all->markers, name, O_RDONLY, &fd, err);
    if (rc < 0)
        return rc;
    if (flock(fd, LOCK_SH | LOCK_NB) < 0) {
        all->live_runs++;
        return errno == EWOULDBLOCK ? 0 : hw_fail_errno(err, "cannot test the lock on %s", name);
    }

    rc = survey(&run, all->writer, err);
    if (rc == 0 && run.origin && !run.closed) {
        int64_t promises = 1 + (int64_t)hw_json_count(run.open_calls);
        rc = append_recovery(all->writer, run.origin, run.open_calls,
                             promises * hw_promise_bytes(run.origin), err);
    }
    if (rc < 0)
        return hw_wrap(err, rc, "cannot recover the crashed run %s", run.run_id);
    (void)unlinkat(all->markers->fd, name, 0);
    return 0;
}

int hw_recover(hw_writer *writer, const hw_journal_dir *markers, hw_error *err)
{
    sweep all = { writer, markers, 0 };
    int rc = hw_journal_dir_each(markers, recover_if_dead, &all, err);
    if (rc < 0)
        return rc;
    /* A crash between a record and its head leaves the sum a little off. Here it is known. */
    if (all.live_runs == 0)
        writer->files.head.owed_bytes = 0;
    if (!hw_writer_is_damaged(writer))
        return 0;
    HW_AUTO_FREE char *origin = hw_record_origin(NULL, NULL);
    return append_recovery(writer, origin, NULL, 0, err);
}
