#include "cmd/hatchway/outcome.h"
#include "cmd/hatchway/plan_file.h"
#include "cmd/hatchway/program.h"
#include "cmd/hatchway/runtime.h"
#include "cmd/hatchway/venue.h"

static int compose_options(const cli_arguments *arguments, char **out, hw_error *err)
{
    HW_AUTO(hw_json) *options = hw_json_new_object();
    hw_json_put_text(options, "filename", cli_program_name(arguments->operand));
    int rc = cli_plan_or_resume(arguments, options, err);
    return rc < 0 ? rc : cli_runtime_options(arguments, options, out, err);
}

static int execute(const cli_arguments *arguments, cli_events *events, char **result_json,
                   int64_t *elapsed_ms, hw_error *err)
{
    HW_AUTO_FREE char *options = NULL;
    CLI_AUTO_VENUE cli_venue venue = { 0 };
    HW_AUTO_BUF hw_buf code = { 0 };
    int rc = compose_options(arguments, &options, err);
    if (rc == 0)
        rc = cli_venue_open(&venue, arguments, err);
    if (rc == 0)
        rc = cli_program_read(arguments->operand, &code, err);
    cli_job job = { CLI_JOB_RUN, hw_buf_text(&code), options };
    return rc < 0 ? rc : cli_venue_perform(&venue, job, events, result_json, elapsed_ms, err);
}

static int run(cli_console *console, const cli_arguments *arguments)
{
    return cli_outcome_of(console, arguments, execute);
}

const cli_verb cli_verb_run = {
    .name = "run",
    .operand = "PROGRAM|-",
    .needs_operand = true,
    .options = CLI_OPTIONS_RUN | CLI_OPTIONS_FILES | CLI_OPTIONS_CAP | CLI_OPTIONS_CALLER |
               CLI_OPTIONS_CONTEXT | CLI_OPTIONS_REMOTE | CLI_OPTIONS_COMMON,
    .summary = "run a Python program in a fresh sandbox",
    .details = "Runs a Python program, from a file or standard input, in a fresh sandbox. Its\n"
               "output is passed on as it comes. The run's id, each tool call, the program's\n"
               "value and a summary go to stderr.\n"
               "\n"
               "--resume answers each change that the earlier run completed from its recorded\n"
               "result, also after a crash. It takes the same --caller. --plan changes nothing:\n"
               "if the run ends ok, FILE holds its calls for `hatchway apply`.\n"
               "\n"
               "--server runs it on `hatchway serve`, under that service's settings, with the\n"
               "token in $HATCHWAY_TOKEN. --timeout and --max-tool-calls can only tighten them.\n"
               "\n"
               "Exit codes:\n"
               "    0  ok                              124  timeout\n"
               "    1  the program raised an error     125  the sandbox failed\n"
               "    2  wrong usage or configuration    130  cancelled\n"
               "    3  stopped, or out of memory",
    .main = run,
};
