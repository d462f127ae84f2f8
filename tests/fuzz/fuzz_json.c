/* The JSON layer: the reader, the canonical form, decimals, and text on its way into a string. */
#include <sys/param.h>

#include "base/digest.h"
#include "base/json/decimal.h"
#include "fuzz.h"

/* ---- Documents ---- */

static hw_json_limits measure(const hw_json *json)
{
    bool nests = hw_json_is(json, HW_JSON_ARRAY) || hw_json_is(json, HW_JSON_OBJECT);
    hw_json_limits size = { nests, 1 };
    HW_JSON_EACH (item, json) {
        hw_json_limits inner = measure(item);
        size.depth = MAX(size.depth, inner.depth + 1);
        size.values += inner.values;
    }
    return size;
}

static int parse_within(fuzz_input input, unsigned depth, size_t values)
{
    HW_AUTO(hw_json) *json = NULL;
    return hw_json_parse(input.data, input.size, &(hw_json_limits){ depth, values }, &json, NULL);
}

static void check_limits_are_exact(fuzz_input input, const hw_json *json)
{
    hw_json_limits size = measure(json);
    CHECK(size.depth <= HW_JSON_DOCUMENT_DEPTH);
    CHECK(parse_within(input, size.depth, size.values) == 0);
    CHECK(parse_within(input, size.depth, size.values - 1) == -E2BIG);
    CHECK(size.depth == 0 || parse_within(input, size.depth - 1, size.values) == -E2BIG);
}

/* Only an escape may come out spelt differently. */
static void check_spelling_is_kept(fuzz_input input, const hw_json *json)
{
    if (memchr(input.data, '\\', input.size))
        return;
    HW_AUTO_BUF hw_buf packed = { 0 };
    HW_AUTO_BUF hw_buf printed = { 0 };
    bool quoted = false;
    for (size_t i = 0; i < input.size; i++) {
        quoted ^= input.data[i] == '"';
        if (quoted || (unsigned char)input.data[i] > ' ')
            hw_buf_add_char(&packed, input.data[i]);
    }
    hw_json_write(&printed, json);
    CHECK(fuzz_same(&packed, &printed));
}

/* The same value, with the first member of each object moved to its end. */
static hw_json *reorder(const hw_json *json)
{
    hw_json *first = hw_json_first(json);
    if (!first)
        return hw_json_copy(json);
    bool keyed = hw_json_is(json, HW_JSON_OBJECT);
    hw_json *copy = keyed ? hw_json_new_object() : hw_json_new_array();
    HW_JSON_EACH (item, json) {
        if (!keyed)
            hw_json_append(copy, reorder(item));
        else if (item != first)
            hw_json_add(copy, hw_json_key(item), reorder(item));
    }
    if (keyed)
        hw_json_add(copy, hw_json_key(first), reorder(first));
    return copy;
}

static bool same_canonical_form(const hw_json *a, const hw_json *b)
{
    HW_AUTO_BUF hw_buf left = { 0 };
    HW_AUTO_BUF hw_buf right = { 0 };
    hw_json_canonical(&left, a);
    hw_json_canonical(&right, b);
    return fuzz_same(&left, &right);
}

static void read_document(fuzz_input input)
{
    HW_AUTO(hw_json) *json = NULL;
    hw_error err = { "" };
    int rc = hw_json_parse(input.data, input.size, NULL, &json, &err);
    if (rc < 0) {
        CHECK((rc == -EINVAL || rc == -E2BIG) && !json && strncmp(err.message, "line ", 5) == 0);
        return;
    }
    fuzz_check_json(json);
    check_limits_are_exact(input, json);
    check_spelling_is_kept(input, json);
    HW_AUTO(hw_json) *reordered = reorder(json);
    CHECK(same_canonical_form(json, reordered));
}

/* Equality by its definition, at any cost. */
static bool plainly_equal(const hw_json *a, const hw_json *b)
{
    if (hw_json_type_of(a) != hw_json_type_of(b) || hw_json_count(a) != hw_json_count(b))
        return false;
    if (!hw_json_first(a))
        return hw_json_equal(a, b);
    const hw_json *beside = hw_json_first(b);
    HW_JSON_EACH (item, a) {
        bool keyed = hw_json_is(a, HW_JSON_OBJECT);
        if (!plainly_equal(item, keyed ? hw_json_get(b, hw_json_key(item)) : beside))
            return false;
        beside = hw_json_next(beside);
    }
    return true;
}

static void compare_documents(fuzz_input input)
{
    HW_AUTO(hw_json) *a = fuzz_take_json(&input);
    HW_AUTO(hw_json) *b = fuzz_take_json(&input);
    if (a && b) {
        CHECK(hw_json_equal(a, b) == plainly_equal(a, b));
        CHECK(same_canonical_form(a, b) == plainly_equal(a, b));
    }
}

/* ---- The index of a large object, against a plain table ---- */

