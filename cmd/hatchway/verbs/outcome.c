#include "cmd/hatchway/verbs/outcome.h"

#include <string.h>

#include "base/text.h"
#include "cmd/hatchway/common/runtime.h"
#include "cmd/hatchway/output/answer.h"
#include "cmd/hatchway/output/events.h"

#define MAX_VALUE_SIZE 16384

/* Where it is carried out: in this process, or by the service of --server. */
typedef struct cli_target {
    hw_runtime *runtime;
    struct cli_remote *remote;
} cli_target;

#define CLI_AUTO_TARGET __attribute__((cleanup(cli_target_clear)))

/* Finds what is wrong with the settings or the flags, before anything is read. */
static int cli_target_open(cli_target *target, const cli_arguments *arguments, hw_error *err)
{
    if (arguments->values[CLI_OPTION_SERVER])
        return cli_remote_new(arguments, &target->remote, err);
    if (arguments->values[CLI_OPTION_SERVER_CA])
        return hw_fail(err, -EINVAL, "--server-ca needs --server");
    return cli_runtime_open(arguments, &target->runtime, err);
}

static void cli_target_clear(cli_target *target)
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
        [CLI_SUBMIT_CONTINUATION] = hw_runtime_continue,
    };
    hw_hooks hooks;
    int rc = cli_events_hooks(events, &hooks, err);
    if (rc < 0)
        return rc;
    events->shutdown.runtime = runtime;
    if (submission.kind == CLI_SUBMIT_CONTINUATION)
        cli_shutdown_arm(&events->shutdown);
    rc = functions[submission.kind](runtime, submission.text, submission.options, &hooks,
                                    result_json, err);
    cli_shutdown_disarm(&events->shutdown);
    return rc;
}

/* From here on, a signal cancels. Until then, as while a program is typed, it simply ends us. */
static int cli_target_perform(cli_target *target, cli_submission submission, cli_events *events,
                              char **result_json, int64_t *elapsed_ms, hw_error *err)
{
    int64_t start_ns = hw_now_ns();
    int rc = target->remote
                 ? cli_remote_perform(target->remote, submission, events, result_json, err)
                 : perform_here(target->runtime, submission, events, result_json, err);
    *elapsed_ms = (hw_now_ns() - start_ns) / HW_NS_PER_MS;
    return rc;
}

static const struct {
    const char *status;
    int exit_code;
} statuses[] = {
    { "ok", CLI_EXIT_OK },
    { "error", CLI_EXIT_ERROR },
    { "stopped", CLI_EXIT_STOPPED },
    { "out_of_memory", CLI_EXIT_STOPPED },
    { "timeout", CLI_EXIT_TIMEOUT },
    { "cancelled", CLI_EXIT_CANCELLED },
    { "unresolved", CLI_EXIT_UNRESOLVED },
    { "suspended", CLI_EXIT_SUSPENDED },
};

static int exit_code_of(const hw_json *result)
{
    const char *status = hw_json_get_text(result, "status", "");
    for (size_t i = 0; i < HW_COUNT(statuses); i++)
        if (strcmp(status, statuses[i].status) == 0)
            return statuses[i].exit_code;
    return CLI_EXIT_FAILED;
}

static void print_traceback(cli_console *console, const char *traceback)
{
    HW_AUTO_BUF hw_buf bytes = { 0 };
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_json_text_bytes(&bytes, traceback);
    hw_text_escape(&text, hw_buf_text(&bytes), bytes.size, HW_ESCAPE_OUTPUT);
    if (text.size > 0 && text.data[text.size - 1] != '\n')
        hw_buf_add_char(&text, '\n');
    HW_AUTO_BUF hw_buf marked = { .failed = text.failed };
    cli_forgery_mark(&(cli_forgery_watch){ 0 }, &marked, hw_buf_text(&text), text.size);
    cli_console_print(console, &console->err, &marked);
}

static void report_unknown(cli_console *console, const hw_json *calls)
{
    if (!hw_json_first(calls))
        return;
    cli_console_say(console, CLI_NOTICE,
                    "note:", "these calls may or may not have had their effect:");
    HW_JSON_EACH (call, calls)
        cli_call_log_add(&(cli_call_log){ 0 }, console, call);
}

