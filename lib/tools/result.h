/* A tool's result as a value. A large one is checked, and stays text: see hw_json_printed(). */
#pragma once

#include "tools/tool.h"

/* A smaller result is parsed, since the gate looks into it, and its tree costs little. */
#define HW_LARGE_RESULT ((size_t)4096)

/* For JSON. -EINVAL if it is not, and -E2BIG past a limit. */
int hw_tool_result_parse(const hw_tool *tool, const char *text, size_t size, hw_json **out,
                         hw_error *why);

/*
 * For output that may be JSON or plain text, as the tool's `returns` decides where it can. May take
 * `text`. -EINVAL if it should be JSON and is not; -ENOMSG, with `text` as it was, if it is plain.
 */
int hw_tool_result_read(const hw_tool *tool, hw_buf *text, hw_json **out, hw_error *why);
