#include "trace/span.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/queue.h>
#include <time.h>

#include "base/os/deadline.h"
#include "base/text.h"

/* Of a text, the start is kept. Any other value is kept whole or not at all, so that it is JSON. */
#define LONGEST_TEXT ((size_t)16 << 10)
#define LARGEST_VALUE ((size_t)64 << 10)
#define LONGEST_NAME 256
/* So that one program cannot fill the queue that all runs share, whatever max_tool_calls is. */
#define MOST_CHILDREN 1000
/* The member of `content` that is no attribute. */
#define FAILURE ""

struct hw_span {
    hw_tracer tracer;
    hw_span_record record;
    bool is_recording;
    int64_t began_ns; /* monotonic */
    hw_json *content; /* by attribute; it has yet to be masked for credentials */
    char *description;
    _Atomic int64_t children;
    hw_span *root;
    STAILQ_HEAD(, hw_span) held; /* a root's */
    STAILQ_ENTRY(hw_span) link;
};

static int64_t wall_ns(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 * HW_NS_PER_MS + now.tv_nsec;
}

/* ---- The start ---- */

static hw_span *span_new(const hw_tracer *tracer, const hw_trace_context *parent, bool is_root,
                         const char *operation, const char *subject)
{
    hw_span *span = calloc(1, sizeof *span);
    if (!span)
        return NULL;
    hw_span_record *record = &span->record;
    span->tracer = *tracer;
    span->root = span;
    STAILQ_INIT(&span->held);
    (void)snprintf(record->name, sizeof record->name, "%s%s%s", operation, subject ? " " : "",
                   subject ?: "");
    record->name[hw_utf8_valid_size(record->name, strlen(record->name))] = '\0';
    record->kind = HW_SPAN_INTERNAL;
    record->parent = record->context = *parent;
    record->has_remote_parent = is_root && hw_trace_context_is_set(parent);
    if (!tracer->on_span && !tracer->exporter)
        return span;

    record->context = hw_trace_context_descend(parent);
    bool is_sampled = !hw_trace_context_is_set(parent) || hw_trace_context_is_sampled(parent);
    if (is_root && !tracer->on_span)
        is_sampled = hw_exporter_samples(tracer->exporter, parent, &record->context);
    hw_trace_context_set_sampled(&record->context, is_sampled);
    record->attributes = is_sampled || tracer->on_span ? hw_json_new_object() : NULL;
    span->is_recording = record->attributes && hw_trace_context_is_set(&record->context);
    return span;
}

hw_span *hw_span_new_root(const hw_tracer *tracer, const hw_trace_context *parent,
                          const hw_trace_context *link, const char *operation, const char *subject)
{
    if (!tracer->on_span && !tracer->exporter && !hw_trace_context_is_set(parent))
        return NULL;
    hw_span *span = span_new(tracer, parent, true, operation, subject);
    if (span && !hw_trace_context_same_trace(parent, link))
        span->record.link = *link;
    return span;
}

hw_span *hw_span_new(hw_span *parent, hw_span_kind kind, const char *operation, const char *subject)
{
    static const hw_tracer nobody;
    if (!parent)
        return NULL;
    const hw_tracer *tracer = parent->children++ < MOST_CHILDREN ? &parent->tracer : &nobody;
    hw_span *span = span_new(tracer, &parent->record.context, false, operation, subject);
    if (span) {
        span->root = parent->root;
        span->record.kind = kind;
    }
    return span;
}

static void tell_hook(hw_span *span)
{
    span->tracer.on_span(span, span->tracer.user_data);
    free(HW_TAKE(span->description));
}

void hw_span_start(hw_span *span)
{
    if (!hw_span_is_recording(span))
        return;
    span->record.start_ns = wall_ns();
    span->began_ns = hw_now_ns();
    if (span->tracer.on_span)
        tell_hook(span);
    else if (span->root == span)
        hw_exporter_prepare(span->tracer.exporter);
}

bool hw_span_is_recording(const hw_span *span)
{
    return span && span->is_recording;
}

bool hw_span_wants_content(const hw_span *span)
{
    return hw_span_is_recording(span) && span->tracer.captures_content;
}

const hw_trace_context *hw_span_context(const hw_span *span)
{
    static const hw_trace_context none;
    return span ? &span->record.context : &none;
}

/* ---- Attributes ---- */

void hw_span_set(hw_span *span, const char *key, hw_json *value)
{
    if (value && hw_span_is_recording(span))
        hw_json_put(span->record.attributes, key, value);
    else
        hw_json_free(value);
}

void hw_span_set_text(hw_span *span, const char *key, const char *text)
{
    if (text && hw_span_is_recording(span))
        hw_json_put_text(span->record.attributes, key, text);
}

void hw_span_set_int(hw_span *span, const char *key, int64_t value)
{
    if (hw_span_is_recording(span))
        hw_json_put_int(span->record.attributes, key, value);
}

static char *clip(const char *text, size_t limit)
{
    size_t size = strlen(text);
    size_t kept = size > limit ? hw_utf8_whole_size(text, limit) : size;
    return kept == size ? strdup(text)
                        : hw_format("%.*s[%zu bytes left out]", (int)kept, text, size - kept);
}

