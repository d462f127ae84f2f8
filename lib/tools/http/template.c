#include "tools/http/template.h"

#include <curl/curl.h>
#include <string.h>

#include "tools/http/placeholder.h"

typedef struct filling {
    const hw_tool_config *tool;
    const hw_principal *principal;
    const hw_json *arguments;
    hw_json *caller;
    hw_json *call_id;
    hw_json *rest; /* the arguments that no placeholder has taken */
    hw_buf url;
    bool has_query;
    hw_error *err;
} filling;

static void filling_clear(filling *f)
{
    hw_json_free(f->caller);
    hw_json_free(f->call_id);
    hw_json_free(f->rest);
    hw_buf_clear(&f->url);
}

static bool is_absent(const hw_json *value)
{
    return !value || hw_json_is(value, HW_JSON_NULL);
}

static const hw_json *look_up(filling *f, const hw_placeholder *p)
{
    const char *dot = strchr(p->name, '.');
    switch (p->source) {
    case HW_SOURCE_CALLER:
        return f->caller;
    case HW_SOURCE_CALL_ID:
        return f->call_id;
    case HW_SOURCE_CONTEXT:
        return dot ? hw_json_get_path(f->principal->context, dot + 1) : f->principal->context;
    default:
        hw_json_free(hw_json_take(f->rest, p->name));
        return hw_json_get(f->arguments, p->name);
    }
}

/* NULL for what is not a string, a number or a boolean. */
static const char *scalar_text(const hw_json *value)
{
    if (hw_json_is(value, HW_JSON_BOOLEAN))
        return hw_json_is_true(value) ? "true" : "false";
    return hw_json_text(value) ? hw_json_text(value) : hw_json_digits(value);
}

static int resolve(filling *f, const hw_placeholder *p, const char **out)
{
    const hw_json *value = look_up(f, p);
    *out = scalar_text(value);
    if (*out)
        return 0;
    if (p->source != HW_SOURCE_ARGUMENT)
        return hw_fail(f->err, -EACCES, "the tool needs %s, which this run was not given%s",
                       p->name, is_absent(value) ? "" : " as a string, a number or a boolean");
    return hw_fail(f->err, -EINVAL, "%s: %s", p->name,
                   is_absent(value) ? "is required" : "must be a string, a number or a boolean");
}

static void add_escaped(hw_buf *out, const char *text)
{
    HW_AUTO_BUF hw_buf bytes = { 0 };
    hw_json_text_bytes(&bytes, text);
    hw_http_escape_bytes(out, bytes.data, bytes.size);
    out->failed |= bytes.failed;
}

/* Appends the template from `at` to `end` to the URL. */
static int add_filled(filling *f, const char *at, const char *end)
{
    while (at < end) {
        hw_placeholder p;
        if (!hw_placeholder_read(at, &p)) {
            hw_buf_add_char(&f->url, *at++);
            continue;
        }
        const char *text = NULL;
        int rc = resolve(f, &p, &text);
        if (rc < 0)
            return rc;
        /* /orders/{id} with no id would name all the orders. */
        if (!f->has_query && !text[strspn(text, "/\\")])
            return hw_fail(f->err, p.source == HW_SOURCE_ARGUMENT ? -EINVAL : -EACCES,
                           "%s: goes into the URL's path, so it must not be empty", p.name);
        add_escaped(&f->url, text);
        at += p.size;
    }
    return 0;
}

static void start_pair(filling *f)
{
    hw_buf_add_char(&f->url, f->has_query ? '&' : '?');
    f->has_query = true;
}

/* Null adds no pair, and a list one for each item. `key` is encoded already. */
static int add_pairs(filling *f, const char *name, const char *key, size_t key_size,
                     const hw_json *value)
{
    bool is_list = hw_json_is(value, HW_JSON_ARRAY);
    if (is_absent(value))
        return 0;
    for (const hw_json *item = is_list ? hw_json_first(value) : value; item;
         item = is_list ? hw_json_next(item) : NULL) {
        if (!scalar_text(item))
            return hw_fail(f->err, -EINVAL,
                           "%.128s: goes into the URL's query, so it must be a string, a number, "
                           "a boolean or a list of those",
                           name);
        if (f->url.size > HW_URL_MAX_SIZE)
            return hw_fail(f->err, -EINVAL, "the URL is over %d bytes long", HW_URL_MAX_SIZE);
        start_pair(f);
        hw_buf_add(&f->url, key, key_size);
        hw_buf_add_char(&f->url, '=');
        add_escaped(&f->url, scalar_text(item));
    }
    return 0;
}

