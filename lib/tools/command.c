/* Command tools: arguments as JSON on standard input, the result on standard output. */
#include <string.h>

#include "base/os/process.h"
#include "tools/common/common.h"
#include "tools/tool.h"

/* Of a failed tool's standard error, the end says the most. */
#define COMPLAINT_SIZE 800

static void fill_environment(hw_environment *env, const hw_tool *tool,
                             const hw_invocation *invocation)
{
    const hw_principal *principal = invocation->principal;
    hw_environment_init(env, tool->config->env);
    hw_environment_set(env, hw_format("HATCHWAY_TOOL=%s", tool->config->name));
    hw_environment_set(env, hw_format("HATCHWAY_CALLER=%s", principal->caller));
    hw_environment_set(env, hw_format("HATCHWAY_CONTEXT=%s", principal->context_text));
    hw_environment_set(env, hw_format("HATCHWAY_RUN_ID=%s", principal->run_id));
    hw_environment_set(env, hw_format("HATCHWAY_CALL_ID=%s", invocation->call_id));
    if (invocation->traceparent)
        hw_environment_set(env, hw_format("TRACEPARENT=%s", invocation->traceparent));
    if (invocation->tracestate)
        hw_environment_set(env, hw_format("TRACESTATE=%s", invocation->tracestate));
}

static int run(const hw_tool *tool, const hw_invocation *invocation, hw_process_result *result,
               hw_error *err)
{
    HW_AUTO_ENVIRONMENT hw_environment env = { 0 };
    fill_environment(&env, tool, invocation);
    if (tool->file_results) {
        const char *folder = hw_invocation_folder(invocation, err);
        if (!folder)
            return -EIO;
        hw_environment_set(&env, hw_format("HATCHWAY_CALL_FOLDER=%s", folder));
    }
    HW_AUTO_FREE char *input = hw_format("%s\n", invocation->arguments);
    if (env.failed || !input)
        return hw_fail_memory(err);

    hw_process_spec spec = {
        .argv = tool->config->command,
        .env = (const char *const *)env.entries,
        .folder = tool->settings->folder,
        .input = input,
        .input_size = strlen(input),
        .output_limit = (size_t)tool->settings->sandbox.max_message_bytes,
        .share = invocation->share,
        /* Any other would be cut off halfway through its changes. */
        .stops_at_limit = tool->config->effect == HW_EFFECT_READ,
    };
    return hw_process_run(&spec, invocation->deadline, result, err);
}

static int read_value(const hw_tool *tool, hw_buf *output, hw_json **value, hw_error *why)
{
    int rc = hw_tool_result_read(tool, output, value, why);
    if (rc != -ENOMSG)
        return rc;
    const char *text = hw_buf_text(output);
    size_t size = output->size;
    size -= size > 0 && text[size - 1] == '\n';
    size -= size > 0 && text[size - 1] == '\r';
    *value = hw_json_new_bytes(text, size);
    return *value ? 0 : hw_fail_memory(why);
}

static void explain_exit(const hw_process_result *result, hw_error *why)
{
    const hw_buf *said = result->errors.size > 0 ? &result->errors : &result->output;
    size_t size = said->size;
    while (size > 0 && (unsigned char)said->data[size - 1] <= ' ')
        size--;
    size_t skipped = size > COMPLAINT_SIZE ? size - COMPLAINT_SIZE : 0;
    hw_error_set(why, "exit status %d%s%s%.*s", result->exit_code, size ? ": " : "",
                 skipped ? "..." : "", (int)(size - skipped), hw_buf_text(said) + skipped);
}

static hw_tool_ending invoke(const hw_tool *tool, const hw_invocation *invocation, hw_json **value,
                             hw_error *why)
{
    HW_AUTO_PROCESS hw_process_result result = { 0 };
    int rc = run(tool, invocation, &result, why);
    if (result.output_cut && (rc == -EFBIG || rc == -ETIMEDOUT))
        hw_error_set(why,
                     "the tool was killed, having printed over %s; sandbox.max_message raises that",
                     hw_size_text(tool->settings->sandbox.max_message_bytes).text);
    else if (rc == -ETIMEDOUT)
        hw_error_set(why, "the tool was killed after %s; its `timeout` setting raises that",
                     hw_duration_text(tool->config->timeout_ms).text);
    else if (rc == -ECANCELED)
        hw_error_set(why, "the tool was killed, because the run ended");
    else if (rc == 0 && result.signal)
        hw_error_set(why, "the tool was killed by signal %d", result.signal);
    if (rc < 0 || result.signal)
        return result.started ? HW_TOOL_LOST : HW_TOOL_NOT_RUN;

    if (result.exit_code != 0) {
        explain_exit(&result, why);
        return hw_ending_of_command(result.exit_code, hw_buf_text(&result.errors));
    }
    if (result.output_cut)
        return hw_fail(why, HW_TOOL_LOST,
                       "the tool ran, but its result is over %s; raise sandbox.max_message",
                       hw_size_text(tool->settings->sandbox.max_message_bytes).text);
    return hw_ending_of_reading(read_value(tool, &result.output, value, why));
}

const hw_tool_ops hw_command_tool = { .invoke = invoke };
