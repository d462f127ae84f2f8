/* A run's events: from its job while it has one, and afterwards from the history. */
#include <string.h>

#include "base/deadline.h"
#include "cmd/server/http/history.h"
#include "cmd/server/http/routes.h"
#include "cmd/server/http/routes/runs.h"

#define LAST_ID INT64_C(999999999999999)

typedef struct watcher {
    http_job *job; /* or else */
    hw_json *row;
    int64_t to_skip;
    size_t offset; /* in the events' text */
    bool cancels;
} watcher;

static void catch_up(watcher *w, hw_buf *out, const char *events, size_t size)
{
    for (const char *end; w->to_skip > 0 && w->offset < size; w->to_skip--) {
        end = memmem(events + w->offset, size - w->offset, "\n\n", 2);
        w->offset = end ? (size_t)(end + 2 - events) : size;
    }
    hw_buf_add(out, events + w->offset, size - w->offset);
    w->offset = size;
}

static bool next_of_job(void *context, hw_buf *out, int64_t wait_ms)
{
    watcher *w = context;
    http_job *job = w->job;
    HW_LOCK(&job->mutex);
    if (!job->ended && w->offset == job->events.size)
        (void)hw_cond_wait_ms(&job->changed, &job->mutex, wait_ms);
    catch_up(w, out, hw_buf_text(&job->events), job->events.size);
    if (job->result)
        http_event_write(out, "result", job->result);
    return !job->ended;
}

static bool next_of_row(void *context, hw_buf *out, int64_t wait_ms)
{
    (void)wait_ms;
    watcher *w = context;
    const char *events = hw_json_get_text(w->row, "events", "");
    catch_up(w, out, events, strlen(events));
    http_event_write(out, "result", hw_json_get_text(w->row, "result", "null"));
    return false;
}

static void watcher_free(void *context)
{
    watcher *w = context;
    if (w->job && w->cancels)
        http_job_cancel(w->job);
    http_job_release(w->job);
    hw_json_free(w->row);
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
    if (rc == 0 && !w->job)
        rc = http_history_read(request->service->history, request->parameters[0], true, &w->row,
                               err);
    if (rc < 0)
        return rc;
    http_source source = { .next = w->job ? next_of_job : next_of_row, .close = watcher_free };
    source.context = HW_TAKE(w);
    return http_reply_stream(request, source, err);
}
