/* The state folder's queue of approvals, which also has those of runs from outside the service. */
#include <string.h>

#include "base/os/deadline.h"
#include "server/http/common/request.h"
#include "server/http/routes.h"
#include "store/changes.h"

/* Nobody announces that a request has expired, or that its process has died. */
#define LOOK_EVERY_MS 1000

static bool is_own(const hw_json *approval, const hw_identity *who)
{
    return !hw_identity_is_operator(who) &&
           (strcmp(hw_json_get_text(approval, "submitter", ""), who->submitter) == 0 ||
            strcmp(hw_json_get_text(approval, "caller", ""), who->name) == 0);
}

static int list(const http_service *service, const hw_identity *who, hw_json **out, hw_error *err)
{
    HW_AUTO_FREE char *text = NULL;
    if (hw_approvals_list(service->folder, &text, err) < 0 || hw_result_parse(text, out, err) < 0)
        return -EIO;
    HW_JSON_EACH (approval, *out)
        hw_json_put_bool(approval, "own", is_own(approval, who));
    return 0;
}

int http_get_approvals(http_request *request, hw_error *err)
{
    HW_AUTO(hw_json) *approvals = NULL;
    int rc = list(request->service, &request->who, &approvals, err);
    return rc < 0 ? rc : http_reply_json(request, 200, approvals, err);
}

typedef struct watcher {
    http_service *service;
    hw_identity who;
    hw_watch changes;
    hw_deadline next_look;
    char *sent;
} watcher;

static bool next_list(void *context, hw_buf *out, int64_t wait_ms)
{
    watcher *w = context;
    if (w->sent && hw_watch_wait(&w->changes, -1, hw_deadline_in(wait_ms, -1)) < 0 &&
        hw_deadline_check(w->next_look) == 0)
        return true;
    w->next_look = hw_deadline_in(LOOK_EVERY_MS, -1);

    HW_AUTO(hw_json) *approvals = NULL;
    char *text = list(w->service, &w->who, &approvals, NULL) < 0 ? NULL : hw_json_print(approvals);
    if (text && !(w->sent && strcmp(text, w->sent) == 0))
        http_event_write(out, "approvals", text);
    free(w->sent);
    w->sent = text;
    return text;
}

static void watcher_free(void *context)
{
    watcher *w = context;
    hw_watch_stop(&w->changes);
    free(w->sent);
    free(w);
}

int http_get_approval_events(http_request *request, hw_error *err)
{
    watcher *w = malloc(sizeof *w);
    if (!w)
        return hw_fail_memory(err);
    *w = (watcher){ .service = request->service, .who = request->who, .next_look.cancel_fd = -1 };
    int rc = hw_watch_start(&w->changes, request->service->runtime->store->changes, err);
    if (rc < 0)
        watcher_free(w);
    return rc < 0 ? rc
                  : http_reply_stream(request, (http_source){ next_list, watcher_free, w }, err);
}

/* Whoever knows an id has seen its request queued, so one that is not listed now is over. */
static int check_decider(const http_request *request, bool *listed, hw_error *err)
{
    HW_AUTO(hw_json) *approvals = NULL;
    int rc = list(request->service, &request->who, &approvals, err);
    HW_JSON_EACH (approval, approvals) {
        if (strcmp(hw_json_get_text(approval, "request_id", ""), request->parameters[0]) != 0)
            continue;
        if (is_own(approval, &request->who))
            return hw_fail(err, -EPERM, "the request is this token's own; another must decide it");
        *listed = true;
    }
    return rc;
}

static int decide(const http_request *request, const hw_json *decision, hw_error *err)
{
    bool listed = false;
    HW_AUTO_FREE char *text = hw_json_print(decision);
    int rc = text ? check_decider(request, &listed, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    /* For one that was not checked, {} gets the library's reason and can decide nothing. */
    rc = hw_approvals_decide(request->service->folder, request->parameters[0], listed ? text : "{}",
                             err);
    return rc == -ENOENT ? hw_fail(err, rc, "there is no such request") : rc;
}

int http_post_decision(http_request *request, hw_error *err)
{
    HW_AUTO(hw_json) *decision = NULL;
    int rc = http_fields_read(request, HTTP_FOR_DECISION, &decision, err);
    if (rc < 0)
        return rc;
    if (!hw_identity_is_operator(&request->who))
        hw_json_put_text(decision, "reviewer_id", request->who.name);
    rc = decide(request, decision, err);
    if (rc < 0)
        return rc;

    HW_AUTO(hw_json) *body = hw_json_new_object();
    hw_json_put_text(body, "request_id", request->parameters[0]);
    hw_json_put(body, "approved", hw_json_take(decision, "approved"));
    return http_reply_json(request, 200, body, err);
}
