#include "trace/otlp/exporter.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

#include "trace/otlp/collector.h"
#include "trace/otlp/encode.h"

/* Spans with content can be large, so their number is not bound enough. */
#define MAX_QUEUED_BYTES ((size_t)16 << 20)
#define BATCH_BYTES ((size_t)1 << 20)
#define FIRST_RETRY_MS 500

typedef struct batch {
    STAILQ_ENTRY(batch) link;
    hw_buf spans; /* encoded */
    int64_t count;
    hw_deadline due;
} batch;

struct hw_exporter {
    hw_otlp_settings settings;
    hw_warning_fn *warn;
    void *context;
    atomic_bool is_checked;

    /* These are its thread's. */
    hw_collector collector;
    bool is_failing; /* which has been said */

    pthread_mutex_t mutex; /* guards the rest */
    hw_cond changed;
    STAILQ_HEAD(, batch) batches;
    batch *open; /* the last, while it has room */
    int64_t queued, dropped;
    size_t queued_bytes;
    pthread_t thread;
    bool has_thread, wants_connection, is_closing;
};

static void batch_free(batch *b)
{
    hw_buf_clear(&b->spans);
    free(b);
}

static void say(const hw_exporter *e, const char *message)
{
    if (e->warn)
        e->warn(message, e->context);
}

/* ---- Its thread ---- */

/* False if it is closing already. Otherwise that ends the pause, and one more try follows. */
static bool pause_for(hw_exporter *e, int64_t ms)
{
    hw_deadline until = hw_deadline_in(ms, -1);
    HW_LOCK(&e->mutex);
    if (e->is_closing)
        return false;
    while (!e->is_closing && hw_cond_wait(&e->changed, &e->mutex, until) == 0)
        continue;
    return true;
}

/* So that many processes do not all come back at once. */
static int64_t jitter(int64_t ms)
{
    unsigned char chance = 0;
    (void)hw_random(&chance, 1, NULL);
    return ms / 2 + ms * chance / 256;
}

static int deliver(hw_exporter *e, const batch *b, hw_error *err)
{
    HW_AUTO_BUF hw_buf body = { .failed = b->spans.failed };
    hw_otlp_encode_request(&body, e->settings.resource, &b->spans, e->settings.sends_json);
    if (body.failed)
        return hw_fail_memory(err);
    hw_deadline end = hw_deadline_in(e->settings.export_timeout_ms, -1);
    for (int64_t backoff_ms = FIRST_RETRY_MS;; backoff_ms *= 2) {
        int64_t asked_ms = 0;
        int rc = hw_collector_send(&e->collector, &body, &asked_ms, err);
        int64_t pause_ms = jitter(backoff_ms);
        pause_ms = MAX(pause_ms, asked_ms);
        if (rc != -EAGAIN || pause_ms > hw_deadline_left_ms(end) || !pause_for(e, pause_ms))
            return rc;
    }
}

static int64_t take_dropped(hw_exporter *e)
{
    HW_LOCK(&e->mutex);
    int64_t dropped = e->dropped;
    e->dropped = 0;
    return dropped;
}

/* Of a series of failures, only the first is reported. */
static bool export(hw_exporter *e, const batch *b)
{
    hw_error why;
    bool is_sent = deliver(e, b, &why) == 0;
    int64_t dropped = is_sent ? take_dropped(e) : 0;
    if (dropped > 0)
        hw_error_set(&why, "%lld found the queue full; $OTEL_BSP_MAX_QUEUE_SIZE raises that",
                     (long long)dropped);
    bool is_failing = !is_sent || dropped > 0;
    if (is_failing && !e->is_failing) {
        hw_error_prepend(&why, "spans for the collector at %s are lost", e->settings.origin);
        say(e, why.message);
    }
    e->is_failing = is_failing;
    return is_sent;
}

/* With the mutex held. */
static batch *take_due_batch(hw_exporter *e)
{
    batch *b = STAILQ_FIRST(&e->batches);
    if (!b || (b == e->open && !e->is_closing && hw_deadline_check(b->due) == 0))
        return NULL;
    STAILQ_REMOVE_HEAD(&e->batches, link);
    e->open = b == e->open ? NULL : e->open;
    e->queued -= b->count;
    e->queued_bytes -= b->spans.size;
    return b;
}

static void *work(void *argument)
{
    hw_exporter *e = argument;
    HW_LOCK(&e->mutex);
    for (bool is_over = false; !is_over;) {
        batch *b = take_due_batch(e);
        if (b) {
            pthread_mutex_unlock(&e->mutex);
            bool is_sent = export(e, b);
            batch_free(b);
            pthread_mutex_lock(&e->mutex);
            is_over = !is_sent && e->is_closing;
        } else if (e->is_closing) {
            is_over = true;
        } else if (e->wants_connection) {
            e->wants_connection = false;
            pthread_mutex_unlock(&e->mutex);
            (void)hw_collector_connect(&e->collector, NULL);
            pthread_mutex_lock(&e->mutex);
        } else {
            (void)hw_cond_wait(&e->changed, &e->mutex,
                               e->open ? e->open->due : hw_deadline_never(-1));
        }
    }
    return NULL;
}