static void report_divergence(cli_console *console, const hw_json *divergence)
{
    static const char *const sides[][2] = { { "expected", "missing:" }, { "made", "instead:" } };
    for (size_t i = 0; i < HW_COUNT(sides); i++) {
        const hw_json *call = hw_json_get(divergence, sides[i][0]);
        if (!hw_json_first(call))
            continue;
        HW_AUTO_BUF hw_buf line = { 0 };
        cli_add_plain(&line, hw_json_get(call, "tool"));
        hw_buf_add_char(&line, '(');
        cli_add_arguments(&line, hw_json_get(call, "arguments"));
        hw_buf_add_char(&line, ')');
        cli_console_say(console, CLI_NOTICE, sides[i][1], hw_buf_text(&line));
    }
}

static void report_error(cli_console *console, const hw_json *result)
{
    const hw_json *error = hw_json_get(result, "error");
    const char *traceback = hw_json_get_text(error, "traceback", "");
    const char *message = hw_json_get_text(error, "message", "");
    if (*traceback)
        print_traceback(console, traceback);

    /* A traceback ends with the program's own error, but not with the host's reason to stop it. */
    bool is_told =
        *traceback && (exit_code_of(result) == CLI_EXIT_ERROR || strstr(traceback, message));
    if (*message && !is_told)
        cli_console_say_escaped(console, CLI_BAD, "error:", message);
}

static void report_value(cli_console *console, const hw_json *value)
{
    if (!value || hw_json_is(value, HW_JSON_NULL))
        return;
    HW_AUTO_BUF hw_buf json = { 0 };
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_json_write(&json, value);
    cli_add_clipped(&text, hw_buf_text(&json), MAX_VALUE_SIZE);
    if (json.size > MAX_VALUE_SIZE)
        hw_buf_add_text(&text, " (--json gives all of it)");
    cli_console_say(console, CLI_BOLD, "value:", hw_buf_text(&text));
}

static void report_summary(const cli_events *events, const hw_json *result, int64_t elapsed_ms)
{
    cli_console *console = events->console;
    int exit_code = exit_code_of(result);
    cli_style style = exit_code == CLI_EXIT_OK          ? CLI_GOOD
                      : exit_code == CLI_EXIT_SUSPENDED ? CLI_NOTICE
                                                        : CLI_BAD;
    HW_AUTO_BUF hw_buf text = { 0 };
    cli_add_styled(&text, &console->err, style, hw_json_get_text(result, "status", "failed"));
    hw_buf_add_text(&text, ", ");
    cli_call_log_summarise(&events->calls, &text);
    hw_buf_printf(&text, ", %.2f s", (double)elapsed_ms / 1000);
    cli_console_say(console, CLI_BOLD, "status:", hw_buf_text(&text));
}

static void report(const cli_events *events, const hw_json *result, int64_t elapsed_ms)
{
    cli_console *console = events->console;
    cli_console_flush(console);
    cli_call_log_finish(&events->calls, console);
    if (hw_json_is_true(hw_json_get(result, "truncated")) &&
        strcmp(hw_json_get_text(hw_json_get(result, "error"), "type", ""), "OutputTooLarge") != 0)
        cli_console_say(console, CLI_NOTICE,
                        "warning:", "the program's output was truncated; raise sandbox.max_output");
    report_error(console, result);
    report_divergence(console, hw_json_get(result, "diverged"));
    if (events->follows_task)
        cli_monitor_report(events, result);
    else if (events->relays_output)
        report_value(console, hw_json_get(result, "value"));
    report_unknown(console, hw_json_get(result, "unknown_calls"));
    cli_files_report(console, result);
    report_summary(events, result, elapsed_ms);
}

static void offer_resume(cli_console *console, const hw_json *result)
{
    if (exit_code_of(result) == CLI_EXIT_OK || !hw_json_first(hw_json_get(result, "calls")) ||
        strcmp(hw_json_get_text(result, "pattern", ""), "steps") == 0)
        return;
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_add_text(&text, "to go on without repeating a change, run it again with --resume ");
    cli_add_clipped(&text, hw_json_get_text(result, "run_id", ""), SIZE_MAX);
    cli_console_say(console, CLI_BOLD, "next:", hw_buf_text(&text));
}

