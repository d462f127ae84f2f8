#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "cmd/hatchway/output/answer.h"
#include "cmd/hatchway/output/console.h"
#include "cmd/hatchway/verbs/outcome.h"

#define CANCEL_WAIT_MS 30000
#define PREVIEW_SHOWN 40
#define CALLER_SHOWN 16
#define VALUE_SHOWN 16384

HW_DEFINE_CLEANUP(hw_run, hw_run_free)

static int answer(cli_console *console, const cli_arguments *arguments, int rc, const char *json,
                  cli_describe_fn *describe, const hw_error *err)
{
    if (rc == 0)
        return cli_answer_print(console, arguments, json, describe, NULL);
    int exit_code = cli_console_fail(console, rc, err);
    return rc == -ENOENT || rc == -EBUSY || rc == -EEXIST ? CLI_EXIT_ERROR : exit_code;
}

static int find(const cli_arguments *arguments, hw_run **out, hw_error *err)
{
    int rc = hw_state_check(NULL, err);
    return rc < 0 ? rc : hw_runs_get(NULL, arguments->operand, out, err);
}

/* ---- list ---- */

static void describe_list(hw_buf *out, const cli_stream *stream, const hw_json *runs)
{
    if (!hw_json_first(runs)) {
        hw_buf_add_text(out, "No runs are stored.\n");
        return;
    }
    cli_add_styled(out, stream, CLI_DIM,
                   "RUN               STARTED (UTC)        KIND   STATUS         CALLS  CALLER     "
                   "       PROGRAM\n");
    HW_JSON_EACH (run, runs) {
        HW_AUTO_BUF hw_buf caller = { 0 };
        const char *created = hw_json_get_text(run, "created_at", "");
        const char *preview = hw_json_get_text(run, "preview", NULL);
        cli_add_clipped(&caller, hw_json_get_text(run, "caller", ""), CALLER_SHOWN);
        hw_buf_printf(out, "%s  %.19s  %-5s  %-13s  %5s  %-*s", hw_json_get_text(run, "run_id", ""),
                      created, hw_json_get_text(run, "kind", ""),
                      hw_json_get_text(run, "status", ""),
                      hw_json_digits(hw_json_get(run, "call_count")) ?: "?",
                      preview ? CALLER_SHOWN : 0, hw_buf_text(&caller));
        hw_buf_add_text(out, preview ? "  " : "");
        cli_add_clipped(out, preview ?: "", PREVIEW_SHOWN);
        hw_buf_add_char(out, '\n');
    }
}

static int list(cli_console *console, const cli_arguments *arguments)
{
    HW_AUTO(cli_reply) *json = NULL;
    hw_error err;
    const char *text = arguments->values[CLI_OPTION_LIMIT];
    char *end = NULL;
    long limit = text ? strtol(text, &end, 10) : 0;
    int rc = text && (*end || limit < 1 || limit > INT_MAX)
                 ? hw_fail(&err, -EINVAL, "--limit must be a whole number above 0")
                 : hw_state_check(NULL, &err);
    if (rc == 0)
        rc = hw_runs_list(NULL, (int)limit, &json, &err);
    return answer(console, arguments, rc, json, describe_list, &err);
}

/* ---- show and cancel ---- */

/* Each line gets a margin, so that none can pose as ours. */
static void add_block(hw_buf *out, const cli_stream *stream, const char *label, const char *text)
{
    if (!text || !*text)
        return;
    HW_AUTO_BUF hw_buf bytes = { 0 };
    HW_AUTO_BUF hw_buf safe = { 0 };
    hw_json_text_bytes(&bytes, text);
    hw_text_escape(&safe, hw_buf_text(&bytes), bytes.size, HW_ESCAPE_OUTPUT);
    cli_add_styled(out, stream, CLI_BOLD, label);
    hw_buf_add_char(out, '\n');
    for (char *rest = safe.data; rest && *rest;)
        hw_buf_printf(out, "  | %s\n", strsep(&rest, "\n"));
}

