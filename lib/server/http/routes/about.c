/* What the service says of itself. */
#include "base/embedded.h"
#include "base/os/deadline.h"
#include "journal/page.h"
#include "server/http/common/log.h"
#include "server/http/routes.h"

/* Serves the files of lib/server/page. They hold no data, so they are public. */

extern const hw_embedded http_page_files[];

static const struct {
    const char *suffix, *type;
} types[] = {
    { ".html", "text/html; charset=utf-8" },
    { ".js", "text/javascript; charset=utf-8" },
    { ".css", "text/css; charset=utf-8" },
    { ".svg", "image/svg+xml" },
};

/* With no Trusted Types policy allowed, no string can become markup or script. */
static const char *const headers[][2] = {
    { "Content-Security-Policy",
      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
      "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
      "require-trusted-types-for 'script'; trusted-types 'none'" },
    { "Cross-Origin-Opener-Policy", "same-origin" },
    { "Cross-Origin-Resource-Policy", "same-origin" },
};

static const char *type_of(const char *name)
{
    for (size_t i = 0; i < HW_COUNT(types); i++)
        if (strcmp(strrchr(name, '.') ?: "", types[i].suffix) == 0)
            return types[i].type;
    return "application/octet-stream";
}

int http_get_page(http_request *request, hw_error *err)
{
    const char *name = request->parameters[0] ?: "index.html";
    const hw_embedded *file = hw_embedded_find(http_page_files, name);
    if (!file)
        return hw_fail(err, -ENOENT, "the page has no such file");
    int rc = http_reply(request, 200, type_of(file->name), file->text, file->size, err);
    for (size_t i = 0; rc == 0 && i < HW_COUNT(headers); i++)
        rc = http_reply_header(request, headers[i][0], headers[i][1], err);
    return rc;
}

/* ---- What the service says of itself ---- */

#define RECORDS_PER_PAGE 100
#define MOST_RECORDS_PER_PAGE 1000
#define LAST_SEQ INT64_C(1000000000000000)

extern const hw_embedded http_description[];

int http_get_me(http_request *request, hw_error *err)
{
    HW_AUTO(hw_json) *me = hw_json_new_object();
    hw_json_put_text(me, "name", request->who.name);
    hw_json_put(me, "roles", hw_roles_describe(request->who.roles));
    hw_json_put(me, "groups", hw_groups_describe(&request->who.groups));
    hw_json_put_text(me, "expires_at",
                     request->who.expires_ms ? hw_timestamp_of(request->who.expires_ms).text
                                             : NULL);
    hw_json_put_text(me, "version", hw_version());
    hw_json_put_int(me, "max_body", request->service->settings->max_body_bytes);
    hw_json_put_text(me, "now", hw_timestamp_of(hw_wall_ms()).text);
    return http_reply_json(request, 200, me, err);
}

int http_get_tools(http_request *request, hw_error *err)
{
    HW_AUTO_FREE char *tools = NULL;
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

int http_get_audit_records(http_request *request, hw_error *err)
{
    int64_t after = 0;
    int64_t limit = RECORDS_PER_PAGE;
    int rc =
        http_number_read("after", http_request_query(request, "after"), 0, LAST_SEQ, &after, err);
    if (rc == 0)
        rc = http_number_read("limit", http_request_query(request, "limit"), 1,
                              MOST_RECORDS_PER_PAGE, &limit, err);
    if (rc < 0)
        return rc;
    HW_AUTO(hw_json) *page = NULL;
    if (hw_journal_page(request->service->folder, after, limit, &page, err) < 0)
        return -EIO;
    return http_reply_json(request, 200, page, err);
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
    int rc = hw_queue_check_open(request->service->runtime->queue, err);
    return rc < 0 ? rc : http_reply_text(request, 200, "{\"status\":\"ok\"}", err);
}

int http_get_description(http_request *request, hw_error *err)
{
    return http_reply_text(request, 200, http_description[0].text, err);
}
