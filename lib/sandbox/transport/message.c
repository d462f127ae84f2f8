#include "sandbox/transport/message.h"

#include <string.h>
#include <sys/param.h>

#define MAX_ACKNOWLEDGEMENTS 4096
#define LONGEST_HEAD 512
#define ENVELOPE_VALUES 256

static int parse(const char *text, size_t size, int64_t max_message,
                 const hw_json_unparsed *unparsed, hw_json **out, hw_error *err)
{
    /* The message and its `arguments` are two levels that are not the value's own. */
    hw_json_limits limits = { HW_JSON_MAX_DEPTH + 2, hw_json_values_within((size_t)max_message) };
    hw_error why;
    int rc = hw_json_parse_partly(text, size, &limits, unparsed, out, &why);
    if (rc == 0)
        return 0;
    const char *after_line = strstr(why.message, ": ");
    return hw_fail(err, rc, "%s%s", after_line ? after_line + 2 : why.message,
                   rc == -E2BIG && strstr(why.message, "more than") ? "; raise sandbox.max_message"
                                                                    : "");
}

int hw_message_parse(const char *text, size_t size, int64_t max_message, hw_json **out,
                     hw_error *err)
{
    static const char *const value[] = { "value", NULL };
    return parse(text, size, max_message, &(hw_json_unparsed){ value, 1, ENVELOPE_VALUES }, out,
                 err);
}

size_t hw_message_cost(const hw_buf *text, int64_t max_message)
{
    return 3 * text->size +
           hw_json_overhead(text->data, text->size, hw_json_values_within((size_t)max_message));
}

/* When the arguments are malformed, the part before them can still say which tool was meant. */
static hw_json *salvage_tool(const hw_buf *text)
{
    static const char rest[] = ",\"arguments\"";
    const char *start = hw_buf_text(text);
    const char *end = memmem(start, MIN(text->size, LONGEST_HEAD), rest, strlen(rest));
    HW_AUTO_FREE char *head = end ? hw_format("%.*s}", (int)(end - start), start) : NULL;
    hw_json *request = NULL;
    return head && hw_json_parse_text(head, &request, NULL) == 0 ? request : NULL;
}

static int check_shape(const hw_json *request, hw_error *err)
{
    const hw_json *tool = hw_json_get(request, "tool");
    const hw_json *arguments = hw_json_get(request, "arguments");
    const hw_json *ack = hw_json_get(request, "ack");
    const hw_json *step = hw_json_get(request, "step");
    size_t known = (size_t) !!tool + !!arguments + !!ack + !!hw_json_digits(step);
    if (!hw_json_text(tool) || known != hw_json_count(request))
        return hw_fail(err, -EINVAL, "a request is an object with a `tool` name and `arguments`");
    if (arguments && !hw_json_is(arguments, HW_JSON_OBJECT))
        return hw_fail(err, -EINVAL, "the arguments must be an object, not %s",
                       hw_json_type_name(hw_json_type_of(arguments)));
    if (ack && (!hw_json_is(ack, HW_JSON_ARRAY) || hw_json_count(ack) > MAX_ACKNOWLEDGEMENTS))
        return hw_fail(err, -EINVAL, "`ack` is a list of up to %d names", MAX_ACKNOWLEDGEMENTS);
    return 0;
}

int hw_message_parse_request(const hw_buf *text, int64_t max_message, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *request = NULL;
    int rc = parse(hw_buf_text(text), text->size, max_message, NULL, &request, err);
    if (rc < 0)
        hw_error_prepend(err, "the request is not valid JSON");
    else
        rc = check_shape(request, err);
    *out = rc < 0 ? salvage_tool(text) : HW_TAKE(request);
    return rc;
}
