#include "cmd/hatchway/common/runtime.h"
#include "cmd/hatchway/verbs/outcome.h"

static int add_options(const cli_arguments *arguments, hw_json *options, hw_error *err)
{
    (void)err;
    if (arguments->values[CLI_OPTION_NO_RECHECK])
        hw_json_put_bool(options, "recheck", false);
    return 0;
}

static int apply(cli_console *console, const cli_arguments *arguments)
{
    static const cli_run_verb verb = { CLI_SUBMIT_APPLY, add_options, cli_plan_file_read };
    return cli_outcome_of(console, arguments, &verb);
}

const cli_verb cli_verb_apply = {
    .name = "apply",
    .operand = "FILE",
    .needs_operand = true,
    .options = CLI_OPTIONS_APPLY | CLI_OPTIONS_CALLER | CLI_OPTIONS_REMOTE | CLI_OPTIONS_COMMON,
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
