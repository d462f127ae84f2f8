#include "server/http/common/log.h"

#include <string.h>

/* Returns the item that now stands in its place. */
static hw_json *conceal_item(const char *folder, hw_json *container, hw_json *item)
{
    const char *text = hw_json_text(item);
    if (!text || !strstr(text, folder))
        return item;
    HW_AUTO_BUF hw_buf out = { 0 };
    for (const char *found; (found = strstr(text, folder)); text = found + strlen(folder))
        hw_buf_printf(&out, "%.*sSTATE", (int)(found - text), text);
    hw_buf_add_text(&out, text);
    return hw_json_replace(container, item, hw_json_new_text(hw_buf_text(&out)));
}

void http_conceal(const http_service *service, hw_json *words)
{
    HW_JSON_EACH (item, words) {
        http_conceal(service, item);
        item = conceal_item(service->folder, words, item);
    }
}

void http_conceal_in_result(const http_service *service, hw_json *record)
{
    if (!record)
        return;
    /* With any other status, the error is the program's own. */
    const char *status = hw_json_get_text(record, "status", "");
    if (strcmp(status, "failed") == 0 || strcmp(status, "stopped") == 0)
        http_conceal(service, hw_json_get(record, "error"));
    (void)conceal_item(service->folder, record, hw_json_get(record, "reason"));
    http_conceal_in_result(service, hw_json_get(record, "result"));
    HW_JSON_EACH (call, hw_json_get(record, "calls"))
        http_conceal_in_result(service, call);
    HW_JSON_EACH (step, hw_json_get(record, "steps"))
        http_conceal_in_result(service, step);
}

char *http_conceal_in_text(const http_service *service, const char *json)
{
    HW_AUTO(hw_json) *record = NULL;
    if (!strstr(json, service->folder) ||
        hw_json_parse_document(json, strlen(json), NULL, &record, NULL) < 0)
        return NULL;
    http_conceal_in_result(service, record);
    return hw_json_print(record);
}
