/* HTTP tools: those with an `http` setting, and `http_request`. */
#pragma once

#include "tools/http/allowlist.h"
#include "tools/tool.h"

/* Holds libcurl started. Its members are for `http_request` alone. */
struct hw_http_tool {
    hw_allowlist *allowed;
    hw_json *defaults;
    hw_tool reader; /* the same tool with the effect `read`, for GET and HEAD */
    hw_tool_config reader_config;
};

/* Completes an HTTP tool of either kind. Free `tool->http` in every case. */
int hw_http_tool_init(hw_tool *tool, hw_error *err);
void hw_http_tool_free(hw_http_tool *http);

/* endpoint.c */
hw_tool_screen_fn hw_endpoint_screen;
hw_tool_invoke_fn hw_endpoint_invoke;

/* request.c */
hw_tool_screen_fn hw_request_screen;
hw_tool_invoke_fn hw_request_invoke;
