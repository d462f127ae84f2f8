#include <string.h>

#include "base/text.h"
#include "cmd/hatchway/common/runtime.h"
#include "cmd/hatchway/output/console.h"

static int ask(hw_runtime *runtime, const hw_hooks *hooks, char **json, hw_error *err)
{
    int rc = hw_runtime_connect(runtime, hooks, err);
    return rc < 0 ? rc : hw_runtime_check(runtime, json, err);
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

static cli_style style_of(const char *action)
{
    if (strcmp(action, "allow") == 0)
        return CLI_GOOD;
    return strcmp(action, "ask") == 0 ? CLI_NOTICE : CLI_BAD;
}

static void describe_verdict(hw_buf *out, const cli_stream *stream, const hw_json *verdict)
{
    const char *action = hw_json_get_text(verdict, "action", "");
    cli_add_styled(out, stream, style_of(action), action);
    hw_buf_add_text(out, ": ");
    cli_add_subject(out, verdict);
    hw_buf_add_char(out, '\n');
    cli_add_fact(out, stream, "decided by", hw_json_get(verdict, "decided_by"));
    cli_add_fact(out, stream, "why", hw_json_get(verdict, "reason"));
}

static int check_call(cli_console *console, const cli_arguments *arguments)
{
    HW_AUTO(hw_json) *given = hw_json_new_object();
    HW_AUTO_FREE char *options = NULL;
    HW_AUTO(hw_runtime) *runtime = NULL;
    HW_AUTO(cli_reply) *verdict = NULL;
    hw_error err;
    int rc = cli_runtime_options(arguments, given, &options, &err);
    if (rc == 0)
        rc = cli_runtime_open(arguments, &runtime, &err);
    if (rc == 0)
        rc = hw_runtime_check_call(runtime, arguments->values[CLI_OPTION_CALL],
                                   arguments->call_arguments, options, &verdict, &err);
    if (rc < 0)
        return cli_console_fail(console, rc, &err);
    return cli_answer_print(console, arguments, verdict, describe_verdict, NULL);
}

static int check(cli_console *console, const cli_arguments *arguments)
{
    if (arguments->values[CLI_OPTION_CALL])
        return check_call(console, arguments);
    if (arguments->values[CLI_OPTION_CALLER] || arguments->values[CLI_OPTION_CONTEXT]) {
        hw_error err;
        hw_error_set(&err, "--caller and --context describe a call; add --call TOOL JSON");
        return cli_console_fail(console, -EINVAL, &err);
    }
    static const cli_query query = { .ask = ask, .describe = describe };
    return cli_runtime_query(console, arguments, &query);
}

const cli_verb cli_verb_check = {
    .name = "check",
    .options = CLI_OPTIONS_CALL | CLI_OPTIONS_CALLER | CLI_OPTIONS_CONTEXT | CLI_OPTIONS_COMMON,
    .summary = "check the configuration or a call, running nothing",
    .details = "Checks the configuration and points out likely mistakes. It needs no engine.\n"
               "Exits with 2 on an error; warnings do not change the exit code.\n"
               "\n"
               "With --call, says instead whether the gate would allow that call, ask about it,\n"
               "deny it or find it invalid, and which rule decided. Nothing runs, nobody is\n"
               "asked, and the exit code is 0 whatever the answer:\n"
               "    hatchway check --call issue_refund '{\"order_id\": \"O-2\", \"amount\": 890}'",
    .main = check,
};
