/* From the result of `tools/call` to what the program gets. */
#pragma once

#include "tools/tool.h"

/* Ends a call as its result says. See hw_invocation for `extras`. */
hw_tool_ending hw_mcp_content_read(const hw_json *result, hw_json **value, hw_json **extras,
                                   hw_error *why);
/* Describes an error response, or a result that is one. `data` may be NULL. */
void hw_mcp_content_fail(const char *message, const hw_json *data, hw_json **extras, hw_error *why);
