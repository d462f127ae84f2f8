#include "base/http/sse.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define MAX_RETRY_DIGITS 9

static void replace(hw_buf *buf, const char *data, size_t size)
{
    hw_buf_clear(buf);
    hw_buf_add(buf, data, size);
}

static int dispatch(hw_sse *sse, hw_error *err)
{
    int rc = 0;
    replace(&sse->last_id, hw_buf_text(&sse->id), sse->id.size);
    if (sse->data.size > 0) {
        hw_buf_resize(&sse->data, sse->data.size - 1);
        hw_sse_event event = { sse->name.size > 0 ? sse->name.data : "message", sse->data.data,
                               sse->data.size };
        rc = sse->on_event(sse->context, &event, err);
    }
    hw_buf_clear(&sse->name);
    hw_buf_clear(&sse->data);
    return rc;
}

static bool is_field(const char *line, size_t size, const char *field)
{
    return size == strlen(field) && memcmp(line, field, size) == 0;
}

static void take_field(hw_sse *sse, const char *line, size_t size)
{
    const char *colon = memchr(line, ':', size);
    size_t name_size = colon ? (size_t)(colon - line) : size;
    const char *value = colon ? colon + 1 + (colon[1] == ' ') : line + size;
    size_t value_size = size - (size_t)(value - line);

    if (is_field(line, name_size, "data")) {
        hw_buf_add(&sse->data, value, value_size);
        hw_buf_add_char(&sse->data, '\n');
    } else if (is_field(line, name_size, "event")) {
        replace(&sse->name, value, value_size);
    } else if (is_field(line, name_size, "id") && strlen(value) == value_size) {
        replace(&sse->id, value, value_size);
    } else if (is_field(line, name_size, "retry") && value_size <= MAX_RETRY_DIGITS &&
               strspn(value, "0123456789") == value_size) {
        sse->retry_ms = strtol(value, NULL, 10);
    }
}

static int end_line(hw_sse *sse, hw_error *err)
{
    if (!sse->began)
        hw_buf_drop_front(&sse->line, hw_utf8_mark_size(hw_buf_text(&sse->line)));
    sse->began = true;
    if (sse->line.failed || sse->name.failed || sse->data.failed || sse->id.failed)
        return hw_fail_memory(err);
    if (sse->line.size == 0)
        return dispatch(sse, err);
    take_field(sse, sse->line.data, sse->line.size);
    hw_buf_resize(&sse->line, 0);
    return 0;
}

int hw_sse_feed(void *context, const char *data, size_t size, hw_error *err)
{
    hw_sse *sse = context;
    int rc = 0;
    for (size_t at = 0; rc == 0 && at < size; at++) {
        bool completes_pair = sse->after_return && data[at] == '\n';
        sse->after_return = false;
        if (completes_pair)
            continue;
        size_t start = at;
        while (at < size && data[at] != '\n' && data[at] != '\r')
            at++;
        if (sse->data.size + sse->line.size + (at - start) > sse->limit)
            return hw_fail(err, -EFBIG, "an event is larger than %zu bytes", sse->limit);
        hw_buf_add(&sse->line, data + start, at - start);
        if (at < size) {
            sse->after_return = data[at] == '\r';
            rc = end_line(sse, err);
        }
    }
    return rc;
}

void hw_sse_clear(hw_sse *sse)
{
    hw_buf_clear(&sse->last_id);
    hw_buf_clear(&sse->line);
    hw_buf_clear(&sse->name);
    hw_buf_clear(&sse->data);
    hw_buf_clear(&sse->id);
}
