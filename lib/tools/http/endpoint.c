/* Tools with an `http` setting: one request to the operator's URL. Redirects are not followed. */
#include <string.h>

#include "base/os/c_locale.h"
#include "base/text.h"
#include "tools/http/http.h"
#include "tools/http/template.h"
#include "tools/result.h"

/* Of a failure's body, the start says the most. */
#define COMPLAINT_SIZE 600

static hw_tool_ending refuse_status(hw_http_response *response, hw_error *why)
{
    const char *note = response->status / 100 == 3 ? " (redirects are not followed)" : "";
    const hw_buf *body = &response->body;
    size_t size = hw_response_to_text(response) ? body->size : 0;
    size_t shown = size > COMPLAINT_SIZE ? hw_utf8_whole_size(body->data, COMPLAINT_SIZE) : size;
    hw_error_set(why, "HTTP %ld%s%s%.*s%s", response->status, note, size ? ": " : "", (int)shown,
                 hw_buf_text(body), shown < size ? "..." : "");
    return hw_ending_of_http(response->status);
}

static hw_json *new_binary(const hw_http_response *response, const char *type)
{
    hw_json *value = hw_json_new_object();
    hw_json_put_text(value, "content_type", type);
    hw_json_put(value, "base64", hw_response_base64(response));
    return value;
}

static int read_value(const hw_tool *tool, hw_http_response *response, hw_json **out, hw_error *why)
{
    char type[256] = "";
    (void)hw_http_header(response, "Content-Type", type, sizeof type);
    if (response->body.size == 0 || !hw_response_to_text(response)) {
        *out = response->body.size ? new_binary(response, type) : hw_json_new_null();
        return 0;
    }
    /* Plain text that happens to be a number stays text. */
    const char *text = hw_buf_text(&response->body);
    char first = text[strspn(text, " \t\r\n")];
    int rc = hw_strcasestr(type, "json") || first == '{' || first == '['
                 ? hw_tool_result_read(tool, &response->body, out, why)
                 : -ENOMSG;
    if (rc == -ENOMSG)
        *out = hw_json_new_bytes(hw_buf_text(&response->body), response->body.size);
    return rc == -ENOMSG ? 0 : rc;
}

int hw_endpoint_screen(const hw_tool *tool, const hw_invocation *invocation,
                       const hw_json *arguments, hw_error *why)
{
    HW_AUTO_OUTGOING hw_outgoing request = { 0 };
    return hw_template_fill(tool->config, invocation, arguments, &request, why);
}

hw_tool_ending hw_endpoint_invoke(const hw_tool *tool, const hw_invocation *invocation,
                                  hw_json **value, hw_error *why)
{
    HW_AUTO(hw_json) *arguments = NULL;
    HW_AUTO_OUTGOING hw_outgoing request = { 0 };
    if (hw_json_parse_text(invocation->arguments, &arguments, why) < 0 ||
        hw_template_fill(tool->config, invocation, arguments, &request, why) < 0)
        return HW_TOOL_NOT_RUN;

    HW_AUTO_RESPONSE hw_http_response response = { 0 };
    hw_tool_ending ending = hw_exchange(tool, &request, NULL, invocation, &response, why);
    /* A refusal is one even if its body is too long, or is cut short. */
    if (response.status >= 300 || (ending == HW_TOOL_RETURNED && response.status < 200))
        return refuse_status(&response, why);
    if (ending != HW_TOOL_RETURNED)
        return ending;
    HW_AUTO(hw_json) *result = NULL;
    int rc = read_value(tool, &response, &result, why);
    if (rc < 0)
        return hw_ending_of_reading(rc);
    if (!result || !hw_json_is_whole(result))
        return hw_fail(why, HW_TOOL_LOST, "out of memory");
    *value = HW_TAKE(result);
    return HW_TOOL_RETURNED;
}
