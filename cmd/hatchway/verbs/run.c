#include "base/deadline.h"
#include "cmd/hatchway/outcome.h"
#include "cmd/hatchway/plan_file.h"
#include "cmd/hatchway/program.h"
#include "cmd/hatchway/runtime.h"

static int compose_options(const cli_arguments *arguments, char **out, hw_error *err)
{
    HW_AUTO(hw_json) *options = hw_json_new_object();
    hw_json_put_text(options, "filename", cli_program_name(arguments->operand));
    cli_arguments_put(arguments, CLI_OPTION_RESUME, options, "resume");
    if (arguments->values[CLI_OPTION_PLAN])
        hw_json_put_bool(options, "plan", true);
    return cli_runtime_options(arguments, options, out, err);
}

static int execute(const cli_arguments *arguments, cli_events *events, char **result_json,
                   int64_t *elapsed_ms, hw_error *err)
{
    HW_AUTO_FREE char *options = NULL;
    HW_AUTO(hw_runtime) *runtime = NULL;
    HW_AUTO_BUF hw_buf code = { 0 };
    hw_hooks hooks;
    int rc = compose_options(arguments, &options, err);
    if (rc == 0 && arguments->values[CLI_OPTION_PLAN])
        rc = cli_plan_file_check(arguments, err);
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

static void offer_resume(cli_console *console, const hw_json *result)
{
    if (cli_outcome_exit_code(result) == CLI_EXIT_OK ||
        !hw_json_first(hw_json_get(result, "calls")))
        return;
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_add_text(&text, "to go on without repeating a change, run it again with --resume ");
    cli_add_clipped(&text, hw_json_get_text(result, "run_id", ""), SIZE_MAX);
    cli_console_say(console, CLI_BOLD, "next:", hw_buf_text(&text));
}

static int run(cli_console *console, const cli_arguments *arguments)
{
    bool wants_json = arguments->values[CLI_OPTION_JSON];
    cli_events events = { .console = console, .relays_output = !wants_json };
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
    int exit_code = cli_outcome_exit_code(result);
    if (!arguments->values[CLI_OPTION_PLAN])
        offer_resume(console, result);
    else if (exit_code != CLI_EXIT_OK)
        cli_plan_file_forgo(console, arguments);
    else if (cli_plan_file_save(console, arguments, hw_json_get(result, "plan"), &err) < 0)
        exit_code = cli_console_fail(console, -EIO, &err);
    if (wants_json)
        cli_console_print_json(console, json);
    return exit_code;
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
