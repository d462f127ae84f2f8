#include <string.h>

#include "base/os/file.h"
#include "base/text.h"
#include "cmd/hatchway/common/runtime.h"
#include "cmd/hatchway/verbs/outcome.h"

#define MAX_TASK_SIZE (2 << 20)

static int read_task(const char *operand, hw_buf *task, hw_error *err)
{
    if (strcmp(operand, "-") != 0) {
        hw_buf_add_text(task, operand);
        return task->failed ? hw_fail_memory(err) : 0;
    }
    if (hw_fd_read_all(STDIN_FILENO, "standard input", MAX_TASK_SIZE, task, err) < 0)
        return -EINVAL;
    return hw_text_decode(task, err) < 0 ? hw_wrap(err, -EINVAL, "the task") : 0;
}

static int ask(cli_console *console, const cli_arguments *arguments)
{
    static const cli_run_verb verb = { CLI_SUBMIT_ASK, cli_task_options, read_task };
    return cli_outcome_of(console, arguments, &verb);
}

const cli_verb cli_verb_ask = {
    .name = "ask",
    .operand = "TASK|-",
    .needs_operand = true,
    .options = CLI_OPTIONS_ASK | CLI_OPTIONS_RUN | CLI_OPTIONS_FILES | CLI_OPTIONS_CAP |
               CLI_OPTIONS_CALLER | CLI_OPTIONS_CONTEXT | CLI_OPTIONS_REMOTE | CLI_OPTIONS_COMMON,
    .summary = "have a model write and run the program for a task",
    .details = "Has a model carry out a task by writing Python, which runs as under `run`. The\n"
               "programs' output and then the answer go to stdout. Steps, tool calls and any\n"
               "that were refused go to stderr.\n"
               "\n"
               "With code-action the model writes one program, and repairs it if it fails. With\n"
               "steps it sees what each piece of code gives before it writes the next. --plan\n"
               "and --resume need code-action.\n"
               "\n"
               "With --continue the model has that task's history and variables, and may reply\n"
               "or ask in words. Give the same --caller and --context as before.\n"
               "\n"
               "If no model is named, OPENAI_API_KEY or ANTHROPIC_API_KEY alone is enough. Exit\n"
               "codes are those of `run`; 125 also means that the model failed.",
    .main = ask,
};
