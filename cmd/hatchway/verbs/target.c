#include "cmd/hatchway/verbs/target.h"

#include "cmd/hatchway/common/runtime.h"

int cli_target_open(cli_target *target, const cli_arguments *arguments, hw_error *err)
{
    if (arguments->values[CLI_OPTION_SERVER])
        return cli_remote_new(arguments, &target->remote, err);
    if (arguments->values[CLI_OPTION_SERVER_CA])
        return hw_fail(err, -EINVAL, "--server-ca needs --server");
    return cli_runtime_open(arguments, &target->runtime, err);
}

void cli_target_clear(cli_target *target)
{
    hw_conversation_free(target->conversation);
    hw_json_free(target->standing);
    hw_runtime_free(target->runtime);
    cli_remote_free(target->remote);
}

static int perform_here(const cli_target *target, cli_submission submission, cli_events *events,
                        char **result_json, hw_error *err)
{
    static __typeof__(hw_runtime_run) *const functions[] = {
        [CLI_SUBMIT_RUN] = hw_runtime_run,
        [CLI_SUBMIT_ASK] = hw_runtime_ask,
        [CLI_SUBMIT_APPLY] = hw_runtime_apply,
        [CLI_SUBMIT_CONTINUATION] = hw_runtime_continue,
    };
    hw_hooks hooks;
    int rc = cli_events_hooks(events, &hooks, err);
    if (rc < 0)
        return rc;
    events->shutdown.runtime = target->runtime;
    if (submission.kind == CLI_SUBMIT_CONTINUATION)
        cli_shutdown_arm(&events->shutdown);
    if (target->conversation)
        rc = hw_conversation_ask(target->conversation, submission.text, submission.options, &hooks,
                                 result_json, err);
    else
        rc = functions[submission.kind](target->runtime, submission.text, submission.options,
                                        &hooks, result_json, err);
    cli_shutdown_disarm(&events->shutdown);
    return rc;
}

int cli_target_perform(cli_target *target, cli_submission submission, cli_events *events,
                       char **result_json, int64_t *elapsed_ms, hw_error *err)
{
    int64_t start_ns = hw_now_ns();
    int rc = target->remote
                 ? cli_remote_perform(target->remote, submission, events, result_json, err)
                 : perform_here(target, submission, events, result_json, err);
    *elapsed_ms = (hw_now_ns() - start_ns) / HW_NS_PER_MS;
    return rc;
}

int cli_target_begin_conversation(cli_target *target, const hw_json *options, hw_error *err)
{
    if (target->remote) {
        target->standing = hw_json_copy(options);
        return target->standing ? 0 : hw_fail_memory(err);
    }
    HW_AUTO_FREE char *text = hw_json_print(options);
    return text ? hw_conversation_new(target->runtime, text, &target->conversation, err)
                : hw_fail_memory(err);
}

/* A service knows a conversation only by its last task. */
static int address_service(cli_target *target, const cli_arguments *arguments, const char *after,
                           hw_json *options, hw_error *err)
{
    HW_JSON_EACH (option, target->standing)
        hw_json_put(options, hw_json_key(option), hw_json_copy(option));
    hw_json_put_bool(options, "chat", true);
    if (after)
        hw_json_put_text(options, "continue", after);
    cli_remote *fresh = NULL;
    int rc = cli_remote_new(arguments, &fresh, err);
    if (rc < 0)
        return rc;
    cli_remote_free(target->remote);
    target->remote = fresh;
    return 0;
}

int cli_target_converse(cli_target *target, const cli_arguments *arguments, cli_message message,
                        cli_events *events, char **result_json, int64_t *elapsed_ms, hw_error *err)
{
    HW_AUTO(hw_json) *options = hw_json_copy(message.options);
    int rc = target->remote ? address_service(target, arguments, message.after, options, err) : 0;
    if (rc < 0)
        return rc;
    HW_AUTO_FREE char *text = hw_json_print(options);
    cli_submission submission = { CLI_SUBMIT_ASK, message.text, text };
    return text ? cli_target_perform(target, submission, events, result_json, elapsed_ms, err)
                : hw_fail_memory(err);
}
