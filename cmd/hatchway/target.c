#include "cmd/hatchway/target.h"

#include "cmd/hatchway/remote/remote.h"
#include "cmd/hatchway/runtime.h"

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
    hw_runtime_free(target->runtime);
    cli_remote_free(target->remote);
}

static int perform_here(hw_runtime *runtime, cli_submission submission, cli_events *events,
                        char **result_json, hw_error *err)
{
    static __typeof__(hw_runtime_run) *const functions[] = {
        [CLI_SUBMIT_RUN] = hw_runtime_run,
        [CLI_SUBMIT_ASK] = hw_runtime_ask,
        [CLI_SUBMIT_APPLY] = hw_runtime_apply,
    };
    hw_hooks hooks;
    int rc = cli_events_hooks(events, &hooks, err);
    return rc < 0 ? rc
                  : functions[submission.kind](runtime, submission.text, submission.options, &hooks,
                                               result_json, err);
}

int cli_target_perform(cli_target *target, cli_submission submission, cli_events *events,
                       char **result_json, int64_t *elapsed_ms, hw_error *err)
{
    int64_t start_ns = hw_now_ns();
    int rc = target->remote
                 ? cli_remote_perform(target->remote, submission, events, result_json, err)
                 : perform_here(target->runtime, submission, events, result_json, err);
    *elapsed_ms = (hw_now_ns() - start_ns) / HW_NS_PER_MS;
    return rc;
}