static void change_members(fuzz_input input)
{
    enum {
        KEYS = 64
    };
    int64_t table[KEYS] = { 0 };
    HW_AUTO(hw_json) *object = hw_json_new_object();
    for (size_t at = 0; at < input.size; at++) {
        unsigned char step = (unsigned char)input.data[at];
        const char key[] = { (char)('0' + step % KEYS), '\0' };
        CHECK(hw_json_int(hw_json_get(object, key), 0) == table[step % KEYS]);
        table[step % KEYS] = step < 2 * KEYS ? (int64_t)at + 1 : 0;
        if (step < 2 * KEYS)
            hw_json_put_int(object, key, table[step % KEYS]);
        else
            hw_json_free(hw_json_take(object, key));
    }
    HW_AUTO(hw_json) *copy = hw_json_copy(object);
    size_t count = 0;
    for (int i = 0; i < KEYS; i++) {
        const char key[] = { (char)('0' + i), '\0' };
        CHECK(hw_json_int(hw_json_get(object, key), 0) == table[i]);
        CHECK(hw_json_int(hw_json_get(copy, key), 0) == table[i]);
        count += table[i] > 0;
    }
    CHECK(hw_json_count(object) == count);
}

/* ---- Decimals, against the machine's own arithmetic wherever that can tell ---- */

static void check_fixed(const char *a, const char *b, int scale)
{
    int64_t x = 0;
    int64_t y = 0;
    int rc = hw_decimal_to_fixed(a, scale, &x);
    CHECK(scale > 0 || (rc != -EDOM) == hw_decimal_is_integer(a));
    if (rc < 0)
        return;
    HW_AUTO(hw_json) *back = hw_json_new_fixed(x, scale);
    CHECK(hw_decimal_compare(a, hw_json_digits(back)) == 0);
    if (hw_decimal_to_fixed(b, scale, &y) < 0)
        return;
    CHECK((hw_decimal_compare(a, b) < 0) == (x < y));
    CHECK(y <= 0 || hw_decimal_is_multiple(a, b) == (x % y == 0));
}

static void compare_numbers(fuzz_input input)
{
    HW_AUTO(hw_json) *first = fuzz_take_json(&input);
    HW_AUTO(hw_json) *second = fuzz_take_json(&input);
    const char *a = hw_json_digits(first);
    const char *b = hw_json_digits(second);
    if (!a || !b)
        return;
    int order = hw_decimal_compare(a, b);
    CHECK((order < 0) == (hw_decimal_compare(b, a) > 0));
    CHECK((order == 0) == same_canonical_form(first, second));
    CHECK(order > 0 || strtod(a, NULL) <= strtod(b, NULL));
    CHECK(order < 0 || strtod(a, NULL) >= strtod(b, NULL));
    if (hw_decimal_compare(b, "0") > 0) {
        int multiple = hw_decimal_is_multiple(a, b);
        CHECK(multiple == -ERANGE || multiple == 1 || (multiple == 0 && order != 0));
    }
    check_fixed(a, b, 0);
    check_fixed(a, b, 6);
}

/* ---- Any bytes as text ---- */

static void check_escape(fuzz_input input, hw_escape mode, const char *kept)
{
    HW_AUTO_BUF hw_buf shown = { 0 };
    hw_text_escape(&shown, input.data, input.size, mode);
    CHECK(strlen(hw_buf_text(&shown)) == shown.size && fuzz_is_utf8(hw_buf_text(&shown)));
    uint32_t c = 0;
    for (size_t at = 0; at < shown.size;) {
        at += hw_utf8_decode(shown.data + at, shown.size - at, &c);
        CHECK(c >= 0xA0 || (c >= ' ' && c < 0x7F) || strchr(kept, (int)c));
        CHECK(c < 0x202A || c > 0x202E);
    }
}

static void convert_text(fuzz_input input)
{
    HW_AUTO_BUF hw_buf bytes = { 0 };
    HW_AUTO_BUF hw_buf back = { 0 };
    hw_buf_add(&bytes, input.data, input.size);
    HW_AUTO(hw_json) *string = hw_json_new_bytes(input.data, input.size);
    fuzz_check_json(string);
    hw_json_text_bytes(&back, hw_json_text(string));
    CHECK(fuzz_same(&bytes, &back) == (hw_utf8_valid_size(input.data, input.size) == input.size));
    check_escape(input, HW_ESCAPE_LINE, "");
    check_escape(input, HW_ESCAPE_OUTPUT, "\r\n\t");
}

static void decode_base64(fuzz_input input)
{
    HW_AUTO_FREE char *text = fuzz_text(input);
    HW_AUTO_BUF hw_buf bytes = { 0 };
    HW_AUTO_BUF hw_buf encoded = { 0 };
    HW_AUTO_BUF hw_buf back = { 0 };
    if (!hw_base64_decode(&bytes, text))
        return;
    CHECK(bytes.size <= input.size * 3 / 4);
    hw_base64_encode(&encoded, hw_buf_text(&bytes), bytes.size);
    CHECK(hw_base64_decode(&back, hw_buf_text(&encoded)) && fuzz_same(&bytes, &back));
}

const fuzz_parser fuzz_parsers[] = {
    { 'j', read_document },     /* a JSON text */
    { 'e', compare_documents }, /* two, a line each */
    { 'm', change_members },    /* each byte puts or takes a member */
    { 'n', compare_numbers },   /* two numbers, a line each */
    { 't', convert_text },      /* any bytes */
    { 'b', decode_base64 },     { 0 },
};
