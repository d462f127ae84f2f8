/* Opening, seeing and closing sessions. Their steps are in start.c. */
#include "lib/server/http/job.h"
#include "lib/server/http/routes.h"

int http_post_session(http_request *request, hw_error *err)
{
    HW_AUTO(hw_json) *options = NULL;
    HW_AUTO(http_session) *session = NULL;
    http_key key = { 0 };
    int rc = http_fields_read(request, HTTP_FOR_SESSION, &options, err);
    if (rc == 0)
        rc = http_key_read(request, options, &key, err);
    if (rc == 0)
        rc = http_queue_check_open(request->service->queue, err);
    if (rc < 0)
        return rc;
    http_fields_sign(options, &request->who);
    rc = http_sessions_open(request->service->sessions, options, &key, &session, err);
    return rc < 0 ? rc : http_reply_json(request, 201, session->description, err);
}

int http_get_sessions(http_request *request, hw_error *err)
{
    HW_AUTO(hw_json) *list = http_sessions_list(request->service->sessions, &request->who);
    return http_reply_json(request, 200, list, err);
}

static int find(const http_request *request, http_session **out, hw_error *err)
{
    return http_sessions_find(request->service->sessions, &request->who, request->parameters[0],
                              out, err);
}

int http_get_session(http_request *request, hw_error *err)
{
    HW_AUTO(http_session) *session = NULL;
    int rc = find(request, &session, err);
    return rc < 0 ? rc : http_reply_json(request, 200, session->description, err);
}

int http_delete_session(http_request *request, hw_error *err)
{
    HW_AUTO(http_session) *session = NULL;
    int rc = find(request, &session, err);
    if (rc < 0)
        return rc;
    http_sessions_close(request->service->sessions, session);
    http_jobs_cancel(request->service->jobs, session);
    return http_reply(request, 204, NULL, NULL, 0, err);
}
