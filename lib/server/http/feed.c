/* A job's events, kept as the text that is sent, so that any client can start anywhere. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "lib/server/http/conceal.h"
#include "lib/server/http/history.h"
#include "lib/server/http/job.h"
#include "lib/server/http/log.h"

/* The program decides how many there are, and how large. */
#define KEPT_BYTES ((size_t)64 << 20)
/* An event for each of many small writes takes far more than their text. */
#define LIVE_OUTPUT_BYTES ((size_t)16 << 20)
#define OUTPUT_PIECE ((size_t)256 << 10)

static bool append(http_job *job, const char *name, const char *json)
{
    size_t size = job->events.size;
    hw_buf_printf(&job->events, "id: %" PRId64 "\n", job->event_count + 1);
    http_event_write(&job->events, name, json);
    if (job->events.failed) {
        job->events.size = size;
        return false;
    }
    job->event_count++;
    pthread_cond_broadcast(&job->changed);
    return true;
}

bool http_feed_add(http_job *job, const char *name, const char *json)
{
    return json && job->events.size + strlen(json) <= KEPT_BYTES && append(job, name, json);
}

static void add_json(http_job *job, const char *name, const hw_json *data)
{
    HW_AUTO_FREE char *text = hw_json_print(data);
    (void)http_feed_add(job, name, text);
}

static const char *const stream_names[] = { "stdout", "stderr" };

static void send_output(http_job *job, size_t stream, size_t size)
{
    hw_buf *held = &job->held[stream];
    if (size == 0)
        return;
    HW_AUTO(hw_json) *data = hw_json_new_object();
    hw_json_put(data, "text", hw_json_new_bytes(held->data, size));
    if (hw_utf8_valid_size(held->data, size) < size) {
        HW_AUTO_BUF hw_buf exact = { 0 };
        hw_base64_encode(&exact, held->data, size);
        hw_json_put_text(data, "base64", hw_buf_text(&exact));
    }
    HW_AUTO_FREE char *text = hw_json_print(data);
    if (text) /* never dropped, since it is some clients' only copy; sandbox.max_output bounds it */
        (void)append(job, stream_names[stream], text);
    hw_buf_drop_front(held, size);
}

static void on_output(http_job *job, const char *type, const char *data, size_t size)
{
    size_t stream = strcmp(type, stream_names[0]) != 0;
    HW_LOCK(&job->mutex);
    hw_buf *held = &job->held[stream];
    hw_buf_add(held, data, size);
    if (job->events.size < LIVE_OUTPUT_BYTES || held->size >= OUTPUT_PIECE)
        send_output(job, stream, hw_utf8_whole_size(hw_buf_text(held), held->size));
}

void http_feed_finish(http_job *job)
{
    HW_LOCK(&job->mutex);
    for (size_t i = 0; i < HW_COUNT(job->held); i++)
        send_output(job, i, job->held[i].size);
}

/* A program that has filled its events must not hide its calls by that. The gate bounds them. */
static void on_call(http_job *job, const char *type, const char *data, size_t size)
{
    (void)size;
    hw_json *call = NULL;
    HW_LOCK(&job->mutex);
    (void)http_feed_add(job, type, data);
    if (http_result_parse(data, &call, NULL) == 0)
        hw_json_append(job->redacted_calls, call);
}

static void on_review(http_job *job, const char *type, const char *data, size_t size)
{
    (void)http_history_mark_reviewed(job->service->history, job->id.text, NULL);
    http_jobs_note_review(job->service->jobs);
    HW_AUTO(hw_json) *event = NULL;
    if (hw_json_parse(data, size, NULL, &event, NULL) < 0)
        return;
    hw_json_free(hw_json_take(event, "prompt")); /* that is for reviewers */
    HW_LOCK(&job->mutex);
    add_json(job, type, event);
}

static void on_operator_warning(http_job *job, const char *type, const char *data, size_t size)
{
    (void)type;
    HW_AUTO(hw_json) *event = NULL;
    (void)hw_json_parse(data, size, NULL, &event, NULL);
    hw_json *entry = http_log_entry("warning", "approval_command");
    hw_json_put_text(entry, "run_id", job->id.text);
    hw_json_put(entry, "message", hw_json_take(event, "message"));
    http_log_write(entry);
}

static void take_event(http_job *job, const char *type, const char *data, size_t size)
{
    static const struct {
        const char *type;
        void (*take)(http_job *job, const char *type, const char *data, size_t size);
    } special[] = {
        { "call", on_call },
        { "approval", on_review },
        { "decision", on_review },
        { "operator_warning", on_operator_warning },
    };
    for (size_t i = 0; i < HW_COUNT(special); i++) {
        if (strcmp(type, special[i].type) == 0) {
            special[i].take(job, type, data, size);
            return;
        }
    }
    HW_LOCK(&job->mutex);
    (void)http_feed_add(job, type, data);
}

void http_feed_on_event(const char *type, const char *data, size_t size, void *user_data)
{
    http_job *job = user_data;
    if (strcmp(type, stream_names[0]) == 0 || strcmp(type, stream_names[1]) == 0) {
        on_output(job, type, data, size);
        return;
    }
    HW_AUTO_FREE char *concealed = http_conceal_in_text(job->service, data);
    take_event(job, type, concealed ?: data, concealed ? strlen(concealed) : size);
}
