/* The routes that start a run, and those of the sessions that some of them run in. */
#include <stdio.h>
#include <string.h>

#include "base/json/cost.h"
#include "run/view.h"
#include "server/http/common/request.h"
#include "server/http/routes.h"

#define CLIENT_CHECK_MS 250
/* In the run, parsed, and on its way to the sandbox. */
#define REQUEST_COPIES 3

/* ---- Sessions ---- */

int http_post_session(http_request *request, hw_error *err)
{
    hw_runtime *runtime = request->service->runtime;
    HW_AUTO(hw_json) *options = NULL;
    HW_AUTO(hw_session) *session = NULL;
    http_key key = { 0 };
    int rc = http_fields_read(request, HTTP_FOR_SESSION, &options, err);
    if (rc == 0)
        rc = http_key_read(request, options, &key, err);
    if (rc == 0)
        rc = hw_queue_check_open(runtime->queue, err);
    if (rc < 0)
        return rc;
    http_fields_sign(options, &request->who);
    hw_session_spec spec = { .is_listed = true,
                             .name = key.text,
                             .fingerprint = key.fingerprint.hex };
    rc = hw_submit_session(runtime, HW_TAKE(options), &spec, &session, err);
    if (rc < 0)
        return rc == -EDQUOT ? -EAGAIN : rc;
    HW_AUTO(hw_json) *description = hw_session_describe(session);
    return http_reply_json(request, 201, description, err);
}

int http_get_sessions(http_request *request, hw_error *err)
{
    HW_AUTO(hw_json) *list =
        hw_session_list(request->service->runtime->sessions, http_access_scope(&request->who));
    return http_reply_json(request, 200, list, err);
}

static int find_session(const http_request *request, hw_session **out, hw_error *err)
{
    *out = hw_session_find(request->service->runtime->sessions, http_access_scope(&request->who),
                           request->parameters[0]);
    return *out ? 0
                : hw_fail(err, -ENOENT,
                          "this token has no such session; one ends after sessions.idle_timeout "
                          "without a step, and when the service stops");
}

int http_get_session(http_request *request, hw_error *err)
{
    HW_AUTO(hw_session) *session = NULL;
    int rc = find_session(request, &session, err);
    HW_AUTO(hw_json) *description = rc < 0 ? NULL : hw_session_describe(session);
    return rc < 0 ? rc : http_reply_json(request, 200, description, err);
}

int http_delete_session(http_request *request, hw_error *err)
{
    hw_session *session = NULL;
    int rc = find_session(request, &session, err);
    hw_session_free(session);
    return rc < 0 ? rc : http_reply(request, 204, NULL, NULL, 0, err);
}

/* ---- Runs ---- */

static const struct kind {
    http_purpose purpose;
    const char *text; /* the member of the body that is not an option */
} kinds[] = {
    [HW_RUN_PROGRAM] = { HTTP_FOR_RUN, "code" }, [HW_RUN_STEP] = { HTTP_FOR_STEP, "code" },
    [HW_RUN_PLAN] = { HTTP_FOR_PLAN, "code" },   [HW_RUN_TASK] = { HTTP_FOR_ASK, "task" },
    [HW_RUN_APPLY] = { HTTP_FOR_APPLY, "plan" },
};

static void complete_options(hw_json *options, hw_run_kind kind, const hw_identity *who)
{
    if (kind == HW_RUN_STEP)
        return;
    http_fields_sign(options, who);
    hw_json_put_bool(options, "any_submitter", hw_identity_is_operator(who));
    if (kind == HW_RUN_PLAN)
        hw_json_put_bool(options, "plan", true);
}

static int find_own_session(const http_request *request, hw_session **out, hw_error *err)
{
    int rc = find_session(request, out, err);
    if (rc == 0 && strcmp((*out)->request.submitter, request->who.submitter) != 0)
        return hw_fail(err, -EPERM, "only the token that opened a session may run its steps");
    return rc;
}

/* As hw_submit(). `wait` and `detach` are no part of the fingerprint: a retry may wait otherwise.
 */