static void add_calls(hw_buf *out, const cli_stream *stream, const hw_json *calls)
{
    if (hw_json_first(calls))
        cli_add_styled(out, stream, CLI_BOLD, "calls:\n");
    HW_JSON_EACH (call, calls) {
        HW_AUTO_BUF hw_buf line = { 0 };
        hw_buf_printf(&line, "  %-11s  ", hw_json_get_text(call, "outcome", ""));
        cli_add_plain(&line, hw_json_get(call, "tool"));
        hw_buf_add_char(&line, '(');
        cli_add_arguments(&line, hw_json_get(call, "arguments"));
        hw_buf_add_char(&line, ')');
        cli_add_wrapped(out, stream, &line);
    }
}

static void describe_files(hw_buf *out, const cli_stream *stream, const hw_json *files)
{
    (void)stream;
    HW_JSON_EACH (file, files) {
        hw_buf_printf(out, "%12" PRId64 "  ", hw_json_int(hw_json_get(file, "bytes"), 0));
        cli_add_clipped(out, hw_json_get_text(file, "path", ""), SIZE_MAX);
        hw_buf_add_char(out, '\n');
    }
    if (!hw_json_first(files))
        hw_buf_add_text(out, "The run has no files.\n");
}

static void describe_status(hw_buf *out, const cli_stream *stream, const hw_json *run)
{
    cli_add_styled(out, stream, CLI_BOLD, hw_json_get_text(run, "run_id", ""));
    hw_buf_printf(out, "  %s\n", hw_json_get_text(run, "status", ""));
}

static void describe_run(hw_buf *out, const cli_stream *stream, const hw_json *run)
{
    static const char *const facts[][2] = {
        { "kind", "kind" },          { "caller", "caller" },      { "token", "submitter" },
        { "session", "session_id" }, { "started", "created_at" }, { "ended", "finished_at" },
        { "output", "output" },
    };
    describe_status(out, stream, run);
    for (size_t i = 0; i < HW_COUNT(facts); i++)
        cli_add_fact(out, stream, facts[i][0], hw_json_get(run, facts[i][1]));
    add_block(out, stream, "program:", hw_json_get_text(run, "program", NULL));
    add_calls(out, stream, hw_json_get(run, "calls"));
    HW_JSON_EACH (approval, hw_json_get(run, "approvals"))
        cli_add_fact(out, stream, "waits on", hw_json_get(approval, "request_id"));
    add_block(out, stream, "stdout:", hw_json_get_text(run, "stdout", NULL));
    add_block(out, stream, "stderr:", hw_json_get_text(run, "stderr", NULL));
    const char *traceback = hw_json_text(hw_json_get_path(run, "error.traceback"));
    add_block(out, stream, "traceback:", traceback);
    add_block(out, stream, "error:", hw_json_text(hw_json_get_path(run, "error.message")));
    if (hw_json_type_of(hw_json_get(run, "value")) > HW_JSON_NULL) {
        HW_AUTO_FREE char *value = hw_json_print(hw_json_get(run, "value"));
        cli_add_styled(out, stream, CLI_BOLD, "value: ");
        cli_add_clipped(out, value ?: "", VALUE_SHOWN);
        hw_buf_add_char(out, '\n');
    }
    if (hw_json_first(hw_json_get(run, "files"))) {
        cli_add_styled(out, stream, CLI_BOLD, "files:\n");
        describe_files(out, stream, hw_json_get(run, "files"));
    }
    HW_JSON_EACH (file, hw_json_get(run, "files_left_out"))
        cli_add_fact(out, stream, "left out", hw_json_get(file, "path"));
}

static int show_run(cli_console *console, const cli_arguments *arguments, bool cancels)
{
    HW_AUTO(hw_run) *run = NULL;
    HW_AUTO(cli_reply) *json = NULL;
    hw_error err;
    int rc = find(arguments, &run, &err);
    if (rc == 0 && cancels && (rc = hw_run_cancel(run, &err)) == 0)
        rc = hw_run_wait(run, CANCEL_WAIT_MS, NULL, NULL, &err);
    if (rc == 0)
        rc = hw_run_describe(run, &json, &err);
    return answer(console, arguments, rc, json, cancels ? describe_status : describe_run, &err);
}

