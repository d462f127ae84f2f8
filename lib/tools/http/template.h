/* From a tool's `http` setting and a call's arguments to a request. Nothing here sends it. */
#pragma once

#include "tools/http/exchange.h"
#include "tools/tool.h"

/* Refuses, with its place, a template in which an argument could be more than a value. */
int hw_template_check(const hw_config *settings, const hw_tool_config *tool, hw_error *err);

/* -EINVAL for arguments that do not fit, -EACCES if the run's caller or context does not. */
int hw_template_fill(const hw_tool_config *tool, const hw_invocation *invocation,
                     const hw_json *arguments, hw_outgoing *out, hw_error *err);
