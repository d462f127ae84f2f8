#include "config/yaml_scalar.h"

#include <string.h>

#include "base/json/decimal.h"
#include "base/os/c_locale.h"
#include "config/expand.h"
#include "config/units.h"

/*
 * JSON has no spelling for 0755, +1 or True, so a tree holds either their value or their text. A
 * schema, a switch and a request's body need the value. Every other setting gets the text: `[chmod,
 * 0755]` must not lose its zero, and a setting that wants a number reads one from a string anyway.
 */
static const char *const value_keys[] = {
    "tools.*.parameters.*",
    "tools.*.returns.*",
    "approval.rules.when.*",
    "agent.answer_schema.*",
    "model.extra_body.*",
    "mcpServers.*.disabled",
    "mcpServers.*.trust_annotations",
    "servers.*.disabled",
    "servers.*.trust_annotations",
    NULL,
};

static const char *const nulls[] = { "", "~", "null", "Null", "NULL", NULL };
static const char *const trues[] = { "true", "True", "TRUE", NULL };
static const char *const falses[] = { "false", "False", "FALSE", NULL };
static const char *const unbounded[] = { ".inf", ".Inf", ".INF", ".nan", ".NaN", ".NAN", NULL };

static bool is_among(const char *text, const char *const *words)
{
    for (; *words; words++)
        if (strcmp(text, *words) == 0)
            return true;
    return false;
}

static bool wants_value(const char *key)
{
    for (const char *const *pattern = value_keys; *pattern; pattern++)
        if (hw_fnmatch(*pattern, key, 0) == 0)
            return true;
    return false;
}

static hw_json *new_number_or_text(const char *text)
{
    bool number = *text && hw_decimal_scan(text, strlen(text)) == strlen(text);
    return number ? hw_json_new_number(text) : hw_json_new_text(text);
}

static int resolve_value(const char *text, hw_json **out, hw_error *err)
{
    if (is_among(text + (*text == '+' || *text == '-'), unbounded))
        return hw_fail(err, -EINVAL, "JSON has no number '%s'; leave the limit out", text);
    HW_AUTO_BUF hw_buf number = { 0 };
    if (is_among(text, trues) || is_among(text, falses))
        *out = hw_json_new_bool(is_among(text, trues));
    else if (hw_number_scan(text, &number) == strlen(text))
        *out = number.failed ? NULL : hw_json_new_number(number.data);
    else
        *out = hw_json_new_text(text);
    return 0;
}

static int resolve_plain(const char *text, const char *key, hw_json **out, hw_error *err)
{
    if (is_among(text, nulls))
        *out = hw_json_new_null();
    else if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0)
        *out = hw_json_new_bool(*text == 't');
    else if (wants_value(key))
        return resolve_value(text, out, err);
    else
        *out = new_number_or_text(text);
    return 0;
}

static int resolve_expanded(const char *text, bool plain, const char *key, const char *file,
                            hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *value = NULL;
    int rc = hw_expand(text, key, file, &value, err);
    if (rc < 0)
        return rc;
    *out = plain && hw_json_text(value) ? new_number_or_text(hw_json_text(value)) : HW_TAKE(value);
    return 0;
}

int hw_yaml_scalar(const char *data, size_t size, bool plain, const char *key, const char *file,
                   hw_json **out, hw_error *err)
{
    /* By way of a JSON string, so that "\0" cannot cut the text short. */
    HW_AUTO(hw_json) *written = hw_json_new_bytes(data, size);
    const char *text = hw_json_text(written);
    if (!text)
        return hw_fail_memory(err);
    int rc = plain && !strstr(text, "${") ? resolve_plain(text, key, out, err)
                                          : resolve_expanded(text, plain, key, file, out, err);
    return rc == 0 && !*out ? hw_fail_memory(err) : rc;
}
