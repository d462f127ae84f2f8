/*
 * Spans. Each goes to its run's `on_span` hook, or else to the runtime's exporter. With neither, a
 * span only carries its caller's context on to tools, and with no such context there is no span:
 * every function here takes NULL. One thread works on a span, and any may give it children.
 */
#pragma once

#include "redact/redact.h"
#include "trace/otlp/exporter.h"
#include "trace/record.h"

/* What the spans of one run share. All of it must outlive them. */
typedef struct hw_tracer {
    hw_span_fn *on_span; /* or NULL */
    void *user_data;
    hw_exporter *exporter; /* or NULL */
    const hw_redactor *redactor;
    hw_credentials *credentials;
    bool captures_content;
} hw_tracer;

/*
 * Its name is `operation`, and any `subject`, which must not be a program's to choose. Between this
 * and hw_span_start(), set the attributes that a sampler may go by.
 */
hw_span *hw_span_new(hw_span *parent, hw_span_kind kind, const char *operation,
                     const char *subject);
/* The first of a run. `parent` and `link` come from outside, and may be unset. */
hw_span *hw_span_new_root(const hw_tracer *tracer, const hw_trace_context *parent,
                          const hw_trace_context *link, const char *operation, const char *subject);
void hw_span_start(hw_span *span);

/* Whether anyone will get its attributes, and its content. */
bool hw_span_is_recording(const hw_span *span);
bool hw_span_wants_content(const hw_span *span);
/* What work within it passes on. Never NULL, but it may be unset. */
const hw_trace_context *hw_span_context(const hw_span *span);

/* For the host's own words and ids. Each leaves out a NULL. */
void hw_span_set(hw_span *span, const char *key, hw_json *value);
void hw_span_set_text(hw_span *span, const char *key, const char *text);
void hw_span_set_int(hw_span *span, const char *key, int64_t value);
/* For a name that a caller or a reviewer has given, which is masked. */
void hw_span_set_name(hw_span *span, const char *key, const char *name);

/* Only if content is captured. It is masked as the journal is, bounded, and made one text. */
void hw_span_set_content(hw_span *span, const char *key, const hw_json *value);
void hw_span_set_content_text(hw_span *span, const char *key, const char *text);

/* `type` is the host's word for it. `message`, which may be NULL, counts as content. */
void hw_span_fail(hw_span *span, const char *type, const char *message);

/* Takes `span`, whose children have ended. */
void hw_span_end(hw_span *span);
/*
 * The same, but one with content is handed on only when the root ends: a later program may show
 * that a text in it is a credential. Only on the root's thread.
 */
void hw_span_end_with_root(hw_span *span);
