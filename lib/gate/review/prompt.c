/*
 * Lays out a request for a terminal. Each line that the program had a hand in starts with a margin
 * and is wrapped here, so that no value can pose as a line of ours or as another argument.
 */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "gate/review/review.h"
#include "redact/redact.h"

#define PROMPT_COLUMNS 80
#define MARGIN "  | "
#define CONTINUATION "  |     ... "

static void add_line(hw_buf *out, const char *margin, const char *text, size_t size, size_t columns)
{
    HW_AUTO_BUF hw_buf safe = { 0 };
    hw_text_escape(&safe, text, size, HW_ESCAPE_LINE);
    out->failed |= safe.failed;
    hw_buf_add_text(out, margin);
    size_t used = strlen(margin);
    for (size_t at = 0, length; at < safe.size; at += length) {
        uint32_t c = 0;
        length = hw_utf8_decode(safe.data + at, safe.size - at, &c);
        size_t width = c < 0x80 ? 1 : 2; /* at most */
        if (used + width >= columns) {
            hw_buf_add_text(out, "\n" CONTINUATION);
            used = strlen(CONTINUATION);
        }
        hw_buf_add(out, safe.data + at, length ? length : safe.size - at);
        length = length ? length : safe.size - at;
        used += width;
    }
    hw_buf_add_char(out, '\n');
}

/* Ends the line, and starts the next. */
static void flush_line(hw_buf *out, hw_buf *line, size_t columns)
{
    out->failed |= line->failed;
    add_line(out, MARGIN, line->data, line->size, columns);
    hw_buf_resize(line, 0);
}

static void add_argument(hw_buf *line, const hw_json *argument, const char *between)
{
    const char *name = hw_json_key(argument);
    HW_AUTO(hw_json) *quoted = hw_json_new_text(name);
    if (hw_key_is_plain(name))
        hw_buf_add_text(line, name);
    else
        hw_json_write(line, quoted);
    hw_buf_add_text(line, between);
    hw_json_write(line, argument);
}

static void add_call(hw_buf *out, const hw_json *request, size_t columns)
{
    hw_text_escape_line(out, hw_json_get_text(request, "tool", ""));
    hw_buf_printf(out, " (%s)\n", hw_json_get_text(request, "effect", ""));
    HW_AUTO_BUF hw_buf line = { 0 };
    HW_JSON_EACH (argument, hw_json_get(request, "arguments")) {
        add_argument(&line, argument, " = ");
        flush_line(out, &line, columns);
    }
}

static int widest(const hw_json *calls, const char *key)
{
    size_t width = strlen(key);
    HW_JSON_EACH (call, calls) {
        size_t size = strlen(hw_json_get_text(call, key, ""));
        width = size > width ? size : width;
    }
    return (int)width;
}

static void add_table(hw_buf *out, const hw_json *calls, size_t columns)
{
    static const char *const keys[] = { "tool", "effect", "state" };
    size_t count = hw_json_count(calls);
    /* Calls are made in order, so those that remain are the plan's last. */
    size_t done = (size_t)hw_json_int(hw_json_get(hw_json_first(calls), "number"), 1) - 1;
    hw_buf_printf(out, "%sa plan of %zu call%s\n", done ? "the rest of " : "", done + count,
                  done + count == 1 ? "" : "s");
    int digits = snprintf(NULL, 0, "%zu", done + count);
    int widths[HW_COUNT(keys)];
    HW_AUTO_BUF hw_buf line = { 0 };
    hw_buf_printf(&line, "%*s ", digits, "#");
    for (size_t i = 0; i < HW_COUNT(keys); i++) {
        widths[i] = widest(calls, keys[i]);
        hw_buf_printf(&line, " %-*s ", widths[i], keys[i]);
    }
    hw_buf_add_text(&line, " arguments");
    flush_line(out, &line, columns);
    size_t number = done;
    HW_JSON_EACH (call, calls) {
        hw_buf_printf(&line, "%*zu ", digits, ++number);
        for (size_t i = 0; i < HW_COUNT(keys); i++)
            hw_buf_printf(&line, " %-*s ", widths[i], hw_json_get_text(call, keys[i], ""));
        HW_JSON_EACH (argument, hw_json_get(call, "arguments")) {
            hw_buf_add_char(&line, ' ');
            add_argument(&line, argument, "=");
        }
        flush_line(out, &line, columns);
    }
}

