/* The state folder's calls whose outcome is unknown, also those of runs outside the service. */
#include <string.h>

#include "api/calls.h"
#include "server/http/common/log.h"
#include "server/http/routes.h"
#include "store/unknown.h"

#define MOST_LISTED 1000

static bool is_own(const hw_json *call, const hw_identity *who)
{
    return !hw_identity_is_operator(who) &&
           (strcmp(hw_json_get_text(call, "submitter", ""), who->submitter) == 0 ||
            strcmp(hw_json_get_text(call, "caller", ""), who->name) == 0);
}

int http_get_calls(http_request *request, hw_error *err)
{
    const char *outcome = http_request_query(request, "outcome");
    if (outcome && strcmp(outcome, "unknown") != 0)
        return hw_fail(err, -EINVAL, "only the outcome 'unknown' can be listed");
    HW_AUTO(hw_json) *calls = NULL;
    int64_t limit = MOST_LISTED;
    int rc = http_number_read("limit", http_request_query(request, "limit"), 1, MOST_LISTED, &limit,
                              err);
    if (rc < 0)
        return rc;
    if (hw_unknown_list(request->service->runtime->store, limit, &calls, err) < 0)
        return -EIO;
    HW_JSON_EACH (call, calls)
        hw_json_put_bool(call, "own", is_own(call, &request->who));
    return http_reply_json(request, 200, calls, err);
}

int http_post_resolution(http_request *request, hw_error *err)
{
    HW_AUTO(hw_generation) *current = hw_runtime_current(request->service->runtime);
    const char *call_id = request->parameters[0];
    HW_AUTO(hw_json) *resolution = NULL;
    HW_AUTO(hw_json) *call = NULL;
    HW_AUTO(hw_json) *resolved = NULL;
    int rc = http_request_json(request, &resolution, err);
    if (rc == 0)
        rc = hw_unknown_find(current->store, call_id, &call, err);
    if (rc < 0)
        return rc;
    if (is_own(call, &request->who))
        return hw_fail(err, -EPERM, "the call is this token's own; another must resolve it");
    if (!hw_identity_is_operator(&request->who))
        hw_json_put_text(resolution, "resolved_by", request->who.name);
    rc = hw_resolve(current->store, current->redactor, call_id, resolution, &resolved, err);
    return rc < 0 ? rc : http_reply_json(request, 200, resolved, err);
}
