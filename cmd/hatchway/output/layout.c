#include <string.h>
#include <sys/param.h>

#include "base/json/summary.h"
#include "base/text.h"
#include "cmd/hatchway/output/answer.h"
#include "cmd/hatchway/output/console.h"

#define MARGIN "  | "
#define CONTINUATION "  |     ... "
#define MIN_COLUMNS 20
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

int cli_answer_print(cli_console *console, const cli_arguments *arguments, const char *json,
                     cli_describe_fn *describe, cli_judge_fn *judge)
{
    HW_AUTO(hw_json) *answer = NULL;
    hw_error err;
    int rc = hw_json_parse_document(json, strlen(json), NULL, &answer, &err);
    if (rc < 0)
        return cli_console_fail(console, rc, &err);

    if (arguments->values[CLI_OPTION_JSON]) {
        cli_console_print_json(console, json);
    } else {
        HW_AUTO_BUF hw_buf text = { 0 };
        describe(&text, &console->out, answer);
        cli_console_print(console, &console->out, &text);
    }
    return judge ? judge(answer) : CLI_EXIT_OK;
}

static bool consists_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

bool cli_is_empty(const hw_json *value)
{
    switch (hw_json_type_of(value)) {
    case HW_JSON_BOOLEAN:
    case HW_JSON_NUMBER:
        return false;
    case HW_JSON_STRING:
        return !*hw_json_text(value);
    default:
        return !hw_json_first(value);
    }
}

void cli_add_wrapped(hw_buf *out, const cli_stream *stream, const hw_buf *safe)
{
    size_t used = 0;
    for (size_t i = 0; i < safe->size; i++) {
        /* A character outside ASCII takes two columns at most; its first byte pays for them. */
        unsigned char byte = (unsigned char)safe->data[i];
        size_t width = byte < 0x80 ? 1 : byte >= 0xC0 ? 2 : 0;
        if (used + width >= MAX(stream->columns, MIN_COLUMNS)) {
            hw_buf_add_text(out, "\n" CONTINUATION);
            used = strlen(CONTINUATION);
        }
        hw_buf_add_char(out, safe->data[i]);
        used += width;
    }
    hw_buf_add_char(out, '\n');
    out->failed |= safe->failed;
}

static void add_json(hw_buf *out, const hw_json *value)
{
    HW_AUTO_BUF hw_buf json = { 0 };
    hw_json_write(&json, value);
    hw_text_escape_line(out, hw_buf_text(&json));
    out->failed |= json.failed;
}

void cli_add_plain(hw_buf *out, const hw_json *value)
{
    if (hw_json_is(value, HW_JSON_STRING))
        cli_add_clipped(out, hw_json_text(value), SIZE_MAX);
    else if (value)
        add_json(out, value);
}

/* An odd name is quoted, or `a=1, b` could pass for two arguments. */
static void add_argument(hw_buf *out, const hw_json *argument, const char *equals)
{
    const char *name = hw_json_key(argument);
    if (consists_of(name, NAME_CHARACTERS)) {
        hw_buf_add_text(out, name);
    } else {
        HW_AUTO_BUF hw_buf bytes = { 0 };
        hw_json_text_bytes(&bytes, name);
        HW_AUTO(hw_json) *quoted = hw_json_new_bytes(hw_buf_text(&bytes), bytes.size);
        add_json(out, quoted);
    }
    hw_buf_add_text(out, equals);
    add_json(out, argument);
}

void cli_add_arguments(hw_buf *out, const hw_json *arguments)
{
    if (!hw_json_is(arguments, HW_JSON_OBJECT)) {
        if (arguments)
            add_json(out, arguments);
        return;
    }
    HW_JSON_EACH (argument, arguments) {
        add_argument(out, argument, "=");
        if (hw_json_next(argument))
            hw_buf_add_text(out, ", ");
    }
}

void cli_add_subject(hw_buf *out, const hw_json *request)
{
    const hw_json *tool = hw_json_get(request, "tool");
    const hw_json *effect = hw_json_get(request, "effect");
    if (cli_is_empty(tool)) {
        bool is_plan = strcmp(hw_json_get_text(request, "kind", ""), "plan") == 0;
        hw_buf_add_text(out, is_plan ? "a plan" : "the run");
        return;
    }
    cli_add_plain(out, tool);
    if (!cli_is_empty(effect)) {
        hw_buf_add_text(out, " (");
        cli_add_plain(out, effect);
        hw_buf_add_char(out, ')');
    }
}