/* Wrapped too: a reason may quote the program. */
static void add_fact(hw_buf *out, const char *label, const char *text, size_t columns)
{
    add_line(out, label, text, strlen(text), columns);
}

/* The places are named by the program's keys, so they too go behind the margin. */
static void add_hidden(hw_buf *out, const hw_json *request, size_t columns)
{
    const hw_json *places = hw_json_get(request, "redacted");
    if (!hw_json_first(places))
        return;
    hw_buf_printf(out, "  hidden:  as [redacted:%s:...], in\n",
                  hw_json_get_text(request, "request_id", ""));
    HW_AUTO_BUF hw_buf line = { 0 };
    HW_JSON_EACH (place, places)
        hw_buf_printf(&line, "%s%s", hw_json_text(place), hw_json_next(place) ? ", " : "");
    flush_line(out, &line, columns);
}

void hw_prompt_describe(hw_buf *out, const hw_json *request, size_t columns)
{
    bool has_call = hw_json_get(request, "tool");
    hw_buf_add_text(out, "hatchway: approval needed for ");
    if (strcmp(hw_json_get_text(request, "kind", ""), "escalation") == 0)
        hw_buf_add_text(out, has_call ? "the run to go on, at " : "the run to go on\n");
    if (has_call)
        add_call(out, request, columns);
    else if (hw_json_get(request, "calls"))
        add_table(out, hw_json_get(request, "calls"), columns);
    add_fact(out, "  why:     ", hw_json_get_text(request, "reason", ""), columns);
    add_fact(out, "  caller:  ", hw_json_get_text(request, "caller", ""), columns);

    const hw_json *context = hw_json_get(request, "context");
    HW_AUTO_FREE char *text = hw_json_print(context);
    if (text && strcmp(text, "{}") != 0)
        add_fact(out, "  context: ", text, columns);
    add_hidden(out, request, columns);
}

void hw_prompt_show_program(hw_buf *out, const hw_json *request, size_t columns)
{
    const char *line = hw_json_get_text(request, "program", "");
    for (size_t size = 0; *line; line += size + (line[size] == '\n')) {
        size = strcspn(line, "\n");
        add_line(out, MARGIN, line, size - (size > 0 && line[size - 1] == '\r'), columns);
    }
    hw_buf_add_char(out, '\n');
}

void hw_review_announce(const hw_review *review)
{
    static const char *const names[] = {
        [HW_HANDLER_AUTO] = "auto",
        [HW_HANDLER_QUEUE] = "queue",
        [HW_HANDLER_COMMAND] = "command",
        [HW_HANDLER_WEBHOOK] = "webhook",
    };
    hw_handler_kind kind = review->gate->shared->config->approval.handler.kind;
    HW_AUTO(hw_json) *event = hw_review_event(review->request);
    hw_json_put_text(event, "handler", names[kind]);
    hw_json_put_bool(event, "queued", kind != HW_HANDLER_COMMAND);
    if (kind ==
        HW_HANDLER_AUTO) { /* the operator named no reviewer, so the embedder may find one */
        HW_AUTO_BUF hw_buf prompt = { 0 };
        hw_prompt_describe(&prompt, review->request, PROMPT_COLUMNS);
        if (!prompt.failed)
            hw_json_put_text(event, "prompt", prompt.data);
    }
    hw_events_post_json(review->gate->scope.events, "approval", event);
}

hw_json *hw_review_event(const hw_json *request)
{
    static const char *const keys[] = { "request_id", "tool", "kind", "expires_at" };
    hw_json *event = hw_json_new_object();
    for (size_t i = 0; i < HW_COUNT(keys); i++)
        hw_json_put_text(event, keys[i], hw_json_get_text(request, keys[i], NULL));
    return event;
}
