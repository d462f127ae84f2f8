#include "lib/server/http/job.h"

#include <ctype.h>
#include <string.h>

#include "base/os/deadline.h"
#include "lib/server/account.h"
#include "lib/server/http/conceal.h"
#include "lib/server/http/history.h"
#include "lib/server/http/log.h"
#include "lib/server/http/metrics.h"

/* The library checks a request before all else, so a refusal comes far sooner than this. */
#define ACCEPTED_WITHIN_MS 1000
/* As it came, parsed, and printed for the history. */
#define RESULT_COPIES 3
/* In the job, parsed by the library, and on its way to the sandbox. */
#define REQUEST_COPIES 3
#define ROOM_WITHIN_MS 10000

static int take_fields(http_job *job, hw_json *fields, hw_error *err)
{
    HW_AUTO(hw_json) *subject = hw_json_take(fields, job->kind->subject);
    const hw_json *standing = job->session ? job->session->description : fields;
    job->subject = hw_json_text(subject) ? strdup(hw_json_text(subject)) : hw_json_print(subject);
    job->caller = strdup(hw_json_get_text(standing, "caller", ""));
    job->submitter = strdup(hw_json_get_text(standing, "submitter", ""));
    job->account = job->session ? strdup(job->session->account) : server_account_of(fields);
    hw_json_put_text(fields, "run_id", job->id.text);
    job->options = hw_json_print(fields);
    bool whole = job->subject && job->caller && job->submitter && job->account && job->options;
    if (!whole)
        return hw_fail_memory(err);
    size_t size = strlen(job->subject) + strlen(job->options);
    size_t cost =
        REQUEST_COPIES * size + hw_json_overhead(job->options, strlen(job->options), SIZE_MAX);
    int rc = hw_share_await(&job->request_share, cost, hw_deadline_in(0, -1), err);
    return rc < 0 ? hw_wrap(err, rc == -ENOMEM ? -EFBIG : -EAGAIN, "the request cannot be held")
                  : 0;
}

int http_job_new(http_service *service, const http_job_kind *kind, hw_json *fields,
                 http_session *session, http_job **out, hw_error *err)
{
    HW_AUTO(http_job) *job = malloc(sizeof *job);
    if (!job)
        return hw_fail_memory(err);
    *job = (http_job){
        .service = service,
        .kind = kind,
        .began_ns = hw_now_ns(),
        .references = 1,
        .session = session ? http_session_hold(session) : NULL,
        .client_fd = -1,
        .request_share.use = HW_MEMORY_SUBMISSION,
        .result_share.use = HW_MEMORY_STORING,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .redacted_calls = hw_json_new_array(),
    };
    int rc = hw_id_new(&job->id, err);
    if (rc == 0)
        rc = hw_cancel_new(&job->cancel, err);
    if (rc == 0)
        rc = take_fields(job, fields, err);
    if (rc == 0)
        *out = HW_TAKE(job);
    return rc;
}

void http_job_release(http_job *job)
{
    if (!job || --job->references > 0)
        return;
    http_session_release(job->session);
    hw_cancel_free(job->cancel);
    hw_buf_clear(&job->events);
    for (size_t i = 0; i < HW_COUNT(job->held); i++)
        hw_buf_clear(&job->held[i]);
    hw_json_free(job->redacted_calls);
    free(job->subject);
    free(job->options);
    free(job->caller);
    free(job->submitter);
    free(job->account);
    free(job->result);
    hw_share_release(&job->request_share);
    hw_share_release(&job->result_share);
    free(job);
}

/* ---- Its start ---- */

static int record_start(const http_job *job, const http_key *key, hw_error *err)
{
    http_run_start start = {
        .id = job->id.text,
        .kind = job->kind->name,
        .caller = job->caller,
        .submitter = job->submitter,
        /* A plan's text is no program, and holds real arguments. */
        .program = job->kind->purpose == HTTP_FOR_APPLY ? NULL : job->subject,
        .session_id = job->session ? hw_session_id(job->session->handle) : NULL,
        .key = key->text,
        .fingerprint = key->text ? key->fingerprint.hex : NULL,
    };
    int rc = http_history_start(job->service->history, &start, err);
    if (rc < 0)
        return rc;
    /* In this order: a revocation either is seen here, or finds the run and waits for its end. */
    rc = http_token_check_submitter(job->service->tokens, job->submitter, err);
    if (rc < 0)
        (void)http_history_forget(job->service->history, job->id.text, NULL);
    return rc;
}

