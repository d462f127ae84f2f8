#include "lib/server/http/mcp/foreman.h"

#include <string.h>

#include "lib/server/http/conceal.h"
#include "lib/server/http/job.h"

typedef struct shift {
    const mcp_work *work;
    char *result; /* as the library gave it, with the files that the job moves to the history */
} shift;

static void tell_both(const char *type, const char *data, size_t size, void *user_data)
{
    const http_job *job = user_data;
    const mcp_work *work = ((shift *)job->context)->work;
    http_feed_on_event(type, data, size, user_data);
    work->on_event(type, data, size, work->context);
}

static int perform(http_job *job, const hw_hooks *hooks, char **result, hw_error *err)
{
    shift *s = job->context;
    hw_hooks both = *hooks;
    both.on_event = tell_both;
    int rc = s->work->perform(s->work->context, &both, result, err);
    if (rc == 0)
        s->result = http_conceal_in_text(job->service, *result) ?: strdup(*result);
    return rc;
}

static int book(void *service, const hw_json *options, const char *code, void **booking,
                hw_id *run_id, hw_error *err)
{
    static const http_job_kind kind = { "run", HTTP_FOR_RUN, "code", perform };
    HW_AUTO(hw_json) *fields = hw_json_copy(options);
    hw_json_put_text(fields, "code", code);
    http_job *job = NULL;
    int rc = http_job_new(service, &kind, fields, NULL, &job, err);
    if (rc < 0)
        return rc;
    *booking = job;
    *run_id = job->id;
    return 0;
}

static int carry_out(void *booking, const mcp_work *work, char **result, hw_error *err)
{
    http_job *job = booking;
    int rc = http_job_admit(job, &(http_key){ 0 }, err);
    if (rc < 0)
        return hw_wrap(err, rc, "nothing was run");
    shift s = { .work = work };
    job->context = &s;
    http_job_carry_out(job);
    job->context = NULL;
    if (job->refused)
        return hw_fail(err, job->rc, "%s", job->why.message);
    /* One that was cancelled in the queue has only the job's own result. */
    *result = s.result || !job->result ? s.result : strdup(job->result);
    return *result ? 0 : hw_fail_memory(err);
}

static void cancel(void *booking)
{
    http_job_cancel(booking);
}

static void release(void *booking)
{
    http_job_release(booking);
}

const mcp_foreman http_mcp_foreman = { book, carry_out, cancel, release };
