/* Runs that exist: seeing them, cancelling them, their files, and answers to their calls. */
#include "lib/server/http/routes/runs.h"

#include <string.h>

#include "base/os/deadline.h"
#include "lib/server/http/history.h"
#include "lib/server/http/routes.h"

#define PAGE_SIZE 50
#define LARGEST_PAGE 200
#define LAST_SEQ INT64_C(1000000000000000)
#define CANCEL_WAIT_MS 5000

static bool is_full(const hw_json *row)
{
    return hw_json_int(hw_json_get(row, "full"), 0) != 0;
}

int http_run_find_own(const http_request *request, http_job **job, hw_error *err)
{
    http_identity owner = request->who;
    owner.roles &= ~(unsigned)HTTP_ROLE_APPROVE;
    HW_AUTO(hw_json) *row = NULL;
    int rc =
        http_history_find(request->service->history, &owner, request->parameters[0], &row, err);
    if (rc == 0)
        *job = http_jobs_find(request->service->jobs, request->parameters[0]);
    return rc;
}

static void put_time(hw_json *out, const char *key, const hw_json *ms)
{
    hw_json_put_text(out, key,
                     hw_json_digits(ms) ? hw_timestamp_of(hw_json_int(ms, 0)).text : NULL);
}

static void count_calls(hw_json *run, const hw_json *calls)
{
    static const char *const refusals[] = { "denied", "over_budget", "invalid" };
    int64_t refused = 0;
    HW_JSON_EACH (call, calls)
        for (size_t i = 0; i < HW_COUNT(refusals); i++)
            refused += strcmp(hw_json_get_text(call, "outcome", ""), refusals[i]) == 0;
    hw_json_put_int(run, "call_count", (int64_t)hw_json_count(calls));
    hw_json_put_int(run, "refused_calls", refused);
}

/* `job` is NULL, or knows better than a row that is not finished. */
static hw_json *summarize(const hw_json *row, bool full, http_job *job)
{
    static const char *const copied[] = { "kind",       "caller",     "submitter",
                                          "session_id", "call_count", "refused_calls" };
    hw_json *run = hw_json_new_object();
    hw_json_put_text(run, "run_id", hw_json_get_text(row, "id", NULL));
    hw_json_put_text(run, "status",
                     hw_json_get_text(row, "status", job ? http_job_status(job) : "running"));
    for (size_t i = 0; i < HW_COUNT(copied); i++)
        hw_json_put(run, copied[i], hw_json_copy(hw_json_get(row, copied[i])));
    put_time(run, "created_at", hw_json_get(row, "created_ms"));
    put_time(run, "finished_at", hw_json_get(row, "finished_ms"));
    hw_json_put_text(run, "view", full ? "full" : "review");
    if (job && !hw_json_get_text(row, "status", NULL)) {
        HW_LOCK(&job->mutex);
        count_calls(run, job->redacted_calls);
    }
    return run;
}

int http_get_runs(http_request *request, hw_error *err)
{
    int64_t limit = PAGE_SIZE;
    int64_t before = LAST_SEQ;
    HW_AUTO(hw_json) *rows = NULL;
    int rc = http_number_read("limit", http_request_query(request, "limit"), 1, LARGEST_PAGE,
                              &limit, err);
    if (rc == 0)
        rc = http_number_read("before", http_request_query(request, "before"), 1, LAST_SEQ, &before,
                              err);
    if (rc == 0)
        rc = http_history_list(request->service->history, &request->who, before, limit + 1, &rows,
                               err);
    if (rc < 0)
        return rc;

    HW_AUTO(hw_json) *page = hw_json_new_object();
    hw_json *runs = hw_json_put(page, "runs", hw_json_new_array());
    const hw_json *last = NULL;
    for (hw_json *row = hw_json_first(rows); row && limit-- > 0; row = hw_json_next(row)) {
        HW_AUTO(http_job) *job =
            http_jobs_find(request->service->jobs, hw_json_get_text(row, "id", ""));
        hw_json *run = hw_json_append(runs, summarize(row, is_full(row), job));
        hw_json_put_text(run, "preview",
                         is_full(row) ? hw_json_get_text(row, "preview", NULL) : NULL);
        last = row;
    }
    hw_json_put(page, "next",
                hw_json_copy(last && hw_json_next(last) ? hw_json_get(last, "seq") : NULL));
    return http_reply_json(request, 200, page, err);
}