int http_job_admit(http_job *job, const http_key *key, hw_error *err)
{
    http_service *service = job->service;
    int rc = http_jobs_add(service->jobs, job, err);
    if (rc < 0)
        return rc;
    rc = http_queue_enter(service->queue, &job->ticket, job->account, err);
    if (rc == 0)
        rc = record_start(job, key, err);
    if (rc < 0) {
        http_jobs_remove(service->jobs, job);
        http_queue_leave(service->queue, &job->ticket);
    }
    return rc;
}

/* The log gets the cause of a fault in the state folder whole, since the client does not. */
static int read_result(const http_job *job, const char *text, hw_json **result, hw_error *err)
{
    if (http_result_parse(text, result, err) < 0)
        return -EIO;
    const hw_json *error = hw_json_get(*result, "error");
    if (strcmp(hw_json_get_text(error, "type", ""), "StateError") == 0 &&
        strcmp(hw_json_get_text(*result, "status", ""), "error") != 0)
        http_log_say("error", "state_fault", hw_json_get_text(error, "message", ""));
    http_conceal_in_result(job->service, *result);
    return 0;
}

static int perform(http_job *job, hw_json **result, hw_error *err)
{
    hw_hooks hooks = HW_HOOKS_INIT;
    hooks.cancel = job->cancel;
    hooks.on_event = http_feed_on_event;
    hooks.on_call = http_own_call_relay;
    hooks.user_data = job;
    HW_AUTO(http_answer) *text = NULL;
    int rc = http_queue_await(job->service->queue, &job->ticket, err);
    if (rc == 0)
        rc = job->kind->perform(job, &hooks, &text, err);
    if (rc != 0)
        return rc == -ESTALE ? -ENOENT : rc; /* the session has just expired */
    http_feed_finish(job);
    /* The run is over, so its result is kept even if there is no room for it in time. */
    (void)hw_share_await(&job->result_share, RESULT_COPIES * strlen(text),
                         hw_deadline_in(ROOM_WITHIN_MS, -1), NULL);
    return read_result(job, text, result, err);
}

/* ---- Its end ---- */

static void add_escaped(hw_buf *url, const char *path)
{
    for (const unsigned char *c = (const unsigned char *)path; *c; c++)
        if ((*c < 0x80 && isalnum(*c)) || strchr("-._~/", *c))
            hw_buf_add_char(url, (char)*c);
        else
            hw_buf_printf(url, "%%%02X", *c);
}

/* Moves the files' contents out of the result, and leaves their addresses. */
static hw_json *take_files(const http_job *job, hw_json *result)
{
    hw_json *contents = hw_json_new_object();
    HW_JSON_EACH (file, hw_json_get(result, "files")) {
        const char *path = hw_json_get_text(file, "path", "");
        hw_json *base64 = hw_json_take(file, "base64");
        HW_AUTO_BUF hw_buf url = { 0 };
        if (base64) {
            hw_json_add(contents, path, base64);
            hw_buf_printf(&url, "/v1/runs/%s/files/", job->id.text);
            add_escaped(&url, path);
        }
        hw_json_put_text(file, "url", url.data);
    }
    return contents;
}

static void log_end(const http_job *job, const hw_json *result, int64_t duration_ms)
{
    hw_json *entry = http_log_entry("info", "run");
    hw_json_put_text(entry, "run_id", job->id.text);
    hw_json_put_text(entry, "kind", job->kind->name);
    hw_json_put_text(entry, "token", job->submitter);
    hw_json_put_text(entry, "caller", job->caller);
    hw_json_put_text(entry, "status", hw_json_get_text(result, "status", NULL));
    hw_json_put_int(entry, "calls", (int64_t)hw_json_count(hw_json_get(result, "calls")));
    hw_json_put_int(entry, "duration_ms", duration_ms);
    http_log_write(entry);
}

