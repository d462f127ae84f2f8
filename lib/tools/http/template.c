#include "tools/http/http.h"

#include <curl/curl.h>
#include <string.h>

#include "base/text.h"

/* What a template may say. No error quotes its text, which may hold secrets. */

static int check_name(const hw_tool_config *tool, const hw_placeholder *p, hw_error *err)
{
    const hw_json *properties = hw_json_get(tool->parameters, "properties");
    bool declared = hw_json_get(properties, p->name) || hw_json_get(tool->bind, p->name);
    if (p->source != HW_SOURCE_ARGUMENT && hw_json_get(properties, p->name))
        return hw_fail(err, -EINVAL, "{%s} is the run's own; rename the parameter", p->name);
    if (p->source != HW_SOURCE_ARGUMENT || declared ||
        (!strchr(p->name, '.') && hw_schema_admits_path(tool->parameters, p->name)))
        return 0;
    hw_nearest nearest = { .word = p->name, .best = NULL };
    HW_JSON_EACH (property, properties)
        hw_nearest_offer(&nearest, hw_json_key(property));
    if (!nearest.best)
        return hw_fail(err, -EINVAL, "a placeholder names no parameter; add it to `parameters`");
    return hw_fail(err, -EINVAL, "a placeholder names no parameter; did you mean {%s}?",
                   nearest.best);
}

/* Writes the URL with a harmless value in each placeholder. */
static int sample_url(const hw_tool_config *tool, hw_buf *sample, hw_error *err)
{
    const char *url = tool->http.url;
    const char *slashes = strstr(url, "://");
    const char *path = slashes ? slashes + 3 + strcspn(slashes + 3, "/?") : url + strlen(url);
    bool in_query = false;
    bool in_key = false;
    for (const char *at = url; *at;) {
        hw_placeholder p;
        if (!hw_placeholder_read(at, &p)) {
            if (strchr("{}#", *at))
                return hw_fail(err, -EINVAL, "a literal %c in a URL is written %%%02X", *at, *at);
            in_key = *at == (in_query ? '&' : '?') || (in_key && *at != '=');
            in_query |= *at == '?';
            hw_buf_add_char(sample, *at++);
            continue;
        }
        if (at < path || in_key)
            return hw_fail(err, -EINVAL,
                           "a placeholder may stand only in the path or a query value, never in "
                           "the scheme, host, port or a query name");
        if (at[-1] == '%' || at[-2] == '%')
            return hw_fail(err, -EINVAL, "a literal %% before a placeholder is written %%25");
        int rc = check_name(tool, &p, err);
        if (rc < 0)
            return rc;
        hw_buf_add_char(sample, 'x');
        at += p.size;
    }
    return sample->failed ? hw_fail_memory(err) : 0;
}

/* libcurl forgives "https:///{a}" its third slash, and would take the value for the host. */
static bool names_host(const char *url)
{
    const char *colon = strchr(url, ':');
    return colon && strncmp(colon, "://", 3) == 0 && strcspn(colon + 3, "/?") > 0;
}

static int check_url(const hw_tool_config *tool, hw_error *err)
{
    HW_AUTO_BUF hw_buf sample = { 0 };
    HW_AUTO_URL hw_url url = { 0 };
    if (!names_host(tool->http.url))
        return hw_fail(err, -EINVAL, "expected a URL such as https://example.com/orders/{id}");
    int rc = sample_url(tool, &sample, err);
    if (rc == 0)
        rc = hw_url_parse(hw_buf_text(&sample), NULL, &url, err);
    if (rc == 0 && hw_url_climbs(hw_buf_text(&sample)))
        return hw_fail(err, -EINVAL, "the path must not have a segment '.' or '..'");
    return rc;
}

static int check_header(const hw_json *header, hw_headers *seen, hw_error *err)
{
    const char *value = hw_json_text(header) ? hw_json_text(header) : hw_json_digits(header);
    for (const char *at = strchr(value, '{'); at; at = strchr(at + 1, '{')) {
        hw_placeholder p;
        if (hw_placeholder_read(at, &p) && p.source == HW_SOURCE_ARGUMENT)
            return hw_fail(err, -EINVAL,
                           "an argument cannot go into a header; only {caller}, {context.NAME} "
                           "and {call.id} can, and a variable is written ${NAME}");
    }
    return hw_headers_add(seen, hw_json_key(header), value, err);
}

int hw_template_check(const hw_config *settings, const hw_tool_config *tool, hw_error *err)
{
    HW_AUTO_HEADERS hw_headers seen = { 0 };
    const hw_json *at = hw_json_get_path(tool->definition, "http.url");
    int rc = check_url(tool, err);
    for (const hw_json *header = hw_json_first(tool->http.headers); header && rc == 0;
         header = hw_json_next(header)) {
        at = header;
        rc = check_header(header, &seen, err);
    }
    if (rc == -EINVAL)
        hw_config_locate(settings, at, err);
    return rc;
}

/* ---- Filling a template in ---- */

static hw_source source_of(const char *name)
{
    if (strcmp(name, "caller") == 0)
        return HW_SOURCE_CALLER;
    if (strcmp(name, "context") == 0 || strncmp(name, "context.", strlen("context.")) == 0)
        return HW_SOURCE_CONTEXT;
    return strcmp(name, "call.id") == 0 ? HW_SOURCE_CALL_ID : HW_SOURCE_ARGUMENT;
}

bool hw_placeholder_read(const char *text, hw_placeholder *out)
{
    if (*text != '{')
        return false;
    size_t size = strcspn(text + 1, "{}\"'/?&=#:, \t");
    if (size == 0 || size >= sizeof out->name || text[size + 1] != '}')
        return false;
    *out = (hw_placeholder){ .size = size + 2 };
    memcpy(out->name, text + 1, size);
    out->source = source_of(out->name);
    return true;
}

typedef struct filling {
    const hw_tool_config *tool;
    const hw_invocation *invocation;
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

static int resolve(filling *f, const hw_placeholder *p, const char **out)
{
    const hw_json *value = look_up(f, p);
    *out = hw_json_scalar_text(value);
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
        if (!hw_json_scalar_text(item))
            return hw_fail(f->err, -EINVAL,
                           "%.128s: goes into the URL's query, so it must be a string, a number, "
                           "a boolean or a list of those",
                           name);
        if (f->url.size > HW_URL_MAX_SIZE)
            return hw_fail(f->err, -EINVAL, "the URL is over %d bytes long", HW_URL_MAX_SIZE);
        start_pair(f);
        hw_buf_add(&f->url, key, key_size);
        hw_buf_add_char(&f->url, '=');
        add_escaped(&f->url, hw_json_scalar_text(item));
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
    if (hw_http_has_file(f->invocation, f->rest)) {
        out->form_source = HW_TAKE(f->rest);
        return hw_http_add_files(f->invocation, out->form_source, out, f->err);
    }
    hw_json_write(&out->body, f->rest);
    return hw_headers_add_default(&out->headers, "Content-Type", "application/json", f->err);
}

static int add_header(filling *f, const hw_json *header, hw_headers *headers)
{
    HW_AUTO_BUF hw_buf value = { 0 };
    for (const char *at = hw_json_scalar_text(header); *at;) {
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
        .invocation = invocation,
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
