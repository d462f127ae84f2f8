#include "cmd/server/mcp/job.h"

#include <stdio.h>
#include <string.h>

#include "cmd/server/mcp/sessions.h"

/* For each caller. */
#define MAX_RUNS 16
#define MAX_RESULTS 32
#define MAX_RESULT_BYTES ((size_t)64 << 20)

#define TURN_TIMEOUT_MS 20000
/* A longer request cannot be read in a dialog, and nobody may approve a part of one. */
#define MAX_PROMPT ((size_t)16384)

struct mcp_job {
    mcp_server *server;
    char *caller, *code, *session, *session_options, *options;
    void *booking;     /* the foreman's; or without one, */
    hw_cancel *cancel; /* our own switch */
    mcp_notes notes;

    /* Guarded. */
    TAILQ_ENTRY(mcp_job) link;
    bool attended;
    bool forgotten; /* it goes as soon as it ends */
    bool has_news;
    mcp_view now;

    /* Set once it has ended. */
    int rc;
    char *result;
    size_t result_size;
    hw_error err;
};

static void job_free(mcp_job *job)
{
    free(job->caller);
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
HW_DEFINE_CLEANUP(mcp_job, job_free)

static void cancel(mcp_job *job)
{
    if (job->booking)
        job->server->host.foreman->cancel(job->booking);
    else
        hw_cancel_trigger(job->cancel);
}

/* ---- The list; all with the mutex held ---- */

static void announce(mcp_job *job)
{
    job->has_news = true;
    pthread_cond_broadcast(&job->server->changed);
}

static void forget(mcp_job *job)
{
    job->attended = false;
    job->forgotten = true;
    if (!job->now.ended) {
        cancel(job);
        return;
    }
    TAILQ_REMOVE(&job->server->jobs, job, link);
    job_free(job);
}

/* Drops the oldest uncollected results of the caller of `kept`, beyond the limits. */
static void prune(const mcp_job *kept)
{
    size_t count = 1;
    size_t bytes = kept->result_size;
    for (mcp_job *job = TAILQ_LAST(&kept->server->jobs, mcp_jobs), *older; job; job = older) {
        older = TAILQ_PREV(job, mcp_jobs, link);
        if (job == kept || !job->now.ended || job->attended ||
            strcmp(job->caller, kept->caller) != 0)
            continue;
        bytes += job->result_size;
        if (++count > MAX_RESULTS || bytes > MAX_RESULT_BYTES)
            forget(job);
    }
}

static bool is_unwanted(const mcp_request *request)
{
    return request->cancelled || request->peer->leaving;
}

/* Runs that somebody waits for end soon, so a new one waits its turn. Paused ones may not. */
static int await_turn(const mcp_request *request, hw_error *err)
{
    mcp_server *server = request->server;
    hw_deadline deadline = hw_deadline_in(TURN_TIMEOUT_MS, -1);
    while (!is_unwanted(request)) {
        int runs = 0;
        int paused = 0;
        for (mcp_job *job = TAILQ_FIRST(&server->jobs); job; job = TAILQ_NEXT(job, link)) {
            bool counts = !job->now.ended && strcmp(job->caller, request->peer->caller) == 0;
            runs += counts;
            paused += counts && !job->attended && !job->forgotten;
        }
        if (runs < MAX_RUNS)
            return 0;
        if (paused == runs ||
            !hw_cond_wait_ms(&server->changed, &server->mutex, hw_deadline_left_ms(deadline)))
            return hw_fail(err, -EAGAIN,
                           "nothing was run: %d runs are under way, %d of them paused for "
                           "approval; try again when one has ended",
                           runs, paused);
    }
    return hw_fail(err, -ECANCELED, "nothing was run: the request was cancelled");
}

/* ---- The run's side ---- */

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
    announce(job);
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
    { "start", on_start },
    { "approval", on_approval },
    { "decision", on_decision },
    { "warning", on_warning },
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
    mcp_step step = { job->caller, job->session, job->session_options, job->code, job->options };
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

    HW_LOCK(&server->mutex);
    job->now.ended = true;
    announce(job);
    if (job->forgotten)
        forget(job);
    else if (!job->attended)
        prune(job);
}

/* ---- The attendant's side ---- */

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
    hw_json_put_bool(options, "inline_files", true);
    job->server = peer->server;
    int rc = book(job, peer, code, options, err);
    if (rc < 0)
        return rc;
    job->attended = true;
    job->caller = strdup(peer->caller);
    job->code = strdup(code);
    job->session = session ? strdup(session) : NULL;
    job->session_options = hw_json_print(peer->options);
    job->options = hw_json_print(options);
    job->now.approvals = hw_json_new_object();
    if (!job->caller || !job->code || (session && !job->session) || !job->session_options ||
        !job->options || !job->now.approvals)
        return hw_fail_memory(err);
    *out = HW_TAKE(job);
    return 0;
}

