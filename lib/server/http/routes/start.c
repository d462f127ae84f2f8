/* The routes that start a job. They differ only in what they ask of the library. */
#include <stdio.h>
#include <string.h>

#include "lib/server/http/history.h"
#include "lib/server/http/job.h"
#include "lib/server/http/routes.h"

#define LOOK_EVERY_MS 250

static int perform_run(http_job *job, const hw_hooks *hooks, char **result, hw_error *err)
{
    return hw_runtime_run(job->service->runtime, job->subject, job->options, hooks, result, err);
}

static int perform_step(http_job *job, const hw_hooks *hooks, char **result, hw_error *err)
{
    return hw_session_run(job->session->handle, job->subject, job->options, hooks, result, err);
}

static int perform_ask(http_job *job, const hw_hooks *hooks, char **result, hw_error *err)
{
    return hw_runtime_ask(job->service->runtime, job->subject, job->options, hooks, result, err);
}

static int perform_apply(http_job *job, const hw_hooks *hooks, char **result, hw_error *err)
{
    return hw_runtime_apply(job->service->runtime, job->subject, job->options, hooks, result, err);
}

typedef struct order {
    const http_job_kind *kind;
    http_session *session;
    hw_json *fields;
    http_key key;
    bool waits;
} order;

static void order_clear(order *o)
{
    hw_json_free(o->fields);
    http_session_release(o->session);
}

/* `wait` is no part of the fingerprint: a retry may choose to poll where the first waited. */
static int read_order(const http_request *request, order *o, hw_error *err)
{
    http_purpose purpose = o->kind->purpose;
    int rc = http_fields_read(request, purpose, &o->fields, err);
    if (rc < 0)
        return rc;
    HW_AUTO(hw_json) *wait = hw_json_take(o->fields, "wait");
    o->waits = !wait || hw_json_is_true(wait);
    rc = http_key_read(request, o->fields, &o->key, err);
    if (purpose != HTTP_FOR_STEP) {
        http_fields_sign(o->fields, &request->who);
        hw_json_put_bool(o->fields, "any_submitter", http_is_operator(&request->who));
    }
    if (purpose != HTTP_FOR_APPLY)
        hw_json_put_bool(o->fields, "inline_files", true);
    if (purpose == HTTP_FOR_PLAN)
        hw_json_put_bool(o->fields, "plan", true);
    return rc;
}

static int admit(const http_request *request, order *o, http_job **out, hw_error *err)
{
    http_service *service = request->service;
    int rc = o->kind->purpose == HTTP_FOR_STEP
                 ? http_sessions_find(service->sessions, &request->who, request->parameters[0],
                                      &o->session, err)
                 : 0;
    if (rc < 0)
        return rc;
    if (o->session && strcmp(hw_json_get_text(o->session->description, "submitter", ""),
                             request->who.submitter) != 0)
        return hw_fail(err, -EPERM, "only the token that opened a session may run its steps");
    if (o->waits && (o->session ? o->session->has_own_tools
                                : hw_json_first(hw_json_get(o->fields, "own_tools")) != NULL))
        return hw_fail(
            err, -EINVAL,
            "with own_tools, send \"wait\": false and answer the run's tool_call events");
    rc = http_job_new(service, o->kind, o->fields, o->session, out, err);
    if (rc < 0)
        return rc;
    /* With a key the client can come back for the result, so the run outlives the connection. */
    (*out)->client_fd = o->waits && !o->key.text ? request->fd : -1;
    return http_job_admit(*out, &o->key, err);
}

/* Sets either `job`, which is new, or `first`: the row of the run that has the key. */
static int admit_once(const http_request *request, order *o, http_job **job, hw_json **first,
                      hw_error *err)
{
    if (!o->key.text)
        return admit(request, o, job, err);
    HW_LOCK(http_jobs_key_mutex(request->service->jobs));
    int rc = http_history_find_key(request->service->history, request->who.submitter, o->key.text,
                                   first, err);
    if (rc < 0 || !*first)
        return rc < 0 ? rc : admit(request, o, job, err);
    return http_key_check(&o->key, hw_json_get_text(*first, "fingerprint", ""), err);
}