static void offer_continuation(cli_console *console, const cli_arguments *arguments,
                               const hw_json *result)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_add_text(&text, arguments->values[CLI_OPTION_SERVER]
                               ? "once it is decided, the service continues run "
                               : "once it is decided: hatchway runs continue ");
    cli_add_clipped(&text, hw_json_get_text(result, "run_id", ""), SIZE_MAX);
    HW_JSON_EACH (approval, hw_json_get(result, "approvals")) {
        hw_buf_add_text(&text, "\n    request ");
        cli_add_word(&text, hw_json_get_text(approval, "request_id", ""));
        hw_buf_add_text(&text, "  ");
        cli_add_subject(&text, approval);
    }
    cli_console_say(console, CLI_BOLD, "next:", hw_buf_text(&text));
}

/* No event has told of what another process did. */
static void catch_up(cli_events *events, const hw_json *result)
{
    events->follows_task = hw_json_get(result, "steps");
    cli_call_log_recount(&events->calls, hw_json_get(result, "calls"));
}

static int execute(const cli_run_verb *verb, const cli_arguments *arguments, cli_target *target,
                   cli_events *events, char **result_json, int64_t *elapsed_ms, hw_error *err)
{
    HW_AUTO(hw_json) *given = hw_json_new_object();
    HW_AUTO_FREE char *options = NULL;
    HW_AUTO_BUF hw_buf text = { 0 };
    int rc = verb->add_options(arguments, given, err);
    if (rc == 0)
        rc = cli_runtime_options(arguments, given, &options, err);
    if (rc == 0)
        rc = cli_target_open(target, arguments, err);
    if (rc == 0)
        rc = verb->read(arguments->operand, &text, err);
    cli_submission submission = { verb->kind, hw_buf_text(&text), options };
    return rc < 0 ? rc
                  : cli_target_perform(target, submission, events, result_json, elapsed_ms, err);
}

static void events_clear(cli_events *events)
{
    hw_json_free(events->doubtful_calls);
}

/* Saves the plan, or offers a resume. Returns the exit code. */
static int follow_up(cli_console *console, const cli_arguments *arguments, const hw_json *result)
{
    int exit_code = exit_code_of(result);
    hw_error err;
    if (!arguments->values[CLI_OPTION_PLAN])
        offer_resume(console, result);
    else if (exit_code != CLI_EXIT_OK)
        cli_plan_file_warn_unwritten(console, arguments);
    else if (cli_plan_file_save(console, arguments, hw_json_get(result, "plan"), &err) < 0)
        return cli_console_fail(console, -EIO, &err);
    return exit_code;
}

int cli_outcome_of(cli_console *console, const cli_arguments *arguments, const cli_run_verb *verb)
{
    CLI_AUTO_TARGET cli_target target = { 0 }; /* freed last, since that may wait for a sweep */
    bool wants_json = arguments->values[CLI_OPTION_JSON];
    bool has_program = verb->kind != CLI_SUBMIT_APPLY;
    bool continues = verb->kind == CLI_SUBMIT_CONTINUATION;
    __attribute__((cleanup(events_clear))) cli_events events = {
        .console = console,
        .relays_output = has_program && !wants_json,
        .detaches = continues ? !arguments->values[CLI_OPTION_WAIT]
                              : arguments->values[CLI_OPTION_DETACH] != NULL,
    };
    HW_AUTO(cli_reply) *json = NULL;
    HW_AUTO(hw_json) *result = NULL;
    int64_t elapsed_ms = 0;
    hw_error err;
    int rc = execute(verb, arguments, &target, &events, &json, &elapsed_ms, &err);
    if (rc == 0)
        rc = hw_json_parse_text(json, &result, &err);
    if (rc < 0) {
        int exit_code = cli_console_fail(console, rc, &err);
        return continues && rc == -ENOENT ? CLI_EXIT_ERROR : exit_code;
    }

    if (continues)
        catch_up(&events, result);
    report(&events, result, elapsed_ms);
    int exit_code = exit_code_of(result);
    if (exit_code == CLI_EXIT_SUSPENDED)
        offer_continuation(console, arguments, result);
    else if (has_program && (!continues || hw_json_get_text(result, "backend", NULL)))
        exit_code = follow_up(console, arguments, result);
    if (wants_json)
        cli_console_print_json(console, json);
    return exit_code;
}
