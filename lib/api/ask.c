/* Tasks for the agent: checks what the embedder gave, and passes it on. */
#include <string.h>

#include "agent/agent.h"
#include "api/operation.h"
#include "api/options.h"
#include "base/text.h"

#define LONGEST_TASK ((size_t)1 << 20)

static int check_task(const char *task, hw_error *err)
{
    size_t size = strlen(task);
    size_t valid = hw_utf8_valid_size(task, size);
    if (valid < size)
        return hw_fail(err, -EINVAL, "the task is not valid UTF-8, at byte %zu", valid);
    if (size > LONGEST_TASK)
        return hw_fail(err, -EINVAL, "the task is over 1MiB; give data as an input file");
    return task[strspn(task, " \t\r\n")] ? 0 : hw_fail(err, -EINVAL, "the task is empty");
}

int hw_runtime_ask(hw_runtime *runtime, const char *task, const char *options_json,
                   const hw_hooks *hooks, char **result_json, hw_error *err)
{
    if (!runtime || !task || !result_json)
        return hw_fail(err, -EINVAL,
                       "hw_runtime_ask needs a runtime, a task and a place for its result");
    HW_AUTO(hw_json) *options = NULL;
    HW_AUTO_OPERATION hw_operation operation = { 0 };
    int rc = check_task(task, err);
    if (rc == 0)
        rc = hw_options_read(runtime, HW_OPTIONS_TASK, options_json, &options, err);
    if (rc == 0)
        rc = hw_operation_init(&operation, hooks, err);
    if (rc < 0)
        return rc;

    hw_ask_request request = {
        .task = task,
        .run = hw_request_of("", options, options),
        .check_answer = hooks ? hooks->check_answer : NULL,
    };
    if (hw_operation_serve(&operation, &request.run, err) < 0)
        return -EINVAL;
    HW_AUTO(hw_json) *result = NULL;
    rc = hw_ask(runtime, &request, operation.control, &result, err);
    return rc < 0 ? rc : hw_operation_return(result, result_json, err);
}
