#include "base/json/scan.h"

#include <string.h>

#include "base/json/json.h"

static bool is_filler(char c)
{
    return c == ',' || c == ':' || c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static const char *skip_filler(const char *at)
{
    while (is_filler(*at))
        at++;
    return at;
}

static bool is_opening(char c)
{
    return c == '[' || c == '{';
}

static bool is_closing(char c)
{
    return c == ']' || c == '}';
}

static const char *end_of_scalar(const char *at)
{
    if (*at != '"') {
        while (*at && !is_filler(*at) && !is_closing(*at))
            at++;
        return at;
    }
    for (at++; *(at += strcspn(at, "\"\\")) == '\\' && at[1];)
        at += 2;
    return at + (*at != '\0');
}

hw_json_span hw_json_span_of(const char *text)
{
    const char *start = skip_filler(text);
    if (!is_opening(*start))
        return (hw_json_span){ start, (size_t)(end_of_scalar(start) - start) };
    const char *at = start + 1;
    for (size_t depth = 1; depth > 0 && *at;) {
        depth += is_opening(*at);
        depth -= is_closing(*at);
        at = *at == '"' ? end_of_scalar(at) : at + 1;
    }
    return (hw_json_span){ start, (size_t)(at - start) };
}

bool hw_json_cursor_next(hw_json_cursor *c)
{
    if (!hw_json_span_is_container(c->container))
        return false;
    const char *at = skip_filler(c->count ? c->item.at + c->item.size : c->container.at + 1);
    if (!*at || is_closing(*at))
        return false;
    if (*c->container.at == '{') {
        c->key = hw_json_span_of(at);
        at += c->key.size;
    }
    c->item = hw_json_span_of(at);
    c->count++;
    return true;
}

void hw_json_rewrite(hw_buf *out, const char *text, hw_json_rewrite_fn *rewrite, void *context)
{
    size_t keys[HW_JSON_DOCUMENT_DEPTH + 1] = { 0 }; /* how many each open object has had */
    size_t depth = 0;
    for (const char *at = text; *at && !out->failed;) {
        if (is_opening(*at) && depth == HW_JSON_DOCUMENT_DEPTH) {
            out->failed = true;
        } else if (is_opening(*at)) {
            keys[++depth] = 0;
            hw_buf_add_char(out, *at++);
        } else if (is_closing(*at) || is_filler(*at)) {
            depth -= depth > 0 && is_closing(*at);
            hw_buf_add_char(out, *at++);
        } else {
            hw_json_span token = hw_json_span_of(at);
            at += token.size;
            bool is_key = at[strspn(at, " \t\r\n")] == ':';
            if (strchr("tfn", *token.at))
                hw_buf_add(out, token.at, token.size);
            else
                rewrite(context, token, is_key ? ++keys[depth] : 0, out);
        }
    }
}