static int add_template_pair(filling *f, const char *pair, size_t size)
{
    size_t key_size = strcspn(pair, "=&");
    hw_placeholder p;
    if (key_size < size && hw_placeholder_read(pair + key_size + 1, &p) &&
        key_size + 1 + p.size == size && p.source == HW_SOURCE_ARGUMENT)
        return add_pairs(f, p.name, pair, key_size, look_up(f, &p));
    start_pair(f);
    return add_filled(f, pair, pair + size);
}

static int add_template(filling *f)
{
    const char *at = f->tool->http.url;
    size_t size = strcspn(at, "?");
    int rc = add_filled(f, at, at + size);
    if (rc == 0 && hw_url_climbs(hw_buf_text(&f->url)))
        return hw_fail(f->err, -EINVAL,
                       "a value in the URL's path must not be or hold '.' or '..'");
    for (at += size; rc == 0 && *at; at += size) {
        size = strcspn(++at, "&");
        rc = add_template_pair(f, at, size);
    }
    return rc;
}

/* Servers differ on which of two values they take, and many read "tenant[]" as "tenant". */
static bool is_in_template_query(const filling *f, const char *name)
{
    for (const char *at = strchr(f->tool->http.url, '?'); at; at = strchr(at + 1, '&')) {
        size_t size = strcspn(at + 1, "=&");
        if (curl_strnequal(at + 1, name, size) && (!name[size] || name[size] == '['))
            return true;
    }
    return false;
}

static int add_rest(filling *f, hw_outgoing *out)
{
    bool in_body = hw_method_has_body(f->tool->http.method);
    HW_JSON_EACH (argument, f->rest) {
        const char *name = hw_json_key(argument);
        if (is_in_template_query(f, name))
            return hw_fail(f->err, -EINVAL, "%.128s: is set by the tool's URL", name);
        if (in_body)
            continue;
        HW_AUTO_BUF hw_buf key = { 0 };
        add_escaped(&key, name);
        int rc = key.failed ? hw_fail_memory(f->err)
                            : add_pairs(f, name, hw_buf_text(&key), key.size, argument);
        if (rc < 0)
            return rc;
    }
    if (!in_body)
        return 0;
    hw_json_write(&out->body, f->rest);
    return hw_headers_add_default(&out->headers, "Content-Type", "application/json", f->err);
}

static int add_header(filling *f, const hw_json *header, hw_headers *headers)
{
    HW_AUTO_BUF hw_buf value = { 0 };
    for (const char *at = scalar_text(header); *at;) {
        hw_placeholder p;
        if (!hw_placeholder_read(at, &p)) {
            hw_buf_add_char(&value, *at++);
            continue;
        }
        const char *text = NULL;
        int rc = resolve(f, &p, &text);
        if (rc < 0)
            return rc;
        hw_buf_add_text(&value, text);
        at += p.size;
    }
    if (value.failed)
        return hw_fail_memory(f->err);
    /* The template has passed, so a fault is that of the caller or the context. */
    int rc = hw_headers_add(headers, hw_json_key(header), hw_buf_text(&value), f->err);
    return rc == -EINVAL ? -EACCES : rc;
}

int hw_template_fill(const hw_tool_config *tool, const hw_invocation *invocation,
                     const hw_json *arguments, hw_outgoing *out, hw_error *err)
{
    __attribute__((cleanup(filling_clear))) filling f = {
        .tool = tool,
        .principal = invocation->principal,
        .arguments = arguments,
        .caller = hw_json_new_text(invocation->principal->caller),
        .call_id = hw_json_new_text(invocation->call_id),
        .rest = hw_json_new_object(),
        .err = err,
    };
    HW_JSON_EACH (argument, arguments)
        hw_json_add(f.rest, hw_json_key(argument), hw_json_borrow(argument));
    int rc = f.caller && f.call_id && hw_json_is_whole(f.rest) ? 0 : hw_fail_memory(err);

    out->method = tool->http.method;
    HW_JSON_EACH (header, tool->http.headers)
        if (rc == 0)
            rc = add_header(&f, header, &out->headers);
    if (rc == 0)
        rc = add_template(&f);
    if (rc == 0)
        rc = add_rest(&f, out);
    if (rc == 0 && (f.url.failed || out->body.failed))
        return hw_fail_memory(err);
    return rc < 0 ? rc : hw_url_parse(hw_buf_text(&f.url), NULL, &out->url, err);
}
