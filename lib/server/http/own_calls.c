/* Calls to the tools that a caller brought: out as an event, and back as a request. */
#include <string.h>

#include "base/os/deadline.h"
#include "lib/server/http/job.h"

#define LOOK_EVERY_MS 50

/* On the stack of the thread that waits for it, and listed until it is answered or given up. */
typedef struct http_own_call {
    LIST_ENTRY(http_own_call) link;
    hw_call *call;
    bool answered;
} own_call;

static char *describe(const hw_call *call)
{
    HW_AUTO(hw_json) *event = hw_json_new_object();
    hw_json_put_text(event, "call_id", hw_call_id(call));
    hw_json_put_text(event, "tool", hw_call_tool(call));
    hw_json_put(event, "arguments", hw_json_new_printed(hw_call_arguments(call)));
    return hw_json_print(event);
}

void http_own_call_relay(hw_call *call, void *user_data)
{
    http_job *job = user_data;
    HW_AUTO_FREE char *event = describe(call);
    own_call waiting = { .call = call };
    HW_LOCK(&job->mutex);
    if (!http_feed_add(job, "tool_call", event)) {
        hw_call_fail(call, "the call was not sent: the run's events have no room left");
        return;
    }
    LIST_INSERT_HEAD(&job->own_calls, &waiting, link);
    while (!waiting.answered && !hw_call_is_cancelled(call))
        (void)hw_cond_wait_ms(&job->changed, &job->mutex, LOOK_EVERY_MS);
    LIST_REMOVE(&waiting, link);
    if (!waiting.answered)
        hw_call_fail_unknown(
            call, "the caller did not answer before the tool's timeout or the run's end");
}

int http_own_call_answer(http_job *job, const char *call_id, const hw_json *answer, hw_error *err)
{
    const char *unknown = hw_json_get_text(answer, "unknown", NULL);
    const char *error = hw_json_get_text(answer, "error", unknown);
    HW_AUTO_FREE char *result = error ? NULL : hw_json_print(hw_json_get(answer, "result"));
    if (!error && !result)
        return hw_fail_memory(err);

    HW_LOCK(&job->mutex);
    own_call *waiting = LIST_FIRST(&job->own_calls);
    while (waiting && strcmp(hw_call_id(waiting->call), call_id) != 0)
        waiting = LIST_NEXT(waiting, link);
    if (!waiting || waiting->answered || hw_call_is_cancelled(waiting->call))
        return hw_fail(err, -EALREADY,
                       "no such call waits for an answer: it has one, or its time is up");
    waiting->answered = true;
    pthread_cond_broadcast(&job->changed);
    if (!error && hw_call_return(waiting->call, result) < 0)
        return hw_fail(err, -EINVAL,
                       "the result nests too deeply, so the call's outcome is unknown");
    if (error)
        (unknown ? hw_call_fail_unknown : hw_call_fail)(waiting->call, error);
    return 0;
}
