#include "tools/result.h"

int hw_tool_result_parse(const hw_tool *tool, const char *text, size_t size, hw_json **out,
                         hw_error *why)
{
    const hw_json_limits *limits = HW_JSON_WITHIN(tool->settings->sandbox.max_message_bytes);
    int rc = hw_json_parse(text, size, limits, out, why);
    if (rc == -E2BIG)
        return hw_fail(why, rc,
                       "the tool ran, but its result nests deeper than %u levels, or has more than "
                       "the %zu values that sandbox.max_message allows",
                       limits->depth, limits->values);
    return rc == -EINVAL ? hw_wrap(why, rc, "the tool ran, but its result is not JSON") : rc;
}
