#include "base/text.h"
#include "cmd/hatchway/runtime.h"

static int ask(hw_runtime *runtime, const hw_hooks *hooks, char **json, hw_error *err)
{
    (void)hooks;
    return hw_runtime_check(runtime, json, err);
}

static void describe(hw_buf *out, const cli_stream *stream, const hw_json *report)
{
    const hw_json *warnings = hw_json_get(report, "warnings");
    HW_JSON_EACH (warning, warnings) {
        cli_add_styled(out, stream, CLI_NOTICE, "warning: ");
        hw_text_escape_line(out, hw_json_text(warning));
        hw_buf_add_char(out, '\n');
    }

    hw_text_escape_line(out, hw_json_get_text(report, "file", "the defaults (no file was found)"));
    cli_add_styled(out, stream, CLI_GOOD, ": ok");
    hw_buf_add_text(out, ", ");
    cli_add_count(out, hw_json_int(hw_json_get(report, "tools"), 0), "tool");
    hw_buf_add_text(out, ", ");
    cli_add_count(out, hw_json_int(hw_json_get(report, "rules"), 0), "rule");
    if (hw_json_first(warnings)) {
        hw_buf_add_text(out, ", ");
        cli_add_count(out, (int64_t)hw_json_count(warnings), "warning");
    }
    hw_buf_add_char(out, '\n');
}

static int check(cli_console *console, const cli_arguments *arguments)
{
    static const cli_query query = { .ask = ask, .describe = describe };
    return cli_runtime_query(console, arguments, &query);
}

const cli_verb cli_verb_check = {
    .name = "check",
    .options = CLI_OPTIONS_COMMON,
    .summary = "check the configuration, without running anything",
    .details = "Checks the configuration and points out likely mistakes. It needs no engine.\n"
               "Exits with 2 on an error; warnings do not change the exit code.",
    .main = check,
};
