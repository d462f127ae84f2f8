/*
 * Lays out a request for a terminal. Each line that the program had a hand in starts with a margin
 * and is wrapped here, so that no value can pose as a line of ours or as another argument.
 */
#include <string.h>

#include "base/text.h"
#include "gate/review.h"

#define MARGIN "  | "
#define CONTINUATION "  |     ... "

static void add_line(hw_buf *out, const char *text, size_t size, size_t columns)
{
    HW_AUTO_BUF hw_buf safe = { 0 };
    hw_text_escape(&safe, text, size, HW_ESCAPE_LINE);
    out->failed |= safe.failed;
    hw_buf_add_text(out, MARGIN);
    size_t used = strlen(MARGIN);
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

static void add_value(hw_buf *out, const char *name, const hw_json *value, size_t columns)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    HW_AUTO_BUF hw_buf line = { 0 };
    HW_AUTO(hw_json) *quoted = hw_json_new_text(name);
    if (*name && name[strspn(name, plain)] == '\0')
        hw_buf_add_text(&line, name);
    else
        hw_json_write(&line, quoted);
    hw_buf_add_text(&line, " = ");
    hw_json_write(&line, value);
    out->failed |= line.failed;
    add_line(out, line.data, line.size, columns);
}

static void add_fact(hw_buf *out, const char *label, const char *text)
{
    hw_buf_printf(out, "  %-9s", label);
    hw_text_escape_line(out, text);
    hw_buf_add_char(out, '\n');
}

void hw_prompt_describe(hw_buf *out, const hw_json *request, size_t columns)
{
    hw_buf_add_text(out, "hatchway: approval needed for ");
    hw_text_escape_line(out, hw_json_get_text(request, "tool", ""));
    hw_buf_printf(out, " (%s)\n", hw_json_get_text(request, "effect", ""));
    HW_JSON_EACH (argument, hw_json_get(request, "arguments"))
        add_value(out, hw_json_key(argument), argument, columns);
    add_fact(out, "why:", hw_json_get_text(request, "reason", ""));
    add_fact(out, "caller:", hw_json_get_text(request, "caller", ""));

    const hw_json *context = hw_json_get(request, "context");
    HW_AUTO_FREE char *text = hw_json_print(context);
    if (text && strcmp(text, "{}") != 0)
        add_fact(out, "context:", text);
}

void hw_prompt_show_program(hw_buf *out, const hw_json *request, size_t columns)
{
    const char *line = hw_json_get_text(request, "program", "");
    for (size_t size = 0; *line; line += size + (line[size] == '\n')) {
        size = strcspn(line, "\n");
        add_line(out, line, size - (size > 0 && line[size - 1] == '\r'), columns);
    }
    hw_buf_add_char(out, '\n');
}
