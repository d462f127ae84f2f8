#include "cmd/hatchway/venue.h"

#include "cmd/hatchway/remote/remote.h"
#include "cmd/hatchway/runtime.h"

int cli_venue_open(cli_venue *venue, const cli_arguments *arguments, hw_error *err)
{
    if (arguments->values[CLI_OPTION_SERVER])
        return cli_remote_new(arguments, &venue->remote, err);
    if (arguments->values[CLI_OPTION_SERVER_CA])
        return hw_fail(err, -EINVAL, "--server-ca needs --server");
    return cli_runtime_open(arguments, &venue->runtime, err);
}

void cli_venue_clear(cli_venue *venue)
{
    hw_runtime_free(venue->runtime);
    cli_remote_free(venue->remote);
}

static int perform_here(hw_runtime *runtime, cli_job job, cli_events *events, char **result_json,
                        hw_error *err)
{
    static __typeof__(hw_runtime_run) *const functions[] = {
        [CLI_JOB_RUN] = hw_runtime_run,
        [CLI_JOB_ASK] = hw_runtime_ask,
        [CLI_JOB_APPLY] = hw_runtime_apply,
    };
    hw_hooks hooks;
    int rc = cli_events_hooks(events, &hooks, err);
    return rc < 0 ? rc
                  : functions[job.kind](runtime, job.text, job.options, &hooks, result_json, err);
}

int cli_venue_perform(cli_venue *venue, cli_job job, cli_events *events, char **result_json,
                      int64_t *elapsed_ms, hw_error *err)
{
    int64_t start_ns = hw_now_ns();
    int rc = venue->remote ? cli_remote_perform(venue->remote, job, events, result_json, err)
                           : perform_here(venue->runtime, job, events, result_json, err);
    *elapsed_ms = (hw_now_ns() - start_ns) / HW_NS_PER_MS;
    return rc;
}
