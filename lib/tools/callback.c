/* Callback tools: the embedder's own C functions. */
#include <string.h>

#include "tools/common/common.h"

struct hw_call {
    const hw_tool *tool;
    const hw_invocation *invocation;
    hw_tool_ending ending;
    hw_json *value;
    hw_json *value_types;
    char *types; /* of the arguments, printed */
    char *files; /* likewise */
    hw_error *why;
};

static void call_clear(hw_call *call)
{
    hw_json_free(call->value);
    hw_json_free(call->value_types);
    free(call->types);
    free(call->files);
}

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

const char *hw_call_types(const hw_call *call)
{
    return call->types ?: "[]";
}

const char *hw_call_files(const hw_call *call)
{
    return call->files ?: "{}";
}

int hw_call_accepts_arrow(const hw_call *call)
{
    return call->invocation->accepts_arrow;
}

const char *hw_call_folder(hw_call *call)
{
    return hw_invocation_folder(call->invocation, NULL);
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

const char *hw_call_traceparent(const hw_call *call)
{
    return call->invocation->traceparent ?: "";
}

const char *hw_call_tracestate(const hw_call *call)
{
    return call->invocation->tracestate ?: "";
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
    hw_json_free(HW_TAKE(call->value_types));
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
        hw_tool_result_parse(text, size, &call->value, call->why) < 0)
        return -EINVAL;
    call->ending = HW_TOOL_RETURNED;
    return 0;
}

int hw_call_return_types(hw_call *call, const char *json)
{
    if (call->ending != HW_TOOL_RETURNED)
        return -EINVAL;
    hw_json_free(HW_TAKE(call->value_types));
    int64_t limit = call->tool->settings->sandbox.max_message_bytes;
    size_t size = json ? strlen(json) : 0;
    int rc = size > (size_t)limit
                 ? hw_fail(call->why, -E2BIG, "they are over %s; raise sandbox.max_message",
                           hw_size_text(limit).text)
                 : hw_json_parse(json ?: "", size, NULL, &call->value_types, call->why);
    if (rc == 0 && !hw_json_is(call->value_types, HW_JSON_ARRAY))
        rc = hw_fail(call->why, -EINVAL, "they are not a list");
    if (rc == 0)
        return 0;
    call->ending = HW_TOOL_LOST;
    return hw_wrap(call->why, -EINVAL, "the tool ran, but the types of its result are refused");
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

void hw_call_needs_approval(hw_call *call, const char *reason)
{
    hw_call_fail(call, reason && *reason ? reason : "the tool needs approval");
    call->ending = call->invocation->is_approved ? HW_TOOL_NOT_RUN : HW_TOOL_ASKED;
}

int hw_call_is_approved(const hw_call *call)
{
    return call->invocation->is_approved;
}

static hw_tool_ending invoke(const hw_tool *tool, const hw_invocation *invocation, hw_json **value,
                             hw_error *why)
{
    __attribute__((cleanup(call_clear))) hw_call call = {
        .tool = tool,
        .invocation = invocation,
        .ending = HW_TOOL_RETURNED,
        .why = why,
    };
    if (hw_json_first(invocation->files) && !(call.files = hw_json_print(invocation->files)))
        return hw_fail(why, HW_TOOL_NOT_RUN, "out of memory");
    if (invocation->types && !(call.types = hw_json_print(invocation->types)))
        return hw_fail(why, HW_TOOL_NOT_RUN, "out of memory");
    if (tool->config->is_own)
        invocation->principal->on_call(&call, invocation->principal->run_data);
    else
        tool->config->callback(&call, tool->config->callback_data);
    if (call.ending != HW_TOOL_RETURNED)
        return call.ending;
    if (!call.value && hw_call_is_cancelled(&call))
        return hw_fail(why, HW_TOOL_LOST, "the tool was cancelled, and gave no result");
    if (hw_json_first(call.value_types)) {
        *invocation->extras = hw_json_new_object();
        if (!hw_json_put(*invocation->extras, "types", HW_TAKE(call.value_types)))
            return hw_fail(why, HW_TOOL_LOST, "out of memory");
    }
    *value = call.value ? HW_TAKE(call.value) : hw_json_new_null();
    return *value ? HW_TOOL_RETURNED : hw_fail(why, HW_TOOL_LOST, "out of memory");
}

const hw_tool_ops hw_callback_tool = { .invoke = invoke };
