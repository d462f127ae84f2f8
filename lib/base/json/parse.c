/* The strict reader. */
#include <string.h>
#include <sys/param.h>

#include "base/json/decimal.h"
#include "base/json/json.h"
#include "base/text.h"

#define LONG_STRING ((size_t)1 << 20)
#define LARGE_DOCUMENT ((size_t)64 << 10)
#define VALUES_PER_MIB 13108

typedef struct reader {
    const char *at;
    const char *end;
    int line;
    hw_json_limits limits;
    hw_json_unparsed unparsed;
    unsigned text_depth; /* of the members of the open object that `unparsed.parents` names; or 0 */
    size_t built;
    hw_buf scratch;
    hw_error *err;
} reader;

/* With a NULL `out`, it only checks. */
static int read_value(reader *r, unsigned depth, hw_json **out);

static int refuse(const reader *r, const char *cause)
{
    return hw_fail(r->err, -EINVAL, "line %d: %s", r->line,
                   r->at < r->end ? cause : "the JSON text ends too early");
}

static void skip_space(reader *r)
{
    for (; r->at < r->end && (*r->at == ' ' || *r->at == '\n' || *r->at == '\t' || *r->at == '\r');
         r->at++)
        r->line += *r->at == '\n';
}

static bool accept(reader *r, const char *token)
{
    if (r->at == r->end || *r->at != *token)
        return false;
    size_t size = strlen(token);
    if ((size_t)(r->end - r->at) < size || memcmp(r->at, token, size) != 0)
        return false;
    r->at += size;
    return true;
}

static bool accept_spaced(reader *r, const char *token)
{
    skip_space(r);
    return accept(r, token);
}

static bool accept_code_unit(reader *r, uint32_t *out)
{
    char digits[5] = "";
    if (!accept(r, "\\u"))
        return false;
    memcpy(digits, r->at, MIN((size_t)(r->end - r->at), 4));
    if (strspn(digits, "0123456789abcdefABCDEF") != 4)
        return false;
    r->at += 4;
    *out = (uint32_t)strtoul(digits, NULL, 16);
    return true;
}

static int read_escape(reader *r, hw_buf *text)
{
    static const char names[] = "\"\\/bfnrt";
    const char *name = r->end - r->at > 1 && r->at[1] ? strchr(names, r->at[1]) : NULL;
    if (name) {
        hw_buf_add_char(text, "\"\\/\b\f\n\r\t"[name - names]);
        r->at += 2;
        return 0;
    }

    uint32_t c = 0;
    uint32_t low = 0;
    if (!accept_code_unit(r, &c))
        return refuse(r, "unknown escape in a string; write a backslash as \\\\");
    if (c >= 0xD800 && c <= 0xDFFF) {
        if (c > 0xDBFF || !accept_code_unit(r, &low) || low < 0xDC00 || low > 0xDFFF)
            return hw_fail(r->err, -EDOM,
                           "line %d: a string holds a lone surrogate, which is not valid UTF-8",
                           r->line);
        c = 0x10000 + ((c & 0x3FF) << 10) + (low & 0x3FF);
    }
    if (c == 0)
        hw_buf_add_text(text, "\xC0\x80");
    else
        hw_utf8_encode(text, c);
    return 0;
}

/* Reads from after the opening quote. */
static int read_string(reader *r, hw_buf *text)
{
    hw_buf_resize(text, 0);
    for (;;) {
        const char *start = r->at;
        while (r->at < r->end && *r->at != '"' && *r->at != '\\' && (unsigned char)*r->at >= ' ')
            r->at++;
        size_t size = (size_t)(r->at - start);
        if (hw_utf8_valid_size(start, size) != size)
            return refuse(r, "a string is not valid UTF-8");
        hw_buf_add(text, start, size);

        if (accept(r, "\""))
            return text->failed ? hw_fail_memory(r->err) : 0;
        if (r->at == r->end || *r->at != '\\')
            return refuse(r, "a string holds a line break or control character");
        int rc = read_escape(r, text);
        if (rc < 0)
            return rc;
    }
}

/* A long one is not copied, unless it holds U+0000. */
static hw_json *take_string(hw_buf *text)
{
    bool is_long = text->size > LONG_STRING && !memchr(text->data, 0xC0, text->size);
    return is_long ? hw_json_adopt_bytes(text) : hw_json_new_text(hw_buf_text(text));
}

/* The keys of an object that is only checked, each with its NUL. */
typedef struct key_list {
    hw_buf texts;
    size_t count;
} key_list;

static void key_list_clear(key_list *keys)
{
    hw_buf_clear(&keys->texts);
}

