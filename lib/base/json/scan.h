/* Reads JSON that has been checked already, as text: it takes no memory, however large that is. */
#pragma once

#include "base/buf.h"

typedef struct hw_json_span {
    const char *at;
    size_t size;
} hw_json_span;

/* The value that `text` starts with, after any spacing. */
hw_json_span hw_json_span_of(const char *text);

static inline bool hw_json_span_is_container(hw_json_span value)
{
    return value.size > 0 && (*value.at == '[' || *value.at == '{');
}

/* Goes through an array or an object. Start from { container }. */
typedef struct hw_json_cursor {
    hw_json_span container;
    hw_json_span key; /* with its quotes; empty in an array */
    hw_json_span item;
    size_t count; /* so far, this one included */
} hw_json_cursor;

bool hw_json_cursor_next(hw_json_cursor *cursor);

/* Appends what is to stand for a string or a number. `position` is a key's, from 1; else 0. */
typedef void hw_json_rewrite_fn(void *context, hw_json_span token, size_t position, hw_buf *out);
void hw_json_rewrite(hw_buf *out, const char *text, hw_json_rewrite_fn *rewrite, void *context);
