#include <string.h>

#include "base/json/decimal.h"
#include "base/json/json.h"

static int compare_keys(const void *a, const void *b)
{
    return strcmp(hw_json_key(*(const hw_json *const *)a), hw_json_key(*(const hw_json *const *)b));
}

/* A NULL-terminated array, to free(); or NULL. */
static const hw_json **sorted_members(const hw_json *object)
{
    size_t count = hw_json_count(object);
    const hw_json **members = calloc(count + 1, sizeof(hw_json *));
    if (!members)
        return NULL;
    size_t used = 0;
    HW_JSON_EACH (member, object)
        members[used++] = member;
    qsort(members, count, sizeof(hw_json *), compare_keys);
    return members;
}

static void add_object(hw_buf *out, const hw_json *object)
{
    HW_AUTO_FREE const hw_json **members = sorted_members(object);
    out->failed |= !members;
    hw_buf_add_char(out, '{');
    for (size_t i = 0; members && members[i]; i++) {
        HW_AUTO(hw_json) *key = hw_json_new_text(hw_json_key(members[i]));
        hw_buf_add_text(out, i ? "," : "");
        hw_json_write(out, key);
        hw_buf_add_char(out, ':');
        hw_json_canonical(out, members[i]);
    }
    hw_buf_add_char(out, '}');
}

static void add_array(hw_buf *out, const hw_json *array)
{
    hw_buf_add_char(out, '[');
    HW_JSON_EACH (item, array) {
        hw_json_canonical(out, item);
        hw_buf_add_text(out, hw_json_next(item) ? "," : "");
    }
    hw_buf_add_char(out, ']');
}

void hw_json_canonical(hw_buf *out, const hw_json *json)
{
    switch (hw_json_type_of(json)) {
    case HW_JSON_OBJECT:
        add_object(out, json);
        break;
    case HW_JSON_ARRAY:
        add_array(out, json);
        break;
    case HW_JSON_NUMBER:
        out->failed |= !hw_json_digits(json); /* it is printed, and cannot be read */
        hw_decimal_canonical(out, hw_json_digits(json) ?: "0");
        break;
    default:
        hw_json_write(out, json);
    }
}

int hw_json_digest(const hw_json *json, hw_digest *out, hw_error *err)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_json_canonical(&text, json);
    if (text.failed || !hw_json_is_whole(json))
        return hw_fail_memory(err);
    return hw_sha256(text.data, text.size, out, err);
}

int hw_json_equal(const hw_json *a, const hw_json *b)
{
    hw_json_type type = hw_json_type_of(a);
    if (type != hw_json_type_of(b))
        return 0;
    if (type == HW_JSON_STRING)
        return strcmp(hw_json_text(a), hw_json_text(b)) == 0;
    if (type == HW_JSON_NUMBER)
        return hw_decimal_compare(hw_json_digits(a), hw_json_digits(b)) == 0;
    if (type != HW_JSON_ARRAY && type != HW_JSON_OBJECT)
        return hw_json_is_true(a) == hw_json_is_true(b);

    HW_AUTO_BUF hw_buf left = { 0 };
    HW_AUTO_BUF hw_buf right = { 0 };
    hw_json_canonical(&left, a);
    hw_json_canonical(&right, b);
    if (left.failed || right.failed)
        return -ENOMEM;
    return strcmp(hw_buf_text(&left), hw_buf_text(&right)) == 0;
}