void cli_add_word(hw_buf *out, const char *text)
{
    if (consists_of(text, NAME_CHARACTERS "./:@+,")) {
        hw_buf_add_text(out, text);
        return;
    }
    HW_AUTO_BUF hw_buf safe = { 0 };
    hw_text_escape_line(&safe, text);
    hw_buf_add_char(out, '\'');
    for (const char *at = hw_buf_text(&safe); *at; at++) {
        if (*at == '\'')
            hw_buf_add_text(out, "'\\'");
        hw_buf_add_char(out, *at);
    }
    hw_buf_add_char(out, '\'');
}

void cli_add_fact(hw_buf *out, const cli_stream *stream, const char *label, const hw_json *value)
{
    if (cli_is_empty(value))
        return;
    HW_AUTO_BUF hw_buf line = { 0 };
    hw_buf_printf(&line, "  %s:%*s", label, MAX(11 - (int)strlen(label), 1), "");
    cli_add_plain(&line, value);
    cli_add_wrapped(out, stream, &line);
}

static void add_summary(hw_buf *out, const cli_stream *stream, const hw_json *summary)
{
    HW_JSON_EACH (part, hw_json_get(summary, "lines")) {
        HW_AUTO_BUF hw_buf words = { 0 };
        hw_summary_add_line(&words, part);
        HW_AUTO_BUF hw_buf line = { .failed = words.failed };
        hw_buf_add_text(&line, MARGIN);
        hw_text_escape_line(&line, hw_buf_text(&words));
        cli_add_wrapped(out, stream, &line);
    }
}

void cli_add_argument_lines(hw_buf *out, const cli_stream *stream, const hw_json *arguments)
{
    if (!hw_json_is(arguments, HW_JSON_OBJECT))
        return;
    HW_AUTO(hw_json) *summaries = hw_summaries_of(arguments);
    const hw_json *next = hw_json_first(summaries);
    HW_JSON_EACH (argument, arguments) {
        const hw_json *summary = hw_summaries_take(&next, argument);
        if (summary) {
            add_summary(out, stream, summary);
            continue;
        }
        HW_AUTO_BUF hw_buf line = { 0 };
        hw_buf_add_text(&line, MARGIN);
        add_argument(&line, argument, " = ");
        cli_add_wrapped(out, stream, &line);
    }
}

static const char *const columns[] = { "state", "tool", "effect" };

/* 0 if no call has that member. */
static size_t column_width(const hw_json *calls, const char *name)
{
    size_t width = 0;
    HW_JSON_EACH (call, calls)
        width = MAX(width, strlen(hw_json_get_text(call, name, "")));
    return width ? MAX(width, strlen(name)) + 2 : 0;
}

static void add_cell(hw_buf *out, const char *text, size_t width)
{
    if (width == 0)
        return;
    cli_add_clipped(out, text, SIZE_MAX);
    hw_buf_printf(out, "%*s", (int)(width - strlen(text)), "");
}

void cli_add_call_table(hw_buf *out, const cli_stream *stream, const hw_json *calls)
{
    if (!hw_json_first(calls))
        return;
    size_t widths[HW_COUNT(columns)];
    hw_buf_add_text(out, "     #  ");
    for (size_t i = 0; i < HW_COUNT(columns); i++) {
        widths[i] = column_width(calls, columns[i]);
        add_cell(out, columns[i], widths[i]);
    }
    hw_buf_add_text(out, "arguments\n");

    HW_JSON_EACH (call, calls) {
        HW_AUTO_BUF hw_buf row = { 0 };
        hw_buf_printf(&row, "%6d  ", (int)hw_json_int(hw_json_get(call, "number"), 0));
        for (size_t i = 0; i < HW_COUNT(columns); i++)
            add_cell(&row, hw_json_get_text(call, columns[i], ""), widths[i]);
        const hw_json *arguments = hw_json_get(call, "arguments");
        HW_AUTO(hw_json) *summaries = hw_summaries_of(arguments);
        if (!summaries)
            cli_add_arguments(&row, arguments);
        cli_add_wrapped(out, stream, &row);
        if (summaries)
            cli_add_argument_lines(out, stream, arguments);
    }
}
