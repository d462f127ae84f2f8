#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "cmd/hatchway/common/runtime.h"

#define STATUS_WIDTH 9

static cli_style style_of(const char *status)
{
    if (strcmp(status, "ok") == 0)
        return CLI_GOOD;
    return strcmp(status, "warning") == 0 ? CLI_NOTICE : CLI_BAD;
}

/* The probe's words come out of a sandbox, whose image may be anybody's. */
static void add_cell(hw_buf *out, const cli_stream *stream, cli_style style, const char *text,
                     int width)
{
    HW_AUTO_BUF hw_buf safe = { 0 };
    hw_text_escape_line(&safe, text);
    cli_add_styled(out, stream, style, hw_buf_text(&safe));
    hw_buf_printf(out, "%*s", MAX(width - (int)safe.size, 0), "");
}

static void add_check(hw_buf *out, const cli_stream *stream, const hw_json *check, int name_width)
{
    const char *status = hw_json_get_text(check, "status", "failed");
    add_cell(out, stream, style_of(status), status, STATUS_WIDTH);
    add_cell(out, stream, CLI_BOLD, hw_json_get_text(check, "name", ""), name_width);
    hw_text_escape_line(out, hw_json_get_text(check, "detail", ""));

    const char *cure = hw_json_get_text(check, "cure", "");
    if (*cure) {
        hw_buf_printf(out, "\n%*scure: ", STATUS_WIDTH + name_width, "");
        hw_text_escape_line(out, cure);
    }
    hw_buf_add_char(out, '\n');
}

static void describe(hw_buf *out, const cli_stream *stream, const hw_json *report)
{
    const hw_json *checks = hw_json_get(report, "checks");
    size_t longest = 0;
    HW_JSON_EACH (check, checks)
        longest = MAX(longest, strlen(hw_json_get_text(check, "name", "")));

    int64_t warnings = 0, failures = 0;
    HW_JSON_EACH (check, checks) {
        add_check(out, stream, check, (int)longest + 2);
        cli_style style = style_of(hw_json_get_text(check, "status", ""));
        warnings += style == CLI_NOTICE;
        failures += style == CLI_BAD;
    }
    hw_buf_add_char(out, '\n');
    cli_add_count(out, (int64_t)hw_json_count(checks), "check");
    hw_buf_add_text(out, ": ");
    cli_add_count(out, failures, "failure");
    hw_buf_add_text(out, ", ");
    cli_add_count(out, warnings, "warning");
    hw_buf_add_char(out, '\n');
}

static int judge(const hw_json *report)
{
    return hw_json_is_true(hw_json_get(report, "ok")) ? CLI_EXIT_OK : CLI_EXIT_ERROR;
}

static int doctor(cli_console *console, const cli_arguments *arguments)
{
    static const cli_query query = { hw_runtime_doctor, describe, judge };
    return cli_runtime_query(console, arguments, &query);
}

const cli_verb cli_verb_doctor = {
    .name = "doctor",
    .options = CLI_OPTIONS_COMMON,
    .summary = "test this machine, and each protection inside a sandbox",
    .details = "Checks the backend, its runtime and the image. Then starts a real sandbox and\n"
               "reports each protection as it is observed there, with the cure for whatever is\n"
               "missing. Exits with 1 if a check failed; warnings do not change the exit code.",
    .main = doctor,
};
