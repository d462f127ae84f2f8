#include "tools/http/http.h"

#include "tools/http/template.h"

static const hw_tool *pick_by_method(const hw_tool *tool, const hw_json *arguments)
{
    hw_method method;
    bool reads = hw_method_parse(hw_json_get_text(arguments, "method", "GET"), &method) &&
                 hw_method_is_safe(method);
    return reads ? &tool->http->reader : tool;
}

static int init_request(hw_tool *tool, hw_error *err)
{
    hw_http_tool *http = tool->http;
    const hw_json *fault = NULL;
    int rc = hw_allowlist_new(tool->settings->sandbox.allow_hosts, &http->allowed, &fault, err);
    if (rc == -EINVAL)
        hw_config_locate(tool->settings, fault, err);
    if (rc == 0)
        rc = hw_json_parse_text("{\"method\": \"GET\"}", &http->defaults, err);
    if (rc < 0)
        return rc;
    tool->screen = hw_request_screen;
    tool->defaults = http->defaults;
    if (tool->config->effect_is_overridden)
        return 0;

    http->reader_config = *tool->config;
    http->reader_config.effect = HW_EFFECT_READ;
    http->reader = *tool;
    http->reader.config = &http->reader_config;
    tool->pick = pick_by_method;
    return 0;
}

int hw_http_tool_init(hw_tool *tool, hw_error *err)
{
    HW_AUTO_FREE hw_http_tool *http = calloc(1, sizeof *http);
    int rc = http ? hw_http_start(err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    tool->http = HW_TAKE(http);
    if (tool->config->kind == HW_TOOL_HTTP_REQUEST)
        return init_request(tool, err);
    tool->screen = hw_endpoint_screen;
    return hw_template_check(tool->settings, tool->config, err);
}

void hw_http_tool_free(hw_http_tool *http)
{
    if (!http)
        return;
    hw_allowlist_free(http->allowed);
    hw_json_free(http->defaults);
    free(http);
    hw_http_stop();
}
