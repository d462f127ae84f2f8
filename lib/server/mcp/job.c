/* One job: its making, its thread, and what it learns from its run's events. */
#include <stdio.h>
#include <string.h>

#include "lib/server/mcp/job_state.h"
#include "lib/server/mcp/sessions.h"

/* A longer request cannot be read in a dialog, and nobody may approve a part of one. */
#define MAX_PROMPT ((size_t)16384)

void mcp_job_free(mcp_job *job)
{
    free(job->owner);
    free(job->code);
    free(job->session);
    free(job->session_options);
    free(job->options);
    if (job->booking)
        job->server->host.foreman->release(job->booking);
    hw_cancel_free(job->cancel);
    hw_json_free(job->notes.asked);
    hw_json_free(job->now.approvals);
    hw_free(job->result);
    free(job);
}

void mcp_job_cancel(mcp_job *job)
{
    if (job->booking)
        job->server->host.foreman->cancel(job->booking);
    else
        hw_cancel_trigger(job->cancel);
}

/* ---- On its thread ---- */

static void on_start(mcp_job *job, const hw_json *event)
{
    HW_LOCK(&job->server->mutex);
    hw_id *id = &job->now.run_id;
    (void)snprintf(id->text, sizeof id->text, "%s", hw_json_get_text(event, "run_id", ""));
}

static void on_approval(mcp_job *job, const hw_json *event)
{
    hw_json *approval = hw_json_copy(event);
    if (strlen(hw_json_get_text(approval, "prompt", "")) > MAX_PROMPT)
        hw_json_free(hw_json_take(approval, "prompt"));
    hw_json_put_int(approval, "since_ms", hw_now_ns() / HW_NS_PER_MS);
    HW_LOCK(&job->server->mutex);
    hw_json_put(job->now.approvals, hw_json_get_text(event, "request_id", ""), approval);
    mcp_job_announce(job);
}

static void on_decision(mcp_job *job, const hw_json *event)
{
    mcp_job_settle(job, hw_json_get_text(event, "request_id", ""));
}

static void on_warning(mcp_job *job, const hw_json *event)
{
    const mcp_host *host = &job->server->host;
    host->warn(host->context, hw_json_get_text(event, "message", ""));
}

static const struct {
    const char *type;
    void (*take)(mcp_job *job, const hw_json *event);
} listeners[] = {
    { "start", on_start },     { "approval", on_approval },        { "decision", on_decision },
    { "warning", on_warning }, { "operator_warning", on_warning },
};

static void on_event(const char *type, const char *data, size_t size, void *user_data)
{
    mcp_job *job = user_data;
    if (strcmp(type, "call") == 0) { /* frequent, so it is not parsed and wakes nobody */
        HW_LOCK(&job->server->mutex);
        job->now.calls++;
        return;
    }
    for (size_t i = 0; i < HW_COUNT(listeners); i++) {
        HW_AUTO(hw_json) *event = NULL;
        if (strcmp(type, listeners[i].type) == 0 &&
            hw_json_parse(data, size, NULL, &event, NULL) == 0)
            listeners[i].take(job, event);
    }
}

static int perform(void *context, const hw_hooks *hooks, char **result, hw_error *err)
{
    const mcp_job *job = context;
    mcp_server *server = job->server;
    mcp_step step = { job->owner, job->session, job->session_options, job->code, job->options };
    return job->session
               ? mcp_sessions_run(server->sessions, &step, hooks, result, err)
               : hw_runtime_run(server->host.runtime, job->code, job->options, hooks, result, err);
}

static void run(void *argument)
{
    mcp_job *job = argument;
    mcp_server *server = job->server;
    hw_hooks hooks = {
        .size = sizeof hooks,
        .cancel = job->cancel,
        .on_event = on_event,
        .user_data = job,
    };
    mcp_work work = { perform, on_event, job };
    job->rc = job->booking
                  ? server->host.foreman->carry_out(job->booking, &work, &job->result, &job->err)
                  : perform(job, &hooks, &job->result, &job->err);
    job->result_size = job->result ? strlen(job->result) : 0;
    free(HW_TAKE(job->code));

    mcp_job_end(job);
}

/* ---- Its start ---- */

static int book(mcp_job *job, const mcp_peer *peer, const char *code, hw_json *options,
                hw_error *err)
{
    const mcp_host *host = &peer->server->host;
    if (!host->foreman)
        return hw_cancel_new(&job->cancel, err);
    hw_id id;
    int rc = host->foreman->book(host->context, peer->options, code, &job->booking, &id, err);
    if (rc == 0)
        hw_json_put_text(options, "run_id", id.text);
    return rc;
}

static int job_new(const mcp_peer *peer, const char *code, const char *session, mcp_job **out,
                   hw_error *err)
{
    HW_AUTO(mcp_job) *job = calloc(1, sizeof *job);
    if (!job)
        return hw_fail_memory(err);
    HW_AUTO(hw_json) *options = session ? hw_json_new_object() : hw_json_copy(peer->options);
    hw_json_put_text(options, "inline_files", "small"); /* only images are passed on */
    job->server = peer->server;
    int rc = book(job, peer, code, options, err);
    if (rc < 0)
        return rc;
    job->attended = true;
    job->owner = strdup(peer->owner);
    job->code = strdup(code);
    job->session = session ? strdup(session) : NULL;
    job->session_options = hw_json_print(peer->options);
    job->options = hw_json_print(options);
    job->now.approvals = hw_json_new_object();
    if (!job->owner || !job->code || (session && !job->session) || !job->session_options ||
        !job->options || !job->now.approvals)
        return hw_fail_memory(err);
    *out = HW_TAKE(job);
    return 0;
}

int mcp_job_start(mcp_request *request, const char *code, const char *session, mcp_job **out,
                  hw_error *err)
{
    HW_AUTO(mcp_job) *job = NULL;
    int rc = job_new(request->peer, code, session, &job, err);
    if (rc == 0)
        rc = mcp_job_enlist(request, job, err);
    if (rc < 0)
        return rc;
    rc = mcp_server_spawn(job->server, run, job, err);
    if (rc == 0) {
        *out = HW_TAKE(job);
        return 0;
    }
    mcp_job_unlist(job);
    return rc;
}
