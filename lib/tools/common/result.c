#include "tools/common/common.h"

#include <string.h>

#include "base/text.h"

#define BLANKS " \t\r\n"

/* -EDOM for what other readers would take for JSON. */
static int check(const char *text, size_t size, hw_error *why)
{
    int rc = hw_json_check(text, size, HW_JSON_DOCUMENT_DEPTH, why);
    if (rc == -E2BIG)
        return hw_fail(why, rc, "the tool ran, but its result nests deeper than %d levels",
                       HW_JSON_DOCUMENT_DEPTH);
    return rc < 0 ? hw_wrap(why, rc, "the tool ran, but its result is not JSON") : 0;
}

static bool stays_text(const char *text, size_t size)
{
    return size >= HW_LARGE_RESULT && strchr("[{", text[strspn(text, BLANKS)]);
}

int hw_tool_result_parse(const char *text, size_t size, hw_json **out, hw_error *why)
{
    int rc = check(text, size, why);
    if (rc < 0)
        return rc == -EDOM ? -EINVAL : rc;
    if (!stays_text(text, size))
        return hw_json_parse(text, size, NULL, out, why);
    *out = hw_json_adopt_printed(strndup(text, size));
    return *out ? 0 : hw_fail_memory(why);
}

/* Only by `type`: a schema that names none admits every type. */
static bool admits(const hw_json *schema, const char *type)
{
    const hw_json *types = hw_json_get(schema, "type");
    const hw_json *choices = hw_json_get(schema, "anyOf") ?: hw_json_get(schema, "oneOf");
    if (types)
        return hw_json_text(types) ? strcmp(hw_json_text(types), type) == 0
                                   : hw_json_has_text(types, type);
    HW_JSON_EACH (choice, choices)
        if (admits(choice, type))
            return true;
    return !choices;
}

/* The type that the text has, if it is JSON. */
static bool admits_as_json(const hw_json *schema, const char *text)
{
    switch (*text) {
    case '{':
        return admits(schema, "object");
    case '[':
        return admits(schema, "array");
    case '"':
        return admits(schema, "string");
    case 't':
    case 'f':
        return admits(schema, "boolean");
    case 'n':
        return admits(schema, "null");
    default:
        return admits(schema, "number") || admits(schema, "integer");
    }
}

int hw_tool_result_read(const hw_tool *tool, hw_buf *text, hw_json **out, hw_error *why)
{
    hw_buf_drop_front(text, hw_utf8_mark_size(hw_buf_text(text)));
    const hw_json *returns = tool->config->returns;
    const char *start = hw_buf_text(text) + strspn(hw_buf_text(text), BLANKS);
    bool may_be_plain = admits(returns, "string");
    if (may_be_plain && (!*start || !admits_as_json(returns, start)))
        return -ENOMSG;
    if (!*start && admits(returns, "null"))
        return hw_json_parse_text("null", out, why);
    int rc = check(text->data, text->size, why);
    if (rc == -EINVAL || (rc == -EDOM && !strchr("[{", *start)))
        return may_be_plain ? -ENOMSG : -EINVAL;
    if (rc < 0)
        return rc == -EDOM ? -EINVAL : rc;
    if (!stays_text(text->data, text->size))
        return hw_json_parse(text->data, text->size, NULL, out, why);
    *out = hw_json_adopt_printed(hw_buf_take(text));
    return *out ? 0 : hw_fail_memory(why);
}
