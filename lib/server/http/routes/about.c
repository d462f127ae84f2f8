/* What the service says of itself. */
#include "base/embedded.h"
#include "base/os/deadline.h"
#include "lib/server/http/audit.h"
#include "lib/server/http/conceal.h"
#include "lib/server/http/metrics.h"
#include "lib/server/http/routes.h"

extern const hw_embedded http_description[];

int http_get_me(http_request *request, hw_error *err)
{
    HW_AUTO(hw_json) *me = hw_json_new_object();
    hw_json_put_text(me, "name", request->who.name);
    hw_json_put(me, "roles", http_roles_describe(request->who.roles));
    hw_json_put_text(me, "version", hw_version());
    hw_json_put_int(me, "max_body", request->service->settings.max_body_bytes);
    hw_json_put_text(me, "now", hw_timestamp_of(hw_wall_ms()).text);
    return http_reply_json(request, 200, me, err);
}

int http_get_tools(http_request *request, hw_error *err)
{
    HW_AUTO(http_answer) *tools = NULL;
    if (hw_runtime_tools(request->service->runtime, &tools, err) < 0)
        return -EIO;
    return http_reply_text(request, 200, tools, err);
}

int http_get_audit(http_request *request, hw_error *err)
{
    HW_AUTO(hw_json) *state = http_audit_describe(request->service->audit);
    http_conceal(request->service, state);
    return http_reply_json(request, 200, state, err);
}

int http_get_metrics(http_request *request, hw_error *err)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    http_metrics_write(&text, request->service);
    if (text.failed)
        return hw_fail_memory(err);
    return http_reply(request, 200, "text/plain; version=0.0.4; charset=utf-8", text.data,
                      text.size, err);
}

int http_get_health(http_request *request, hw_error *err)
{
    int rc = http_queue_check_open(request->service->queue, err);
    return rc < 0 ? rc : http_reply_text(request, 200, "{\"status\":\"ok\"}", err);
}

int http_get_description(http_request *request, hw_error *err)
{
    return http_reply_text(request, 200, http_description[0].text, err);
}
