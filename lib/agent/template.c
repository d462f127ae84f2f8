#include "agent/template.h"

#include "base/embedded.h"
#include "base/text.h"

extern const hw_embedded hw_agent_prompts[];

/* `*at` is the start of a name, and moves past its braces. */
static const hw_json *take_value(const char **at, const hw_json *values)
{
    size_t size = strcspn(*at, "}");
    const char *name = *at;
    *at += size + strspn(*at + size, "}");
    HW_JSON_EACH (value, values)
        if (strlen(hw_json_key(value)) == size && memcmp(hw_json_key(value), name, size) == 0)
            return value;
    return NULL;
}

static bool is_set(const hw_json *value)
{
    const char *text = hw_json_text(value);
    return text ? *text != '\0' : hw_json_is_true(value) || hw_json_is(value, HW_JSON_NUMBER);
}

static void fill_line(hw_buf *out, const char *at, const char *end, const hw_json *values)
{
    while (strncmp(at, "{{?", 3) == 0 || strncmp(at, "{{!", 3) == 0) {
        bool wanted = at[2] == '?';
        at += 3;
        if (is_set(take_value(&at, values)) != wanted)
            return;
    }
    while (at < end) {
        if (strncmp(at, "{{", 2) != 0) {
            hw_buf_add_char(out, *at++);
            continue;
        }
        at += 2;
        const hw_json *value = take_value(&at, values);
        if (hw_json_text(value))
            hw_buf_add_text(out, hw_json_text(value));
        else if (value)
            hw_json_write(out, value);
    }
}

void hw_template_expand(hw_buf *out, const char *text, const hw_json *values)
{
    while (*text) {
        const char *end = strchrnul(text, '\n');
        end += *end != '\0';
        fill_line(out, text, end, values);
        text = end;
    }
    out->failed |= !hw_json_is_whole(values);
}

void hw_template_render(hw_buf *out, const char *file, const hw_json *values)
{
    const hw_embedded *found = hw_embedded_find(hw_agent_prompts, file);
    if (found)
        hw_template_expand(out, found->text, values);
    out->failed |= !found;
}

void hw_template_put(hw_json *values, const char *name, const char *text, size_t limit)
{
    HW_AUTO_BUF hw_buf bytes = { 0 };
    hw_json_text_bytes(&bytes, text);
    const char *data = hw_buf_text(&bytes);
    size_t end = bytes.size;
    while (end > 0 && data[end - 1] == '\n')
        end--;
    size_t head = end > limit ? hw_utf8_whole_size(data, limit / 2) : end;
    size_t tail = end > limit ? hw_utf8_whole_size(data, end - limit / 2) : end;

    HW_AUTO_BUF hw_buf kept = { .failed = bytes.failed };
    hw_buf_add(&kept, data, head);
    if (tail > head)
        hw_buf_printf(&kept, "\n[%zu bytes left out]\n", tail - head);
    hw_buf_add(&kept, data + tail, end - tail);
    hw_json_put(values, name,
                kept.failed ? NULL : hw_json_new_bytes(hw_buf_text(&kept), kept.size));
}

void hw_template_put_buf(hw_json *values, const char *name, const hw_buf *text, size_t limit)
{
    if (text->failed)
        hw_json_put(values, name, NULL);
    else
        hw_template_put(values, name, hw_buf_text(text), limit);
}