void hw_span_set_name(hw_span *span, const char *key, const char *name)
{
    if (!name || !hw_span_is_recording(span))
        return;
    HW_AUTO(hw_json) *masked = hw_redact_text(span->tracer.redactor, name);
    if (masked)
        hw_span_set(span, key, hw_json_adopt_text(clip(hw_json_text(masked), LONGEST_NAME)));
}

static void keep_content(hw_span *span, const char *key, hw_json *masked)
{
    span->content = span->content ?: hw_json_new_object();
    hw_json_put(span->content, key, masked);
}

void hw_span_set_content_text(hw_span *span, const char *key, const char *text)
{
    if (text && hw_span_wants_content(span))
        keep_content(span, key, hw_redact_text(span->tracer.redactor, text));
}

/* Through its text, since a part of it may be printed, and so could not be masked in place. */
void hw_span_set_content(hw_span *span, const char *key, const hw_json *value)
{
    HW_AUTO_FREE char *text = value && hw_span_wants_content(span) ? hw_json_print(value) : NULL;
    HW_AUTO(hw_json) *tree = NULL;
    if (!text)
        return;
    if (strlen(text) > LARGEST_VALUE || hw_json_parse_text(text, &tree, NULL) < 0)
        keep_content(span, key,
                     hw_json_adopt_text(hw_format("[%zu bytes left out]", strlen(text))));
    else
        keep_content(span, key, hw_redact_for_log(span->tracer.redactor, tree));
}

void hw_span_fail(hw_span *span, const char *type, const char *message)
{
    if (!hw_span_is_recording(span))
        return;
    span->record.has_failed = true;
    hw_span_set_text(span, "error.type", type);
    hw_span_set_content_text(span, FAILURE, message);
}

/* ---- The end ---- */

/* A text is cut only now, so that no credential is cut in two and then missed. */
static void settle_content(hw_span *span)
{
    HW_AUTO(hw_json) *holder = hw_json_new_object();
    hw_json_put(holder, "content", HW_TAKE(span->content));
    hw_credentials_mask_member(span->tracer.credentials, holder, "content");
    HW_JSON_EACH (value, hw_json_get(holder, "content")) {
        char *text =
            hw_json_text(value) ? clip(hw_json_text(value), LONGEST_TEXT) : hw_json_print(value);
        if (strcmp(hw_json_key(value), FAILURE) == 0)
            span->record.failure = text;
        else
            hw_span_set(span, hw_json_key(value), hw_json_adopt_text(text));
    }
}

static void hand_on(hw_span *span)
{
    if (span->content)
        settle_content(span);
    if (span->children > MOST_CHILDREN)
        hw_span_set_int(span, "hatchway.spans_left_out", span->children - MOST_CHILDREN);
    if (span->is_recording && span->tracer.on_span)
        tell_hook(span);
    else if (span->is_recording)
        hw_exporter_add(span->tracer.exporter, &span->record);
    hw_json_free(span->record.attributes);
    free(span->record.failure);
    free(span);
}

static void stop_clock(hw_span *span)
{
    span->record.end_ns = span->record.start_ns + (hw_now_ns() - span->began_ns);
}

void hw_span_end(hw_span *span)
{
    if (!span)
        return;
    stop_clock(span);
    for (hw_span *held; (held = STAILQ_FIRST(&span->held)); hand_on(held))
        STAILQ_REMOVE_HEAD(&span->held, link);
    hand_on(span);
}

void hw_span_end_with_root(hw_span *span)
{
    if (!span || !span->content || span->root == span) {
        hw_span_end(span);
        return;
    }
    stop_clock(span);
    STAILQ_INSERT_TAIL(&span->root->held, span, link);
}

/* ---- For the hook ---- */

static void put_context(hw_json *object, const char *key, const hw_trace_context *context)
{
    if (hw_trace_context_is_set(context))
        hw_trace_context_put(context, hw_json_put(object, key, hw_json_new_object()));
}

const char *hw_span_describe(hw_span *span)
{
    const hw_span_record *record = &span->record;
    if (span->description)
        return span->description;
    HW_AUTO(hw_json) *object = hw_json_new_object();
    hw_json_put_text(object, "name", record->name);
    hw_json_put_text(object, "kind", record->kind == HW_SPAN_CLIENT ? "client" : "internal");
    put_context(object, "context", &record->context);
    put_context(object, "parent", &record->parent);
    put_context(object, "link", &record->link);
    hw_json_put_int(object, "start_ns", record->start_ns);
    if (record->end_ns)
        hw_json_put_int(object, "end_ns", record->end_ns);
    hw_json_put(object, "attributes", hw_json_borrow(record->attributes));
    if (record->has_failed)
        hw_json_put_text(object, "error", record->failure ?: "");
    return span->description = hw_json_print(object);
}

void hw_span_set_context(hw_span *span, const char *traceparent, const char *tracestate)
{
    hw_trace_context given = hw_trace_context_parse(traceparent, tracestate);
    span->record.context = hw_trace_context_is_set(&given) ? given : span->record.parent;
}
