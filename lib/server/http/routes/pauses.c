/* The state folder's pauses, which hold for runs from outside the service too. */
#include "server/http/common/request.h"
#include "server/http/routes.h"

int http_get_pauses(http_request *request, hw_error *err)
{
    HW_AUTO_FREE char *pauses = NULL;
    if (hw_pauses_list(request->service->folder, &pauses, err) < 0)
        return -EIO;
    return http_reply_text(request, 200, pauses, err);
}

static int change(http_request *request, __typeof__(hw_pause) *act, hw_error *err)
{
    HW_AUTO(hw_json) *options = NULL;
    int rc = http_fields_read(request, HTTP_FOR_PAUSE, &options, err);
    if (rc < 0)
        return rc;
    hw_json_put_text(options, "by", request->who.name);
    HW_AUTO_FREE char *text = hw_json_print(options);
    HW_AUTO_FREE char *answer = NULL;
    rc = text ? act(request->service->folder, text, &answer, err) : hw_fail_memory(err);
    return rc < 0 ? rc : http_reply_text(request, 200, answer, err);
}

int http_post_pause(http_request *request, hw_error *err)
{
    return change(request, hw_pause, err);
}

int http_post_unpause(http_request *request, hw_error *err)
{
    return change(request, hw_unpause, err);
}
