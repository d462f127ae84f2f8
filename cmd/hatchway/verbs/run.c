#include "base/os/file.h"
#include "base/text.h"
#include "cmd/hatchway/common/runtime.h"
#include "cmd/hatchway/verbs/outcome.h"
#include <string.h>

#define MAX_PROGRAM_SIZE (64 << 20)

static const char *name_of(const char *path)
{
    return strcmp(path, "-") == 0 ? "<stdin>" : path;
}

static int read_program(const char *path, hw_buf *code, hw_error *err)
{
    int rc = strcmp(path, "-") == 0
                 ? hw_fd_read_all(STDIN_FILENO, "standard input", MAX_PROGRAM_SIZE, code, err)
                 : hw_file_read(path, MAX_PROGRAM_SIZE, code, err);
    if (rc < 0)
        return rc == -ENOMEM ? rc : -EINVAL;
    return hw_text_decode(code, err) < 0 ? hw_wrap(err, -EINVAL, "%s", name_of(path)) : 0;
}

static int add_options(const cli_arguments *arguments, hw_json *options, hw_error *err)
{
    hw_json_put_text(options, "filename", name_of(arguments->operand));
    return cli_plan_or_resume(arguments, options, err);
}

static int run(cli_console *console, const cli_arguments *arguments)
{
    static const cli_run_verb verb = { CLI_SUBMIT_RUN, add_options, read_program };
    return cli_outcome_of(console, arguments, &verb);
}

const cli_verb cli_verb_run = {
    .name = "run",
    .operand = "PROGRAM|-",
    .needs_operand = true,
    .options = CLI_OPTIONS_RUN | CLI_OPTIONS_TASK | CLI_OPTIONS_FILES | CLI_OPTIONS_CAP |
               CLI_OPTIONS_CALLER | CLI_OPTIONS_CONTEXT | CLI_OPTIONS_REMOTE | CLI_OPTIONS_COMMON,
    .summary = "run a Python program in a fresh sandbox",
    .details = "Runs a Python program, from a file or standard input, in a fresh sandbox. Its\n"
               "output is passed on as it comes. The run's id, each tool call, the program's\n"
               "value and a summary go to stderr.\n"
               "\n"
               "--resume answers each change that the earlier run completed from its recorded\n"
               "result, also after a crash. It takes the same --caller and --context. --plan\n"
               "changes nothing: if the run ends ok, FILE holds its calls for `hatchway apply`.\n"
               "\n"
               "--server runs it on `hatchway serve`, under that service's settings, with the\n"
               "token in $HATCHWAY_TOKEN. --timeout and --max-tool-calls can only tighten them.\n"
               "\n"
               "Exit codes:\n"
               "    0  ok                              124  timeout\n"
               "    1  the program raised an error     125  the sandbox failed\n"
               "    2  wrong usage or configuration    130  cancelled\n"
               "    3  stopped, or out of memory\n"
               "    4  unresolved: a call may or may not have had its effect\n"
               "   75  suspended: it waits for a reviewer; see `hatchway runs continue`",
    .main = run,
};