/* ---- For those who make spans ---- */

/* With the mutex held. */
static void wake(hw_exporter *e)
{
    if (!e->has_thread)
        e->has_thread = hw_thread_start(work, e, &e->thread, NULL) == 0;
    hw_cond_broadcast(&e->changed);
}

/* With spans waiting, that has been seen to already. */
void hw_exporter_prepare(hw_exporter *e)
{
    HW_LOCK(&e->mutex);
    if (e->queued > 0)
        return;
    e->wants_connection = true;
    wake(e);
}

static bool open_batch(hw_exporter *e)
{
    e->open = calloc(1, sizeof *e->open);
    if (!e->open)
        return false;
    e->open->due = hw_deadline_in(e->settings.delay_ms, -1);
    STAILQ_INSERT_TAIL(&e->batches, e->open, link);
    e->wants_connection = true;
    wake(e);
    return true;
}

void hw_exporter_add(hw_exporter *e, const hw_span_record *span)
{
    HW_AUTO_BUF hw_buf encoded = { 0 };
    hw_otlp_encode_span(&encoded, span, e->settings.sends_json);
    HW_LOCK(&e->mutex);
    if (encoded.failed || e->queued >= e->settings.max_queued ||
        e->queued_bytes + encoded.size > MAX_QUEUED_BYTES || (!e->open && !open_batch(e))) {
        e->dropped++;
        return;
    }
    size_t size_before = e->open->spans.size;
    hw_buf_add(&e->open->spans, encoded.data, encoded.size);
    e->queued_bytes += e->open->spans.size - size_before;
    e->queued++;
    if (++e->open->count >= e->settings.max_batch || e->open->spans.size >= BATCH_BYTES) {
        e->open = NULL;
        wake(e);
    }
}

/* By the trace's id, as the SDKs do, so that services with one ratio keep the same traces. */
bool hw_exporter_samples(const hw_exporter *e, const hw_trace_context *parent,
                         const hw_trace_context *context)
{
    if (e->settings.follows_parent && hw_trace_context_is_set(parent))
        return hw_trace_context_is_sampled(parent);
    uint64_t low_half =
        strtoull(context->traceparent + HW_TRACE_ID_AT + HW_TRACE_ID_DIGITS / 2, NULL, 16);
    return e->settings.ratio == HW_RATIO_ALL ||
           low_half / (UINT64_MAX / HW_RATIO_ALL) < (uint64_t)e->settings.ratio;
}

bool hw_exporter_check(hw_exporter *e)
{
    if (!atomic_exchange(&e->is_checked, true))
        HW_JSON_EACH (warning, e->settings.warnings)
            say(e, hw_json_text(warning));
    return e->settings.origin;
}

/* ---- Its life ---- */

HW_DEFINE_CLEANUP(hw_exporter, hw_exporter_free)

int hw_exporter_new(hw_warning_fn *warn, void *context, hw_exporter **out, hw_error *err)
{
    if (!hw_otlp_is_wanted())
        return 0;
    HW_AUTO(hw_exporter) *e = malloc(sizeof *e);
    if (!e)
        return hw_fail_memory(err);
    *e = (hw_exporter){
        .warn = warn,
        .context = context,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .batches = STAILQ_HEAD_INITIALIZER(e->batches),
    };
    int rc = hw_collector_init(&e->collector, &e->settings, err);
    if (rc == 0 && !hw_otlp_settings_init(&e->settings))
        rc = hw_fail_memory(err);
    if (rc == 0)
        *out = HW_TAKE(e);
    return rc;
}

void hw_exporter_close(hw_exporter *e)
{
    if (!e)
        return;
    pthread_mutex_lock(&e->mutex);
    e->is_closing = true;
    hw_cond_broadcast(&e->changed);
    pthread_mutex_unlock(&e->mutex);
    hw_collector_hurry(&e->collector);
}

void hw_exporter_free(hw_exporter *e)
{
    if (!e)
        return;
    hw_exporter_close(e);
    if (e->has_thread)
        pthread_join(e->thread, NULL);
    for (batch *b; (b = STAILQ_FIRST(&e->batches)); batch_free(b))
        STAILQ_REMOVE_HEAD(&e->batches, link);
    hw_collector_clear(&e->collector);
    hw_otlp_settings_clear(&e->settings);
    free(e);
}