/* The library's threads have ended, so nothing writes to the events any more. */
static char *record_end(const http_job *job, hw_json *result)
{
    HW_AUTO(hw_json) *files = take_files(job, result);
    HW_AUTO_FREE char *calls = hw_json_print(job->redacted_calls);
    char *text = hw_json_print(result);
    http_run_end end = { job->id.text,     result,          text, files, calls,
                         job->events.data, job->events.size };
    hw_error why;
    if (http_history_finish(job->service->history, job->service->uptime, &end, &why) < 0) {
        http_log_say("error", "result_not_kept", why.message);
        http_run_end bare = { .id = job->id.text, .result = result };
        (void)http_history_finish(job->service->history, job->service->uptime, &bare, NULL);
    }
    int64_t duration_ms = (hw_now_ns() - job->began_ns) / HW_NS_PER_MS;
    http_metrics_count_run(job->service->metrics, result, duration_ms);
    log_end(job, result, duration_ms);
    return text;
}

static hw_json *result_of_failure(const http_job *job, int rc, const hw_error *why)
{
    static const struct failure {
        int code;
        bool is_refusal;
        const char *status, *type;
    } failures[] = {
        { EINVAL, true, "failed", "InvalidRequest" },
        { ENOENT, true, "failed", "SessionLost" },
        { EAGAIN, true, "failed", "QueueTimeout" },
        { ECANCELED, false, "cancelled", "Cancelled" },
        { 0, false, "failed", "InternalError" },
    };
    const struct failure *failure = failures;
    while (failure->code && failure->code != -rc)
        failure++;
    if (failure->is_refusal && !job->promised && !hw_json_first(job->redacted_calls))
        return NULL;
    hw_json *result =
        http_result_of_failure(job->id.text, failure->status, failure->type, why->message);
    http_conceal_in_result(job->service, result);
    return result;
}

/* Only what is certain to have run nothing is forgotten, since that frees its key. */
static void conclude(http_job *job, int rc, const hw_error *why, hw_json **result)
{
    http_service *service = job->service;
    if (rc < 0) {
        HW_LOCK(&job->mutex);
        *result = result_of_failure(job, rc, why);
        job->refused = !*result;
        job->rc = rc;
        job->why = *why;
    }
    char *text = *result ? record_end(job, *result) : NULL;
    if (!*result)
        (void)http_history_forget(service->history, job->id.text, NULL);
    http_jobs_remove(service->jobs, job);
    hw_json_free(HW_TAKE(*result));
    hw_share_release(&job->result_share);

    /* As one step: a drain ends the streams once the queue is empty, and they need the result. */
    HW_LOCK(&job->mutex);
    http_queue_leave(service->queue, &job->ticket);
    job->result = text;
    job->ended = true;
    pthread_cond_broadcast(&job->changed);
}

void http_job_carry_out(http_job *job)
{
    HW_AUTO(hw_json) *result = NULL;
    hw_error why;
    conclude(job, perform(job, &result, &why), &why, &result);
}

void http_job_carry_out_apart(http_job *job)
{
    HW_AUTO(hw_json) *result = NULL;
    hw_error why;
    if (http_jobs_spawn(job->service->jobs, job, &why) < 0)
        conclude(job, -EAGAIN, &why, &result);
}

/* ---- From other threads ---- */

void http_job_cancel(http_job *job)
{
    hw_cancel_trigger(job->cancel);
    http_queue_abandon(job->service->queue, &job->ticket);
}

bool http_job_await(http_job *job, int64_t ms)
{
    hw_deadline deadline = hw_deadline_in(ms, -1);
    HW_LOCK(&job->mutex);
    while (!job->ended && hw_deadline_check(deadline) == 0)
        (void)hw_cond_wait_ms(&job->changed, &job->mutex, hw_deadline_left_ms(deadline));
    return job->ended;
}

int http_job_promise(http_job *job, hw_error *err)
{
    bool queued = http_queue_is_waiting(job->service->queue, &job->ticket);
    hw_deadline deadline = hw_deadline_in(queued ? 0 : ACCEPTED_WITHIN_MS, -1);
    HW_LOCK(&job->mutex);
    while (!job->ended &&
           (job->refused || (job->event_count == 0 && hw_deadline_check(deadline) == 0)))
        (void)hw_cond_wait_ms(&job->changed, &job->mutex, hw_deadline_left_ms(deadline) + 1);
    if (job->refused)
        return hw_fail(err, job->rc, "%s", job->why.message);
    job->promised = true;
    return 0;
}

const char *http_job_status(http_job *job)
{
    return http_queue_is_waiting(job->service->queue, &job->ticket) ? "queued" : "running";
}
