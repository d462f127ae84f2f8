/* One request of a tool and its response, on a connection of its own and never sent again. */
#pragma once

#include "base/http/http.h"
#include "tools/http/allowlist.h"
#include "tools/http/headers.h"
#include "tools/tool.h"

/* Start from { 0 }. */
typedef struct hw_outgoing {
    hw_method method;
    hw_url url;
    hw_headers headers;
    hw_buf body;
} hw_outgoing;

void hw_outgoing_clear(hw_outgoing *request);
#define HW_AUTO_OUTGOING __attribute__((cleanup(hw_outgoing_clear)))

static inline bool hw_method_is_safe(hw_method method)
{
    return method == HW_METHOD_GET || method == HW_METHOD_HEAD;
}

static inline bool hw_method_has_body(hw_method method)
{
    return !hw_method_is_safe(method) && method != HW_METHOD_DELETE;
}

/*
 * HW_TOOL_RETURNED for a whole response of any status. With `allowed`, it connects only to
 * addresses that the list admits, and through no proxy.
 */
hw_tool_ending hw_exchange(const hw_tool *tool, const hw_outgoing *request,
                           const hw_allowlist *allowed, const hw_invocation *invocation,
                           hw_http_response *response, hw_error *why);

/* Rewrites the body as UTF-8. False, with the body untouched, if it is not text. */
bool hw_response_to_text(hw_http_response *response);
/* NULL when out of memory. */
hw_json *hw_response_base64(const hw_http_response *response);
