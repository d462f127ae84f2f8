/* Reading what a tool has returned. */
#pragma once

#include "tools/tool.h"

/* Within the limits that follow from `sandbox.max_message`: -E2BIG past one. -EINVAL: not JSON. */
int hw_tool_result_parse(const hw_tool *tool, const char *text, size_t size, hw_json **out,
                         hw_error *why);
