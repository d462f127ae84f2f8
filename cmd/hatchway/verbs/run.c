#include "base/deadline.h"
#include "cmd/hatchway/outcome.h"
#include "cmd/hatchway/plan_file.h"
#include "cmd/hatchway/program.h"
#include "cmd/hatchway/runtime.h"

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
    HW_AUTO(hw_runtime) *runtime = NULL;
    HW_AUTO_BUF hw_buf code = { 0 };
    hw_hooks hooks;
    int rc = compose_options(arguments, &options, err);
    if (rc == 0)
        rc = cli_runtime_open(arguments, &runtime, err);
    if (rc == 0)
        rc = cli_program_read(arguments->operand, &code, err);
    /* Only now: while the program is still being typed, Ctrl-C should simply end us. */
    if (rc == 0)
        rc = cli_events_hooks(events, &hooks, err);
    if (rc < 0)
        return rc;

    int64_t start_ns = hw_now_ns();
    rc = hw_runtime_run(runtime, hw_buf_text(&code), options, &hooks, result_json, err);
    *elapsed_ms = (hw_now_ns() - start_ns) / HW_NS_PER_MS;
    return rc;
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
               CLI_OPTIONS_CONTEXT | CLI_OPTIONS_COMMON,
    .summary = "run a Python program in a fresh sandbox",
    .details = "Runs a Python program, from a file or standard input, in a fresh sandbox. Its\n"
               "output is passed on as it comes. The run's id, each tool call, the program's\n"
               "value and a summary go to stderr.\n"
               "\n"
               "--resume answers each change that the earlier run completed from its recorded\n"
               "result, also after a crash. It takes the same --caller. --plan changes nothing:\n"
               "if the run ends ok, FILE holds its calls for `hatchway apply`.\n"
               "\n"
               "Exit codes:\n"
               "    0  ok                              124  timeout\n"
               "    1  the program raised an error     125  the sandbox failed\n"
               "    2  wrong usage or configuration    130  cancelled\n"
               "    3  stopped, or out of memory",
    .main = run,
};
