/* Callback tools: the embedder's own C functions. */
#include <string.h>

#include "tools/common/common.h"

struct hw_call {
    const hw_tool *tool;
    const hw_invocation *invocation;
    hw_tool_ending ending;
    hw_json *value;
    hw_error *why;
};

const char *hw_call_tool(const hw_call *call)
{
    return call->tool->config->name;
}

const char *hw_call_effect(const hw_call *call)
{
    return hw_effect_name(call->tool->config->effect);
}

const char *hw_call_arguments(const hw_call *call)
{
    return call->invocation->arguments;
}

const char *hw_call_caller(const hw_call *call)
{
    return call->invocation->principal->caller;
}

const char *hw_call_context(const hw_call *call)
{
    return call->invocation->principal->context_text;
}

const char *hw_call_id(const hw_call *call)
{
    return call->invocation->call_id;
}

void *hw_call_run_data(const hw_call *call)
{
    return call->invocation->principal->run_data;
}

hw_deadline hw_call_deadline(const hw_call *call)
{
    return call->invocation->deadline;
}

int hw_call_is_cancelled(const hw_call *call)
{
    return hw_deadline_check(call->invocation->deadline) < 0;
}

int hw_call_return(hw_call *call, const char *json)
{
    int64_t limit = call->tool->settings->sandbox.max_message_bytes;
    hw_json_free(HW_TAKE(call->value));
    /* The tool has had its effect, though the program will not learn what it was. */
    call->ending = HW_TOOL_LOST;
    if (json && strlen(json) > (size_t)limit)
        return hw_fail(call->why, -EINVAL,
                       "the tool ran, but its result is over %s; raise sandbox.max_message",
                       hw_size_text(limit).text);
    const char *text = json ? json : "null";
    size_t size = strlen(text);
    const hw_invocation *invocation = call->invocation;
    if (hw_share_await(invocation->share, HW_RESULT_COPIES * size, invocation->deadline,
                       call->why) < 0 ||
        hw_tool_result_parse(call->tool, text, size, &call->value, call->why) < 0)
        return -EINVAL;
    call->ending = HW_TOOL_RETURNED;
    return 0;
}

void hw_call_fail(hw_call *call, const char *message)
{
    hw_json_free(HW_TAKE(call->value));
    hw_error_set(call->why, "%s", message ? message : "the tool failed");
    /* A tool that gives up because it was told to may have got halfway. */
    call->ending = hw_call_is_cancelled(call) ? HW_TOOL_LOST : HW_TOOL_FAILED;
}

void hw_call_fail_unknown(hw_call *call, const char *message)
{
    hw_call_fail(call, message ? message : "the tool's end was not seen");
    call->ending = HW_TOOL_LOST;
}

static hw_tool_ending invoke(const hw_tool *tool, const hw_invocation *invocation, hw_json **value,
                             hw_error *why)
{
    hw_call call = { tool, invocation, HW_TOOL_RETURNED, NULL, why };
    if (tool->config->is_own)
        invocation->principal->on_call(&call, invocation->principal->run_data);
    else
        tool->config->callback(&call, tool->config->callback_data);
    if (call.ending != HW_TOOL_RETURNED)
        return call.ending;
    if (!call.value && hw_call_is_cancelled(&call))
        return hw_fail(why, HW_TOOL_LOST, "the tool was cancelled, and gave no result");
    *value = call.value ? call.value : hw_json_new_null();
    return *value ? HW_TOOL_RETURNED : hw_fail(why, HW_TOOL_LOST, "out of memory");
}

const hw_tool_ops hw_callback_tool = { .invoke = invoke };