static int submit(const http_request *request, hw_run_kind kind, bool *waits, bool *detaches,
                  hw_run **out, hw_error *err)
{
    HW_AUTO(hw_json) *options = NULL;
    HW_AUTO(hw_session) *session = NULL;
    http_key key = { 0 };
    int rc = http_fields_read(request, kinds[kind].purpose, &options, err);
    HW_AUTO(hw_json) *wait = hw_json_take(options, "wait");
    HW_AUTO(hw_json) *detach = hw_json_take(options, "detach");
    *waits = !wait || hw_json_is_true(wait);
    *detaches = hw_json_is_true(detach);
    if (rc == 0)
        rc = http_key_read(request, options, &key, err);
    if (rc == 0 && key.text) /* first, since its session may be gone by now */
        rc = hw_run_find_by_key(request->service->runtime, request->who.submitter, key.text,
                                key.fingerprint.hex, out, err);
    if (rc == 0 && kind == HW_RUN_STEP)
        rc = find_own_session(request, &session, err);
    if (rc != 0)
        return rc;
    if (*waits && hw_json_first(hw_json_get(session ? session->options : options, "own_tools")))
        return hw_fail(
            err, -EINVAL,
            "with own_tools, send \"wait\": false and answer the run's tool_call events");

    complete_options(options, kind, &request->who);
    hw_trace_context trace = http_request_trace(request);
    hw_trace_context_put(&trace, options);
    if (detach)
        hw_json_put(options, "detach", HW_TAKE(detach));
    HW_AUTO(hw_json) *text = hw_json_take(options, kinds[kind].text);
    HW_AUTO_FREE char *printed = hw_json_text(text) ? NULL : hw_json_print(text);
    struct pollfd hang_up = { request->fd, POLLRDHUP, 0 };
    const hw_buf *body = &request->body;
    hw_submission submission = {
        .kind = kind,
        .text = hw_json_text(text) ?: printed ?: "",
        .options = HW_TAKE(options),
        .session = session,
        /* With a key the client can come back for the result, so the run outlives the connection. */
        .cancel_on = *waits && !key.text ? &hang_up : NULL,
        .key = key.text,
        .fingerprint = key.text ? key.fingerprint.hex : NULL,
        .memory_bytes = REQUEST_COPIES * body->size + hw_json_overhead(body->data, body->size),
    };
    rc = hw_submit(request->service->runtime, &submission, out, err);
    return rc == -ESTALE ? -ENOENT : rc; /* the session has just ended */
}

static int reply_accepted(http_request *request, hw_run *run, hw_error *err)
{
    char location[64];
    (void)snprintf(location, sizeof location, "/v1/runs/%s", hw_run_id(run));
    int rc = hw_run_promise(run, err);
    HW_AUTO(hw_json) *body = hw_json_new_object();
    hw_json_put_text(body, "run_id", hw_run_id(run));
    hw_json_put_text(body, "status", hw_status_name(hw_run_status(run)));
    if (rc == 0)
        rc = http_reply_json(request, 202, body, err);
    return rc < 0 ? rc : http_reply_header(request, "Location", location, err);
}

static int reply_with_result(http_request *request, hw_run **run, bool detaches, hw_error *err)
{
    const char *result = NULL;
    int rc;
    do {
        bool takes_suspended = detaches || request->service->stopping;
        rc = hw_run_await_result(request->service->runtime->runs, run, takes_suspended,
                                 hw_deadline_in(CLIENT_CHECK_MS, -1), err);
        if (rc == -ETIMEDOUT && http_client_is_gone(request->fd))
            return -EBUSY;
    } while (rc == -ETIMEDOUT);
    if (rc == 0 && !(*run)->is_ours)
        rc = http_reply_make_room(request, *run, err);
    if (rc == 0)
        rc = hw_run_result(*run, &result, err);
    return rc < 0 ? rc : http_reply_text(request, 200, result, err);
}

static int start(http_request *request, hw_run_kind kind, hw_error *err)
{
    HW_AUTO(hw_run) *run = NULL;
    bool waits = true;
    bool detaches = false;
    int rc = submit(request, kind, &waits, &detaches, &run, err);
    if (!run)
        return rc;
    bool is_replay = rc == 1;
    hw_buf_clear(&request->body); /* the run has its own copy, and may wait long */
    if (!is_replay) {
        hw_own_calls_relay(run);
        (waits ? hw_run_execute : hw_run_spawn)(run);
    }
    rc =
        waits ? reply_with_result(request, &run, detaches, err) : reply_accepted(request, run, err);
    return rc < 0 || !is_replay ? rc
                                : http_reply_header(request, "Idempotent-Replayed", "true", err);
}

int http_post_run(http_request *request, hw_error *err)
{
    return start(request, HW_RUN_PROGRAM, err);
}

int http_post_step(http_request *request, hw_error *err)
{
    return start(request, HW_RUN_STEP, err);
}

int http_post_ask(http_request *request, hw_error *err)
{
    return start(request, HW_RUN_TASK, err);
}

int http_post_plan(http_request *request, hw_error *err)
{
    return start(request, HW_RUN_PLAN, err);
}

int http_post_apply(http_request *request, hw_error *err)
{
    return start(request, HW_RUN_APPLY, err);
}