static int reply_accepted(http_request *request, const char *id, const char *status, hw_error *err)
{
    char location[64];
    (void)snprintf(location, sizeof location, "/v1/runs/%s", id);
    HW_AUTO(hw_json) *body = hw_json_new_object();
    hw_json_put_text(body, "run_id", id);
    hw_json_put_text(body, "status", status);
    int rc = http_reply_json(request, 202, body, err);
    return rc < 0 ? rc : http_reply_header(request, "Location", location, err);
}

static int reply_for_job(http_request *request, http_job *job, bool waits, hw_error *err)
{
    if (!waits) {
        int rc = http_job_promise(job, err);
        return rc < 0 ? rc : reply_accepted(request, job->id.text, http_job_status(job), err);
    }
    while (!http_job_await(job, LOOK_EVERY_MS))
        if (http_client_is_gone(request->fd))
            return hw_fail(err, -EBUSY, "the run %s has not ended yet", job->id.text);
    if (job->refused)
        return hw_fail(err, job->rc, "%s", job->why.message);
    return http_reply_text(request, 200, job->result, err);
}

static int reply_from_history(http_request *request, const char *id, bool waits, hw_error *err)
{
    HW_AUTO(hw_json) *row = NULL;
    int rc = http_reply_make_room(request, id, err);
    if (rc == 0)
        rc = http_history_read(request->service->history, id, &row, err);
    if (rc == -ENOENT)
        return hw_fail(err, -EAGAIN, "the first request with this key was refused; send it again");
    if (rc < 0)
        return rc;
    return waits ? http_reply_text(request, 200, hw_json_get_text(row, "result", NULL), err)
                 : reply_accepted(request, id, hw_json_get_text(row, "status", "failed"), err);
}

static int replay(http_request *request, const char *id, bool waits, hw_error *err)
{
    HW_AUTO(http_job) *job = http_jobs_find(request->service->jobs, id);
    int rc =
        job ? reply_for_job(request, job, waits, err) : reply_from_history(request, id, waits, err);
    return rc < 0 ? rc : http_reply_header(request, "Idempotent-Replayed", "true", err);
}

static int start(http_request *request, const http_job_kind *kind, hw_error *err)
{
    __attribute__((cleanup(order_clear))) order o = { .kind = kind };
    HW_AUTO(http_job) *job = NULL;
    HW_AUTO(hw_json) *first = NULL;
    int rc = read_order(request, &o, err);
    if (rc == 0)
        rc = admit_once(request, &o, &job, &first, err);
    if (rc < 0)
        return rc;
    if (!job)
        return replay(request, hw_json_get_text(first, "id", ""), o.waits, err);

    /* The job has its own copy, and may wait long. */
    hw_json_free(HW_TAKE(o.fields));
    hw_buf_clear(&request->body);
    if (o.waits)
        http_job_carry_out(job);
    else
        http_job_carry_out_apart(job);
    return reply_for_job(request, job, o.waits, err);
}

int http_post_run(http_request *request, hw_error *err)
{
    static const http_job_kind kind = { "run", HTTP_FOR_RUN, "code", perform_run };
    return start(request, &kind, err);
}

int http_post_step(http_request *request, hw_error *err)
{
    static const http_job_kind kind = { "step", HTTP_FOR_STEP, "code", perform_step };
    return start(request, &kind, err);
}

int http_post_ask(http_request *request, hw_error *err)
{
    static const http_job_kind kind = { "ask", HTTP_FOR_ASK, "task", perform_ask };
    return start(request, &kind, err);
}

int http_post_plan(http_request *request, hw_error *err)
{
    static const http_job_kind kind = { "plan", HTTP_FOR_PLAN, "code", perform_run };
    return start(request, &kind, err);
}

int http_post_apply(http_request *request, hw_error *err)
{
    static const http_job_kind kind = { "apply", HTTP_FOR_APPLY, "plan", perform_apply };
    return start(request, &kind, err);
}