/* Of a run that has ended. */
static int add_outcome(hw_json *run, const hw_json *row, bool full, hw_error *err)
{
    HW_AUTO(hw_json) *result = NULL;
    if (http_result_parse(hw_json_get_text(row, "result", ""), &result, err) < 0)
        return -EIO;
    HW_JSON_EACH (member, result)
        if (full || strcmp(hw_json_key(member), "status") == 0)
            hw_json_put(run, hw_json_key(member), hw_json_copy(member));
    if (!full)
        hw_json_put(run, "calls",
                    hw_json_new_printed(hw_json_get_text(row, "redacted_calls", "[]")));
    return 0;
}

int http_get_run(http_request *request, hw_error *err)
{
    http_service *service = request->service;
    const char *id = request->parameters[0];
    HW_AUTO(hw_json) *right = NULL;
    HW_AUTO(hw_json) *row = NULL;
    int rc = http_history_find(service->history, &request->who, id, &right, err);
    /* In this order, since a job leaves the set only after its result is in the history. */
    HW_AUTO(http_job) *job = rc < 0 ? NULL : http_jobs_find(service->jobs, id);
    if (rc == 0)
        rc = http_reply_make_room(request, id, err);
    if (rc == 0)
        rc = http_history_read(service->history, id, &row, err);
    if (rc < 0)
        return rc;

    bool full = is_full(right);
    HW_AUTO(hw_json) *run = summarize(row, full, job);
    hw_json_put_text(run, "program", full ? hw_json_get_text(row, "program", NULL) : NULL);
    if (job && !hw_json_get_text(row, "status", NULL)) {
        HW_LOCK(&job->mutex);
        hw_json_put(run, "calls", hw_json_copy(job->redacted_calls));
    } else {
        rc = add_outcome(run, row, full, err);
    }
    return rc < 0 ? rc : http_reply_json(request, 200, run, err);
}

int http_delete_run(http_request *request, hw_error *err)
{
    HW_AUTO(http_job) *job = NULL;
    int rc = http_run_find_own(request, &job, err);
    if (job) {
        http_job_cancel(job);
        (void)http_job_await(job, CANCEL_WAIT_MS);
    }
    return rc < 0 ? rc : http_get_run(request, err);
}

/* A program chose the contents, so no browser may take them for a page of ours. */
int http_get_file(http_request *request, hw_error *err)
{
    HW_AUTO(http_job) *job = NULL;
    HW_AUTO_BUF hw_buf bytes = { 0 };
    int rc = http_run_find_own(request, &job, err);
    if (rc == 0)
        rc = http_reply_make_room(request, request->parameters[0], err);
    if (rc == 0)
        rc = http_history_read_file(request->service->history, request->parameters[0],
                                    request->parameters[1], &bytes, err);
    if (rc == 0)
        rc = http_reply(request, 200, "application/octet-stream", bytes.data, bytes.size, err);
    return rc < 0 ? rc : http_reply_header(request, "Content-Disposition", "attachment", err);
}

int http_post_call(http_request *request, hw_error *err)
{
    HW_AUTO(http_job) *job = NULL;
    HW_AUTO(hw_json) *answer = NULL;
    int rc = http_run_find_own(request, &job, err);
    if (rc == 0)
        rc = http_fields_read(request, HTTP_FOR_ANSWER, &answer, err);
    if (rc < 0)
        return rc;
    if (hw_json_count(answer) != 1)
        return hw_fail(err, -EINVAL, "the body needs one of `result`, `error` and `unknown`");
    if (!job)
        return hw_fail(err, -EALREADY, "the run has ended");
    if (strcmp(job->submitter, request->who.submitter) != 0)
        return hw_fail(err, -EPERM, "only the token that sent a run may answer its calls");
    rc = http_own_call_answer(job, request->parameters[1], answer, err);
    return rc < 0 ? rc : http_reply(request, 204, NULL, NULL, 0, err);
}
