#include "lib/server/mcp/attend.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "lib/server/mcp/question.h"
#include "lib/server/mcp/report.h"

#define TICK_MS 250
#define HEARTBEAT_MS 5000
/* For approvals from several threads to gather, and for a quick reviewer to answer. */
#define GRACE_MS 1000
/* The official SDKs fail a call that asks more than ten times. */
#define MAX_ROUNDS 8

typedef struct vigil {
    mcp_request *request;
    mcp_job *job;
    mcp_view view;
    int64_t patient_until_ms;
    hw_json *asked;
    struct {
        int64_t count, at_ms, calls;
        size_t approvals;
    } reported;
} vigil;

static int64_t now_ms(void)
{
    return hw_now_ns() / HW_NS_PER_MS;
}

/* Also when nothing has changed: a client may restart its timeout on each. */
static void report_progress(vigil *v)
{
    const hw_json *token = hw_json_get_path(v->request->params, "_meta.progressToken");
    size_t approvals = hw_json_count(v->view.approvals);
    bool changed = v->view.calls != v->reported.calls || approvals != v->reported.approvals;
    if ((!hw_json_text(token) && !hw_json_digits(token)) ||
        (v->reported.count && now_ms() - v->reported.at_ms < (changed ? TICK_MS : HEARTBEAT_MS)))
        return;
    v->reported.at_ms = now_ms();
    v->reported.calls = v->view.calls;
    v->reported.approvals = approvals;

    char message[80];
    (void)snprintf(message, sizeof message, "%s; tool calls so far: %" PRId64,
                   approvals ? "waiting for approval" : "running", v->view.calls);
    hw_json *params = hw_json_new_object();
    hw_json_put(params, "progressToken", hw_json_copy(token));
    hw_json_put_int(params, "progress", ++v->reported.count);
    hw_json_put_text(params, "message", message);
    mcp_sink_send(v->request->sink, hw_rpc_notification("notifications/progress", params));
}

static bool has_questions(const vigil *v)
{
    HW_JSON_EACH (approval, v->view.approvals)
        if (mcp_question_is_possible(v->request, approval))
            return true;
    return false;
}

/* Nobody knows of a request in the queue until the model says so. A handler has been told. */
static bool is_overdue(const vigil *v)
{
    if (!hw_json_first(v->view.approvals)) /* a client's timeout must not cancel an approved run */
        return mcp_job_notes(v->job)->has_ticket && now_ms() >= v->patient_until_ms;
    HW_JSON_EACH (approval, v->view.approvals) {
        int64_t due_ms = hw_json_int(hw_json_get(approval, "since_ms"), 0) + GRACE_MS;
        if (hw_json_get(approval, "told") || !mcp_report_is_queued(approval))
            due_ms = MAX(due_ms, v->patient_until_ms);
        if (now_ms() >= due_ms)
            return true;
    }
    return false;
}

static hw_json *give_ticket(vigil *v)
{
    mcp_job_notes(v->job)->has_ticket = true;
    mcp_job_mark_told(v->job, &v->view);
    return mcp_report_pause(v->request, &v->view, has_questions(v));
}

/* The answer to give while the run is paused, or NULL to wait on. */
static hw_json *answer_early(vigil *v)
{
    bool stateless = v->request->revision->stateless;
    if (!stateless)
        mcp_question_update(v->request, v->asked, v->view.approvals);
    if (!has_questions(v))
        return is_overdue(v) ? give_ticket(v) : NULL;
    if (!stateless)
        return NULL;
    return mcp_job_notes(v->job)->rounds < MAX_ROUNDS
               ? mcp_question_result(v->request, v->job, &v->view)
               : give_ticket(v);
}

static hw_json *collect(vigil *v)
{
    hw_json *result = NULL;
    hw_error err;
    if (mcp_job_collect(v->job, &result, &err) < 0)
        return mcp_report_text(err.message, true);
    return mcp_report_result(v->request->revision, result);
}

static hw_json *keep(vigil *v)
{
    for (;;) {
        report_progress(v);
        mcp_job_watch(v->job, v->request, TICK_MS, &v->view);
        if (v->view.unwanted) {
            mcp_job_abandon(v->job);
            return mcp_report_text("the run was cancelled", true);
        }
        if (v->view.ended)
            return collect(v);
        hw_json *answer = answer_early(v);
        if (answer) {
            mcp_job_park(v->job);
            return answer;
        }
    }
}

hw_json *mcp_attend(mcp_request *request, mcp_job *job, int64_t patience_ms)
{
    vigil v = {
        .request = request,
        .job = job,
        .patient_until_ms = now_ms() + patience_ms,
        .asked = hw_json_new_object(),
    };
    hw_json *result = keep(&v);
    mcp_question_update(request, v.asked, NULL);
    hw_json_free(v.asked);
    hw_json_free(v.view.approvals);
    return result;
}