static int enlist(const mcp_request *request, mcp_job *job, hw_error *err)
{
    HW_LOCK(&job->server->mutex);
    int rc = await_turn(request, err);
    if (rc == 0)
        TAILQ_INSERT_TAIL(&job->server->jobs, job, link);
    return rc;
}

int mcp_job_start(mcp_request *request, const char *code, const char *session, mcp_job **out,
                  hw_error *err)
{
    HW_AUTO(mcp_job) *job = NULL;
    int rc = job_new(request->peer, code, session, &job, err);
    if (rc == 0)
        rc = enlist(request, job, err);
    if (rc < 0)
        return rc;
    rc = mcp_server_spawn(job->server, run, job, err);
    if (rc == 0) {
        *out = HW_TAKE(job);
        return 0;
    }
    HW_LOCK(&job->server->mutex);
    TAILQ_REMOVE(&job->server->jobs, job, link);
    return rc;
}

static bool is_callers(const mcp_job *job, const mcp_request *request)
{
    return !job->forgotten && strcmp(job->caller, request->peer->caller) == 0;
}

static mcp_job *attend(mcp_job *job)
{
    job->attended = job->has_news = true;
    job->notes.state.hex[0] = '\0';
    return job;
}

int mcp_job_claim(mcp_request *request, const char *run_id, mcp_job **out, hw_error *err)
{
    HW_LOCK(&request->server->mutex);
    for (mcp_job *job = TAILQ_FIRST(&request->server->jobs); job; job = TAILQ_NEXT(job, link)) {
        if (!*run_id || !is_callers(job, request) || strcmp(job->now.run_id.text, run_id) != 0)
            continue;
        if (job->attended)
            return hw_fail(err, -EBUSY, "another call is already waiting for this run");
        *out = attend(job);
        job->notes.rounds = 0;
        return 0;
    }
    return hw_fail(err, -ENOENT,
                   "no result waits under this run_id: it was collected already, gave way to newer "
                   "ones, or the server has restarted. Its calls may have been made; `hatchway "
                   "audit show RUN_ID` tells");
}

int mcp_job_redeem(mcp_request *request, const char *state, const hw_digest *binding, mcp_job **out,
                   hw_error *err)
{
    bool fits = strlen(state) == sizeof(hw_digest) - 1;
    HW_LOCK(&request->server->mutex);
    for (mcp_job *job = TAILQ_FIRST(&request->server->jobs); job; job = TAILQ_NEXT(job, link)) {
        if (fits && !job->attended && is_callers(job, request) &&
            hw_secrets_equal(job->notes.state.hex, state, sizeof(hw_digest)) &&
            strcmp(job->notes.binding.hex, binding->hex) == 0) {
            *out = attend(job);
            return 0;
        }
    }
    return hw_fail(err, -ENOENT,
                   "this requestState is unknown, used, or from a call with other arguments; "
                   "nothing was run again");
}

mcp_notes *mcp_job_notes(mcp_job *job)
{
    return &job->notes;
}

void mcp_job_watch(mcp_job *job, const mcp_request *request, int64_t ms, mcp_view *view)
{
    mcp_server *server = job->server;
    hw_deadline deadline = hw_deadline_in(ms, -1);
    HW_LOCK(&server->mutex);
    while (!job->has_news && !is_unwanted(request))
        if (!hw_cond_wait_ms(&server->changed, &server->mutex, hw_deadline_left_ms(deadline)))
            break;
    hw_json *approvals = view->approvals;
    if (job->has_news) {
        hw_json_free(approvals);
        approvals = hw_json_copy(job->now.approvals);
    }
    job->has_news = false;
    *view = job->now;
    view->approvals = approvals;
    view->unwanted = is_unwanted(request);
}

void mcp_job_settle(mcp_job *job, const char *request_id)
{
    HW_LOCK(&job->server->mutex);
    hw_json_free(hw_json_take(job->now.approvals, request_id));
    announce(job);
}

void mcp_job_mark_told(mcp_job *job, const mcp_view *view)
{
    HW_LOCK(&job->server->mutex);
    HW_JSON_EACH (approval, view->approvals)
        hw_json_put_bool(hw_json_get(job->now.approvals, hw_json_key(approval)), "told", true);
}

void mcp_job_park(mcp_job *job)
{
    HW_LOCK(&job->server->mutex);
    job->attended = false;
    if (job->now.ended)
        prune(job);
}

void mcp_job_abandon(mcp_job *job)
{
    if (job->notes.has_ticket) {
        cancel(job);
        mcp_job_park(job);
        return;
    }
    HW_LOCK(&job->server->mutex);
    forget(job);
}

int mcp_job_collect(mcp_job *job, hw_json **result, hw_error *err)
{
    int rc = job->rc < 0 ? hw_fail(err, job->rc, "%s", job->err.message)
                         : hw_json_parse(job->result, job->result_size, NULL, result, err);
    HW_LOCK(&job->server->mutex);
    forget(job);
    return rc;
}

void mcp_jobs_drop(mcp_server *server)
{
    HW_LOCK(&server->mutex);
    for (mcp_job *job = TAILQ_FIRST(&server->jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        forget(job);
    }
}
