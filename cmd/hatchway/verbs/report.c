#include "cmd/hatchway/verbs/report.h"

#include <string.h>

#include "base/text.h"
#include "cmd/hatchway/common/runtime.h"

#define MAX_VALUE_SIZE 16384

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

int cli_exit_code_of(const hw_json *result)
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
        *traceback && (cli_exit_code_of(result) == CLI_EXIT_ERROR || strstr(traceback, message));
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
    int exit_code = cli_exit_code_of(result);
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

void cli_report(const cli_events *events, const hw_json *result, int64_t elapsed_ms)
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
