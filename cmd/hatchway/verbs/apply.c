#include "cmd/hatchway/outcome.h"
#include "cmd/hatchway/plan_file.h"
#include "cmd/hatchway/runtime.h"
#include "cmd/hatchway/venue.h"

static int compose_options(const cli_arguments *arguments, char **out, hw_error *err)
{
    HW_AUTO(hw_json) *options = hw_json_new_object();
    if (arguments->values[CLI_OPTION_NO_RECHECK])
        hw_json_put_bool(options, "recheck", false);
    return cli_runtime_options(arguments, options, out, err);
}

static int execute(const cli_arguments *arguments, cli_events *events, char **result_json,
                   int64_t *elapsed_ms, hw_error *err)
{
    HW_AUTO_FREE char *options = NULL;
    CLI_AUTO_VENUE cli_venue venue = { 0 };
    HW_AUTO_BUF hw_buf plan = { 0 };
    int rc = compose_options(arguments, &options, err);
    if (rc == 0)
        rc = cli_venue_open(&venue, arguments, err);
    if (rc == 0)
        rc = cli_plan_file_read(arguments->operand, &plan, err);
    cli_job job = { CLI_JOB_APPLY, hw_buf_text(&plan), options };
    return rc < 0 ? rc : cli_venue_perform(&venue, job, events, result_json, elapsed_ms, err);
}

static int apply(cli_console *console, const cli_arguments *arguments)
{
    cli_events events = { .console = console };
    HW_AUTO(cli_reply) *json = NULL;
    HW_AUTO(hw_json) *result = NULL;
    int64_t elapsed_ms = 0;
    hw_error err;
    int rc = execute(arguments, &events, &json, &elapsed_ms, &err);
    if (rc == 0)
        rc = hw_json_parse_text(json, &result, &err);
    if (rc < 0)
        return cli_console_fail(console, rc, &err);

    cli_outcome_report(&events, result, elapsed_ms);
    if (arguments->values[CLI_OPTION_JSON])
        cli_console_print_json(console, json);
    return cli_outcome_exit_code(result);
}

const cli_verb cli_verb_apply = {
    .name = "apply",
    .operand = "FILE",
    .needs_operand = true,
    .options = CLI_OPTIONS_APPLY | CLI_OPTIONS_CAP | CLI_OPTIONS_CALLER | CLI_OPTIONS_REMOTE |
               CLI_OPTIONS_COMMON,
    .summary = "make the calls of a plan, after one review",
    .details = "Shows the calls that `run --plan FILE` recorded, asks the reviewer once,\n"
               "and makes exactly those, in order. First the plan's reads are made again, and a\n"
               "changed answer refuses it. It needs the same caller and tools, and no engine.\n"
               "\n"
               "It stops at the first failure. Applying the plan again asks about the rest, and\n"
               "never repeats a finished call.\n"
               "\n"
               "Exit codes are those of `run`. A plan that is forged, expired, another caller's\n"
               "or made for other tools gives 2.",
    .main = apply,
};
