/* Tools with an `http` setting: one request to the operator's URL. Redirects are not followed. */
#include <string.h>
#include <sys/param.h>

#include "base/c_locale.h"
#include "base/text.h"
#include "tools/http/http.h"
#include "tools/http/template.h"

/* Of a failure's body, the start says the most. */
#define COMPLAINT_SIZE 600
#define MASK "[redacted]"

/* How much of `text` spells `secret`, perhaps escaped for JSON or a URL; 0 if it does not. */
static size_t spells(const char *text, const char *secret)
{
    const char *at = text;
    for (; *secret; secret++) {
        if (*at == *secret)
            at += 1;
        else if (*at == '\\' && at[1] == *secret)
            at += 2;
        else if (hw_url_escaped_byte(at) == (unsigned char)*secret)
            at += 3;
        else
            return 0;
    }
    return (size_t)(at - text);
}

static size_t spells_any(const char *text, const char *const *secrets)
{
    size_t longest = 0;
    for (; *secrets; secrets++)
        longest = MAX(longest, spells(text, *secrets));
    return longest;
}

/* Servers like to quote the key that they refuse. Masking comes first, or a cut would hide it. */
static void add_masked(hw_buf *out, const char *text, const char *const *secrets)
{
    while (*text && out->size < COMPLAINT_SIZE) {
        size_t longest = spells_any(text, secrets);
        if (longest)
            hw_buf_add_text(out, MASK);
        else
            hw_buf_add_char(out, *text);
        text += longest ? longest : 1;
    }
    if (*text && !out->failed) {
        hw_buf_resize(out, hw_utf8_whole_size(out->data, out->size));
        hw_buf_add_text(out, "...");
    }
}

static void mask(const hw_tool *tool, const char *text, hw_error *why)
{
    HW_AUTO_BUF hw_buf masked = { 0 };
    add_masked(&masked, text, tool->config->http.secrets);
    hw_error_set(why, "%s", hw_buf_text(&masked));
}

/* A link to the next page often repeats the key. A key is longer than its mask, so this fits. */
static void mask_keys(hw_buf *body, const char *const *keys)
{
    size_t size = 0;
    for (size_t at = 0; at < body->size;) {
        size_t found = spells_any(body->data + at, keys);
        size_t written = found ? sizeof MASK - 1 : 1;
        memmove(body->data + size, found ? MASK : body->data + at, written);
        size += written;
        at += found ? found : 1;
    }
    hw_buf_resize(body, size);
}

static hw_tool_ending refuse_status(const hw_tool *tool, hw_http_response *response, hw_error *why)
{
    const char *note = response->status / 100 == 3 ? " (redirects are not followed)" : "";
    if (hw_response_to_text(response) && response->body.size > 0) {
        mask(tool, hw_buf_text(&response->body), why);
        hw_error_prepend(why, "HTTP %ld%s", response->status, note);
    } else {
        hw_error_set(why, "HTTP %ld%s", response->status, note);
    }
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
    if (*tool->config->http.keys)
        mask_keys(&response->body, tool->config->http.keys);
    /* Plain text that happens to be a number stays text. */
    const char *text = hw_buf_text(&response->body);
    char first = text[strspn(text, " \t\r\n")];
    hw_json_limits limits = {
        .depth = HW_JSON_MAX_DEPTH,
        .values = hw_json_values_within((size_t)tool->settings->sandbox.max_message_bytes),
    };
    int rc = hw_strcasestr(type, "json") || first == '{' || first == '['
                 ? hw_json_parse(text, response->body.size, &limits, out, NULL)
                 : -EINVAL;
    if (rc == -E2BIG)
        return hw_fail(why, rc,
                       "the server answered %ld, but with JSON that nests too deep, or has more "
                       "values than sandbox.max_message allows",
                       response->status);
    if (rc == -EINVAL)
        *out = hw_json_new_bytes(text, response->body.size);
    return 0;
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
    hw_tool_ending ending = hw_exchange(tool, &request, NULL, invocation->deadline, &response, why);
    /* A refusal is one even if its body is too long, or is cut short. */
    if (response.status >= 300 || (ending == HW_TOOL_RETURNED && response.status < 200))
        return refuse_status(tool, &response, why);
    if (ending != HW_TOOL_RETURNED) {
        mask(tool, why->message, why);
        return ending;
    }
    HW_AUTO(hw_json) *result = NULL;
    if (read_value(tool, &response, &result, why) < 0)
        return HW_TOOL_LOST;
    if (!result || !hw_json_is_whole(result))
        return hw_fail(why, HW_TOOL_LOST, "out of memory");
    *value = HW_TAKE(result);
    return HW_TOOL_RETURNED;
}
