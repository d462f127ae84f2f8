/* A run's events: from its job while it has one, and afterwards from the history. */
#include <string.h>

#include "base/os/deadline.h"
#include "lib/server/http/history.h"
#include "lib/server/http/routes.h"
#include "lib/server/http/routes/runs.h"

#define LAST_ID INT64_C(999999999999999)

typedef struct watcher {
    http_job *job; /* or else */
    http_db *history;
    char *id;
    int64_t to_skip;
    size_t offset; /* in the events' text */
    bool cancels;
} watcher;

/* Takes a piece of whole events. */
static void pass_on(watcher *w, hw_buf *out, const char *piece, size_t size)
{
    size_t skipped = 0;
    for (const char *end; w->to_skip > 0 && skipped < size; w->to_skip--) {
        end = memmem(piece + skipped, size - skipped, "\n\n", 2);
        skipped = end ? (size_t)(end + 2 - piece) : size;
    }
    hw_buf_add(out, piece + skipped, size - skipped);
    w->offset += size;
}

static bool next_of_job(void *context, hw_buf *out, int64_t wait_ms)
{
    watcher *w = context;
    http_job *job = w->job;
    HW_LOCK(&job->mutex);
    if (!job->ended && w->offset == job->events.size)
        (void)hw_cond_wait_ms(&job->changed, &job->mutex, wait_ms);
    while (out->size == 0 && w->offset < job->events.size) {
        const char *rest = job->events.data + w->offset;
        pass_on(w, out, rest, http_events_piece(rest, job->events.size - w->offset));
    }
    if (w->offset < job->events.size)
        return true;
    if (job->result)
        http_event_write(out, "result", job->result);
    return !job->ended;
}

static bool next_of_history(void *context, hw_buf *out, int64_t wait_ms)
{
    (void)wait_ms;
    watcher *w = context;
    while (out->size == 0) {
        HW_AUTO_BUF hw_buf piece = { 0 };
        if (http_history_read_events(w->history, w->id, w->offset, &piece, NULL) < 0)
            return false;
        if (piece.size == 0)
            break;
        pass_on(w, out, piece.data, piece.size);
    }
    if (out->size > 0)
        return true;
    HW_AUTO(hw_json) *row = NULL;
    if (http_history_read(w->history, w->id, &row, NULL) == 0)
        http_event_write(out, "result", hw_json_get_text(row, "result", "null"));
    return false;
}

static void watcher_free(void *context)
{
    watcher *w = context;
    if (w->job && w->cancels)
        http_job_cancel(w->job);
    http_job_release(w->job);
    free(w->id);
    free(w);
}
HW_DEFINE_CLEANUP(watcher, watcher_free)

static int read_wishes(const http_request *request, watcher *w, hw_error *err)
{
    const char *cancels = http_request_query(request, "cancel_on_disconnect") ?: "false";
    w->cancels = strcmp(cancels, "true") == 0;
    if (!w->cancels && strcmp(cancels, "false") != 0)
        return hw_fail(err, -EINVAL, "cancel_on_disconnect must be true or false");
    return http_number_read("Last-Event-ID", http_request_header(request, "Last-Event-ID"), 0,
                            LAST_ID, &w->to_skip, err);
}

int http_get_events(http_request *request, hw_error *err)
{
    HW_AUTO(watcher) *w = calloc(1, sizeof *w);
    int rc = w ? read_wishes(request, w, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = http_run_find_own(request, &w->job, err);
    if (rc < 0)
        return rc;
    w->history = request->service->history;
    w->id = HW_TAKE(request->parameters[0]);
    http_source source = { .next = w->job ? next_of_job : next_of_history, .close = watcher_free };
    source.context = HW_TAKE(w);
    return http_reply_stream(request, source, err);
}