static int refuse_key(const reader *r, int line, const char *key)
{
    return hw_fail(r->err, -EDOM, "line %d: duplicate key '%.100s'", line, key);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int check_keys(const reader *r, const key_list *keys)
{
    if (keys->count < 2)
        return 0;
    HW_AUTO_FREE const char **sorted = (const char **)calloc(keys->count, sizeof *sorted);
    if (!sorted || keys->texts.failed)
        return hw_fail_memory(r->err);
    sorted[0] = keys->texts.data;
    for (size_t i = 1; i < keys->count; i++)
        sorted[i] = strchr(sorted[i - 1], '\0') + 1;
    qsort((void *)sorted, keys->count, sizeof *sorted, by_text);
    for (size_t i = 1; i < keys->count; i++)
        if (strcmp(sorted[i - 1], sorted[i]) == 0)
            return refuse_key(r, r->line, sorted[i]);
    return 0;
}

static bool is_among(const char *const *names, const char *key)
{
    while (names && *names && strcmp(*names, key) != 0)
        names++;
    return names && *names;
}

static bool stays_text(reader *r, unsigned depth, const char *key)
{
    skip_space(r);
    return r->at < r->end && (*r->at == '[' || *r->at == '{') &&
           (depth == r->text_depth ||
            (depth <= r->unparsed.depth && is_among(r->unparsed.keys, key)));
}

static int count_value(reader *r)
{
    if (++r->built > r->limits.values)
        return hw_fail(r->err, -E2BIG,
                       "line %d: it would take over %zuMiB of memory to read, with more than "
                       "%zu values",
                       r->line, r->limits.values / VALUES_PER_MIB, r->limits.values);
    if (r->built > r->unparsed.other_values)
        return hw_fail(r->err, -E2BIG, "line %d: too many values in the wrong place", r->line);
    return 0;
}

static int read_as_text(reader *r, unsigned depth, hw_json **out)
{
    const char *start = r->at;
    int rc = count_value(r);
    if (rc == 0)
        rc = read_value(r, depth, NULL);
    if (rc == 0)
        *out = hw_json_adopt_printed(strndup(start, (size_t)(r->at - start)));
    return rc;
}

static int read_key(reader *r, hw_buf *key)
{
    int rc = accept(r, "\"") ? read_string(r, key) : refuse(r, "expected a key in double quotes");
    return rc < 0 || accept_spaced(r, ":") ? rc : refuse(r, "expected ':' after a key");
}

static int check_item(reader *r, unsigned depth, key_list *keys)
{
    skip_space(r);
    int rc = keys ? read_key(r, &r->scratch) : 0;
    if (rc == 0 && keys) {
        hw_buf_add(&keys->texts, hw_buf_text(&r->scratch), r->scratch.size + 1);
        keys->count++;
    }
    return rc < 0 ? rc : read_value(r, depth, NULL);
}

static int read_item(reader *r, unsigned depth, hw_json *container)
{
    bool keyed = hw_json_is(container, HW_JSON_OBJECT);
    HW_AUTO_BUF hw_buf key = { 0 };
    skip_space(r);
    int line = r->line;
    int rc = keyed ? read_key(r, &key) : 0;
    if (rc < 0)
        return rc;
    if (keyed && hw_json_get(container, hw_buf_text(&key)))
        return refuse_key(r, line, hw_buf_text(&key));
    hw_json *value = NULL;
    if (keyed && stays_text(r, depth, hw_buf_text(&key))) {
        rc = read_as_text(r, depth, &value);
    } else {
        unsigned outer = r->text_depth;
        if (keyed && is_among(r->unparsed.parents, hw_buf_text(&key)))
            r->text_depth = depth + 1;
        rc = read_value(r, depth, &value);
        r->text_depth = outer;
    }
    if (rc < 0)
        return rc;
    hw_json_set_line(value, line);
    value =
        keyed ? hw_json_add(container, hw_buf_text(&key), value) : hw_json_append(container, value);
    return value ? 0 : hw_fail_memory(r->err);
}

/* With a NULL `container`, it only checks. */
static int read_items(reader *r, unsigned depth, bool keyed, hw_json *container)
{
    const char *closer = keyed ? "}" : "]";
    if (depth > r->limits.depth)
        return hw_fail(r->err, -E2BIG, "line %d: values are nested too deep (the limit is %d)",
                       r->line, HW_JSON_MAX_DEPTH);
    if (accept_spaced(r, closer))
        return 0;
    for (__attribute__((cleanup(key_list_clear))) key_list keys = { 0 };;) {
        int rc =
            container ? read_item(r, depth, container) : check_item(r, depth, keyed ? &keys : NULL);
        if (rc < 0)
            return rc;
        if (accept_spaced(r, closer))
            return check_keys(r, &keys);
        if (!accept(r, ","))
            return refuse(r, keyed ? "expected ',' or '}'" : "expected ',' or ']'");
        int comma_line = r->line;
        if (accept_spaced(r, closer))
            return hw_fail(r->err, -EINVAL, "line %d: JSON allows no comma before '%s'", comma_line,
                           closer);
    }
}

static int read_number(reader *r, hw_json **out)
{
    size_t size = hw_decimal_scan(r->at, (size_t)(r->end - r->at));
    if (size == 0) {
        bool unbounded = accept(r, "NaN") || accept(r, "Infinity") || accept(r, "-Infinity");
        return unbounded ? hw_fail(r->err, -EDOM, "line %d: NaN and Infinity are not JSON", r->line)
                         : refuse(r, "expected a JSON value");
    }
    r->at += size;
    if (!out)
        return 0;
    hw_buf_resize(&r->scratch, 0);
    hw_buf_add(&r->scratch, r->at - size, size);
    *out = r->scratch.failed ? NULL : hw_json_new_number(r->scratch.data);
    return 0;
}

/* Reads a scalar, or opens a container. */
static int read_token(reader *r, hw_json **out)
{
    int rc = 0;
    if (accept(r, "\"")) {
        rc = read_string(r, &r->scratch);
        *out = rc == 0 ? take_string(&r->scratch) : NULL;
    } else if (accept(r, "{"))
        *out = hw_json_new_object();
    else if (accept(r, "["))
        *out = hw_json_new_array();
    else if (accept(r, "true"))
        *out = hw_json_new_bool(true);
    else if (accept(r, "false"))
        *out = hw_json_new_bool(false);
    else if (accept(r, "null"))
        *out = hw_json_new_null();
    else
        rc = read_number(r, out);
    return rc == 0 && !*out ? hw_fail_memory(r->err) : rc;
}

static int check_value(reader *r, unsigned depth)
{
    if (accept(r, "\""))
        return read_string(r, &r->scratch);
    if (accept(r, "{") || accept(r, "["))
        return read_items(r, depth + 1, r->at[-1] == '{', NULL);
    return accept(r, "true") || accept(r, "false") || accept(r, "null") ? 0 : read_number(r, NULL);
}

static int read_value(reader *r, unsigned depth, hw_json **out)
{
    skip_space(r);
    if (!out)
        return check_value(r, depth);
    HW_AUTO(hw_json) *value = NULL;
    int rc = count_value(r);
    if (rc == 0)
        rc = read_token(r, &value);
    hw_json_set_line(value, r->line);
    if (hw_json_is(value, HW_JSON_OBJECT) || hw_json_is(value, HW_JSON_ARRAY))
        rc = read_items(r, depth + 1, hw_json_is(value, HW_JSON_OBJECT), value);
    if (rc == 0)
        *out = HW_TAKE(value);
    return rc;
}

static int read_document(const char *text, size_t size, const hw_json_limits *limits,
                         const hw_json_unparsed *unparsed, hw_json **out, hw_error *err)
{
    reader r = {
        .at = text,
        .end = text + size,
        .line = 1,
        .limits = limits ? *limits : (hw_json_limits){ HW_JSON_DOCUMENT_DEPTH, SIZE_MAX },
        .unparsed = unparsed ? *unparsed : (hw_json_unparsed){ .other_values = SIZE_MAX },
        .err = err,
    };
    HW_AUTO(hw_json) *value = NULL;
    int rc = read_value(&r, 0, out ? &value : NULL);
    hw_buf_clear(&r.scratch);
    if (rc < 0)
        return rc == -EDOM && out ? -EINVAL : rc;
    skip_space(&r);
    if (r.at < r.end)
        return refuse(&r, "text follows the JSON value");
    if (out)
        *out = HW_TAKE(value);
    return 0;
}

int hw_json_parse_partly(const char *text, size_t size, const hw_json_limits *limits,
                         const hw_json_unparsed *unparsed, hw_json **out, hw_error *err)
{
    return read_document(text, size, limits, unparsed, out, err);
}

int hw_json_parse(const char *text, size_t size, const hw_json_limits *limits, hw_json **out,
                  hw_error *err)
{
    return hw_json_parse_partly(text, size, limits, NULL, out, err);
}

int hw_json_parse_document(const char *text, size_t size, const hw_json_limits *limits,
                           hw_json **out, hw_error *err)
{
    static const char *const values[] = { "value", NULL };
    static const char *const lists[] = { "arguments", "requested_arguments", NULL };
    static const hw_json_unparsed large = { values, HW_JSON_DOCUMENT_DEPTH, SIZE_MAX, lists };
    return read_document(text, size, limits, size < LARGE_DOCUMENT ? NULL : &large, out, err);
}

int hw_json_check(const char *text, size_t size, unsigned depth, hw_error *err)
{
    return read_document(text, size, &(hw_json_limits){ depth, 0 }, NULL, NULL, err);
}

int hw_json_parse_text(const char *text, hw_json **out, hw_error *err)
{
    return hw_json_parse(text, strlen(text), NULL, out, err);
}
