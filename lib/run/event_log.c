#include "run/run.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/os/file.h"
#include "base/text.h"

/* The program decides how many there are, and how large. */
#define KEPT_BYTES ((size_t)64 << 20)
/* An event for each of many small writes takes far more than their text. */
#define LIVE_OUTPUT_BYTES ((size_t)16 << 20)
#define PIECE_SIZE ((size_t)256 << 10)

#define END_OF_EVENT "\n\n"

void hw_event_log_clear(hw_event_log *log)
{
    hw_fd_close(&log->fd);
    log->file_size = 0;
    hw_buf_clear(&log->tail);
    for (size_t i = 0; i < HW_STREAM_COUNT; i++)
        hw_buf_clear(&log->unsent[i]);
}

static void move_to_file(hw_event_log *log)
{
    if (log->fd < 0 && !log->disk_failed)
        log->fd = MAX(hw_run_part_create(log->dir, log->run_id, HW_PART_EVENTS, NULL), -1);
    if (log->disk_failed || hw_fd_write_all(log->fd, log->tail.data, log->tail.size) < 0) {
        log->disk_failed = true;
        return;
    }
    log->file_size += log->tail.size;
    hw_buf_clear(&log->tail);
}

static bool append(hw_event_log *log, const char *type, const char *json)
{
    size_t size = log->tail.size;
    hw_buf_printf(&log->tail, "id: %" PRId64 "\nevent: %s\ndata: ", log->count + 1, type);
    hw_buf_add_text(&log->tail, json);
    hw_buf_add_text(&log->tail, END_OF_EVENT);
    if (log->tail.failed) {
        log->tail.size = size;
        log->disk_failed = true;
        return false;
    }
    log->count++;
    if (log->tail.size > HW_SMALL_PART)
        move_to_file(log);
    return true;
}

bool hw_event_log_add(hw_event_log *log, const char *type, const char *json)
{
    return json && hw_event_log_size(log) + strlen(json) <= KEPT_BYTES && append(log, type, json);
}

static void send_output(hw_event_log *log, hw_stream stream, size_t size)
{
    hw_buf *unsent = &log->unsent[stream];
    if (size == 0)
        return;
    HW_AUTO(hw_json) *data = hw_json_new_object();
    hw_json_put(data, "text", hw_json_new_bytes(unsent->data, size));
    if (hw_utf8_valid_size(unsent->data, size) < size) {
        HW_AUTO_BUF hw_buf exact = { 0 };
        hw_base64_encode(&exact, unsent->data, size);
        hw_json_put_text(data, "base64", hw_buf_text(&exact));
    }
    HW_AUTO_FREE char *json = hw_json_print(data);
    if (json)
        (void)append(log, stream == HW_STDOUT ? "stdout" : "stderr", json);
    hw_buf_drop_front(unsent, size);
}

void hw_event_log_add_output(hw_event_log *log, hw_stream stream, const char *data, size_t size)
{
    hw_buf *unsent = &log->unsent[stream];
    hw_buf_add(unsent, data, size);
    if (hw_event_log_size(log) < LIVE_OUTPUT_BYTES || unsent->size >= PIECE_SIZE)
        send_output(log, stream, hw_utf8_whole_size(hw_buf_text(unsent), unsent->size));
}

const char *hw_event_log_finish(hw_event_log *log)
{
    for (hw_stream stream = 0; stream < HW_STREAM_COUNT; stream++)
        send_output(log, stream, log->unsent[stream].size);
    if (log->fd >= 0)
        move_to_file(log);
    return log->fd >= 0 || log->disk_failed ? NULL : hw_buf_text(&log->tail);
}

int hw_event_log_load(hw_event_log *log, hw_store *store, hw_error *err)
{
    struct stat status;
    int rc = hw_runs_open_part(store, log->run_id, HW_PART_EVENTS, &log->tail, &log->fd, err);
    if (log->fd >= 0 && fstat(log->fd, &status) == 0)
        log->file_size = (size_t)status.st_size;
    return rc == -ENOENT ? 0 : rc;
}

void hw_event_log_resume(hw_event_log *log, hw_store *store, size_t size, int64_t count)
{
    bool is_whole = hw_event_log_load(log, store, NULL) == 0 && hw_event_log_size(log) >= size;
    if (is_whole && log->fd >= 0) { /* a continuation that was cut short may have added to it */
        hw_fd_close(&log->fd);
        log->fd = MAX(hw_run_part_open_to_write(log->dir, log->run_id, HW_PART_EVENTS, NULL), -1);
        log->file_size = size;
        is_whole = log->fd >= 0 && ftruncate(log->fd, (off_t)size) == 0;
    }
    log->count = is_whole ? count : 0;
    if (!is_whole)
        hw_event_log_clear(log);
}

/* Returns how many bytes it has appended. */
static ssize_t read_piece(const hw_event_log *log, size_t offset, hw_buf *out)
{
    if (offset >= hw_event_log_size(log))
        return 0;
    bool is_in_file = offset < log->file_size;
    size_t size = MIN(PIECE_SIZE, (is_in_file ? log->file_size : hw_event_log_size(log)) - offset);
    char *room = hw_buf_reserve(out, size);
    if (!room)
        return -1;
    if (!is_in_file)
        memcpy(room, hw_buf_text(&log->tail) + (offset - log->file_size), size);
    ssize_t got = is_in_file ? pread(log->fd, room, size, (off_t)offset) : (ssize_t)size;
    hw_buf_resize(out, out->size + (size_t)MAX(got, 0));
    return got;
}

/* A crash or a full disk may have cut the last event short, which is then left out. */
int hw_event_log_read(const hw_event_log *log, size_t *offset, hw_buf *out, hw_error *err)
{
    size_t start = out->size;
    for (;;) {
        size_t before = out->size;
        ssize_t got = read_piece(log, *offset + (before - start), out);
        if (got <= 0) {
            if (out->data)
                hw_buf_resize(out, start);
            return got < 0 ? hw_fail(err, -EIO, "the run's events cannot be read") : 0;
        }
        for (size_t end = out->size; end > MAX(before, start + 1); end--) {
            if (memcmp(out->data + end - 2, END_OF_EVENT, 2) == 0) {
                hw_buf_resize(out, end);
                *offset += end - start;
                return 0;
            }
        }
    }
}

static const char *take_field(char **text)
{
    const char *value = strchr(strsep(text, "\n") ?: "", ' ');
    return value ? value + 1 : "";
}

bool hw_event_log_next(char **text, hw_logged_event *out)
{
    if (!*text || !**text)
        return false;
    out->number = strtoll(take_field(text), NULL, 10);
    out->type = take_field(text);
    out->json = take_field(text);
    (void)take_field(text);
    return true;
}