static int show(cli_console *console, const cli_arguments *arguments)
{
    return show_run(console, arguments, false);
}

static int cancel(cli_console *console, const cli_arguments *arguments)
{
    return show_run(console, arguments, true);
}

/* ---- continue ---- */

static int add_patience(const cli_arguments *arguments, hw_json *options, hw_error *err)
{
    hw_json_put_bool(options, "detach", !arguments->values[CLI_OPTION_WAIT]);
    return hw_state_check(NULL, err);
}

static int read_id(const char *operand, hw_buf *id, hw_error *err)
{
    hw_buf_add_text(id, operand);
    return id->failed ? hw_fail_memory(err) : 0;
}

static int continue_run(cli_console *console, const cli_arguments *arguments)
{
    static const cli_run_verb verb = { CLI_SUBMIT_CONTINUATION, add_patience, read_id };
    return cli_outcome_of(console, arguments, &verb);
}

/* ---- files ---- */

static int files(cli_console *console, const cli_arguments *arguments)
{
    HW_AUTO(hw_run) *run = NULL;
    HW_AUTO(cli_reply) *json = NULL;
    hw_error err;
    const char *output = arguments->values[CLI_OPTION_OUTPUT];
    bool overwrite = arguments->values[CLI_OPTION_OVERWRITE];
    int rc = overwrite && !output ? hw_fail(&err, -EINVAL, "--overwrite needs --output")
                                  : find(arguments, &run, &err);
    if (rc == 0)
        rc = hw_run_files(run, output, overwrite, &json, &err);
    return answer(console, arguments, rc, json, describe_files, &err);
}

const cli_verb cli_verb_runs_list = {
    .name = "runs",
    .subverb = "list",
    .options = CLI_OPTIONS_LIST | CLI_OPTIONS_STATE,
    .summary = "show the stored runs, newest first",
    .details = "Shows the runs of every process that uses this state folder: those of commands,\n"
               "of programs that embed Hatchway, and of the servers.",
    .main = list,
};

const cli_verb cli_verb_runs_show = {
    .name = "runs",
    .subverb = "show",
    .operand = "ID",
    .needs_operand = true,
    .options = CLI_OPTIONS_STATE,
    .summary = "show a run's program, calls and result",
    .details = "Shows a run's status and program, and once it has ended its calls, output, value\n"
               "and files. Exits with 1 if it is unknown, or has expired.",
    .main = show,
};

const cli_verb cli_verb_runs_files = {
    .name = "runs",
    .subverb = "files",
    .operand = "ID",
    .needs_operand = true,
    .options = CLI_OPTIONS_FETCH | CLI_OPTIONS_STATE,
    .summary = "list or fetch the files that a run made",
    .details = "A run that was given no --output keeps its files in the state folder. This lists\n"
               "them, and with --output writes them out. Exits with 1 if they are not kept.",
    .main = files,
};

const cli_verb cli_verb_runs_continue = {
    .name = "runs",
    .subverb = "continue",
    .operand = "ID",
    .needs_operand = true,
    .options = CLI_OPTIONS_CONTINUE | CLI_OPTIONS_COMMON,
    .summary = "go on with a suspended run that has been decided",
    .details = "Runs the program of a suspended run again, in a new sandbox. The calls that it\n"
               "had made get the same answers, and only new output is shown. It needs the\n"
               "settings that the run was started with. If another process is continuing the\n"
               "run, or has, this gives that result.\n"
               "\n"
               "Exit codes are those of `run`: 75 if the run still has to wait.",
    .main = continue_run,
};

const cli_verb cli_verb_runs_cancel = {
    .name = "runs",
    .subverb = "cancel",
    .operand = "ID",
    .needs_operand = true,
    .options = CLI_OPTIONS_STATE,
    .summary = "end a run of any process",
    .details = "Cancels a run, waits for its end, and shows its status. Calls that it has made\n"
               "stay made. A run that had already ended keeps the status that it had.",
    .main = cancel,
};
