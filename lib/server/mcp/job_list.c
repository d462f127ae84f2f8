/* The server's jobs: whose turn it is, who attends each, and which results are kept. */
#include <string.h>

#include "lib/server/mcp/job_state.h"

/* For each owner. */
#define MAX_RUNS 16
#define MAX_RESULTS 32
#define MAX_RESULT_BYTES ((size_t)64 << 20)

#define TURN_TIMEOUT_MS 20000

/* ---- With the mutex held ---- */

void mcp_job_announce(mcp_job *job)
{
    job->has_news = true;
    pthread_cond_broadcast(&job->server->changed);
}

static void forget(mcp_job *job)
{
    job->attended = false;
    job->forgotten = true;
    if (!job->now.ended) {
        mcp_job_cancel(job);
        return;
    }
    TAILQ_REMOVE(&job->server->jobs, job, link);
    mcp_job_free(job);
}

/* Drops the oldest uncollected results of the owner of `kept`, beyond the limits. */
static void prune(const mcp_job *kept)
{
    size_t count = 1;
    size_t bytes = kept->result_size;
    for (mcp_job *job = TAILQ_LAST(&kept->server->jobs, mcp_jobs), *older; job; job = older) {
        older = TAILQ_PREV(job, mcp_jobs, link);
        if (job == kept || !job->now.ended || job->attended || strcmp(job->owner, kept->owner) != 0)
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
            bool counts = !job->now.ended && strcmp(job->owner, request->peer->owner) == 0;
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

/* ---- For the run ---- */

int mcp_job_enlist(const mcp_request *request, mcp_job *job, hw_error *err)
{
    HW_LOCK(&job->server->mutex);
    int rc = await_turn(request, err);
    if (rc == 0)
        TAILQ_INSERT_TAIL(&job->server->jobs, job, link);
    return rc;
}

void mcp_job_unlist(mcp_job *job)
{
    HW_LOCK(&job->server->mutex);
    TAILQ_REMOVE(&job->server->jobs, job, link);
}

void mcp_job_end(mcp_job *job)
{
    HW_LOCK(&job->server->mutex);
    job->now.ended = true;
    mcp_job_announce(job);
    if (job->forgotten)
        forget(job);
    else if (!job->attended)
        prune(job);
}

/* ---- For attendants ---- */

static bool is_theirs(const mcp_job *job, const mcp_request *request)
{
    return !job->forgotten && strcmp(job->owner, request->peer->owner) == 0;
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
        if (!*run_id || !is_theirs(job, request) || strcmp(job->now.run_id.text, run_id) != 0)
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
        if (fits && !job->attended && is_theirs(job, request) &&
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
    mcp_job_announce(job);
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
        mcp_job_cancel(job);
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

void mcp_jobs_drop_unattended(mcp_server *server, const char *owner)
{
    HW_LOCK(&server->mutex);
    for (mcp_job *job = TAILQ_FIRST(&server->jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (!job->attended && strcmp(job->owner, owner) == 0)
            forget(job);
    }
}
