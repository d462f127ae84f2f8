#include <string.h>

#include "base/text.h"
#include "cmd/hatchway/common/runtime.h"
#include "cmd/hatchway/output/console.h"

#define LOOKUPS_HINT "With --lookups, the reads that guards and sets need are made now.\n"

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
    int64_t guards = hw_json_int(hw_json_get(report, "guards"), 0);
    if (guards > 0) {
        hw_buf_add_text(out, ", ");
        cli_add_count(out, guards, "guard");
    }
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
    return strcmp(action, "ask") == 0 || strcmp(action, "undecided") == 0 ? CLI_NOTICE : CLI_BAD;
}

static void add_grounds(hw_buf *out, const cli_stream *stream, const hw_json *verdict)
{
    cli_add_fact(out, stream, "decided by", hw_json_get(verdict, "decided_by"));
    cli_add_fact(out, stream, "why", hw_json_get(verdict, "reason"));
    HW_JSON_EACH (logged, hw_json_get(verdict, "logged")) {
        const char *action = hw_json_get_text(logged, "action", "");
        HW_AUTO(hw_json) *text = hw_json_adopt_text(
            hw_format("%s: %s (%s)", action, hw_json_get_text(logged, "reason", ""),
                      hw_json_get_text(logged, "decided_by", "")));
        cli_add_fact(out, stream, "logged", text);
    }
    bool is_open = strcmp(hw_json_get_text(verdict, "action", ""), "undecided") == 0;
    HW_JSON_EACH (open, is_open ? NULL : hw_json_get(verdict, "undecided"))
        cli_add_fact(out, stream, "undecided", hw_json_get(open, "reason"));
}

static void describe_verdict(hw_buf *out, const cli_stream *stream, const hw_json *verdict)
{
    const char *action = hw_json_get_text(verdict, "action", "");
    cli_add_styled(out, stream, style_of(action), action);
    hw_buf_add_text(out, ": ");
    cli_add_subject(out, verdict);
    hw_buf_add_char(out, '\n');
    add_grounds(out, stream, verdict);
    if (hw_json_get(verdict, "undecided"))
        hw_buf_add_text(out, LOOKUPS_HINT);
}

static void add_past_call(hw_buf *out, const cli_stream *stream, const hw_json *call)
{
    const char *action = hw_json_get_text(call, "action", "");
    const char *was = hw_json_get_text(call, "was", "");
    bool is_same = strcmp(action, was) == 0;
    if (is_same && strcmp(action, "allow") == 0 && !hw_json_get(call, "logged"))
        return;
    cli_add_styled(out, stream, style_of(action), action);
    hw_buf_printf(out, is_same ? ", as it was: " : ", was %s: ", was);
    cli_add_subject(out, call);
    hw_buf_add_char(out, '\n');
    cli_add_fact(out, stream, "call", hw_json_get(call, "call_id"));
    cli_add_fact(out, stream, hw_json_get(call, "masked") ? "masked" : "arguments",
                 hw_json_get(call, "arguments"));
    add_grounds(out, stream, call);
}

static void describe_past(hw_buf *out, const cli_stream *stream, const hw_json *report)
{
    HW_JSON_EACH (call, hw_json_get(report, "calls"))
        add_past_call(out, stream, call);
    const hw_json *counts = hw_json_get(report, "counts");
    cli_add_count(out, hw_json_int(hw_json_get(report, "runs"), 0), "run");
    HW_JSON_EACH (count, counts)
        if (hw_json_int(count, 0) > 0 || count == hw_json_first(counts))
            hw_buf_printf(out, "%s %s %s", count == hw_json_first(counts) ? ":" : ",",
                          hw_json_digits(count), hw_json_key(count));
    hw_buf_printf(out, "; %s changed", hw_json_digits(hw_json_get(report, "changed")));
    if (hw_json_int(hw_json_get(report, "calls_left_out"), 0) > 0)
        hw_buf_printf(out, "; %s not listed",
                      hw_json_digits(hw_json_get(report, "calls_left_out")));
    hw_buf_add_char(out, '\n');
    if (hw_json_int(hw_json_get(counts, "undecided"), 0) > 0)
        hw_buf_add_text(out, LOOKUPS_HINT);
}

static int check_against(cli_console *console, const cli_arguments *arguments)
{
    HW_AUTO(hw_runtime) *runtime = NULL;
    HW_AUTO(cli_reply) *report = NULL;
    hw_error err;
    int rc = cli_runtime_open(arguments, &runtime, &err);
    if (rc == 0)
        rc = hw_runtime_check_against(runtime, arguments->values[CLI_OPTION_AGAINST],
                                      arguments->values[CLI_OPTION_LOOKUPS] ? "{\"lookups\": true}"
                                                                            : NULL,
                                      NULL, &report, &err);
    if (rc < 0)
        return cli_console_fail(console, rc, &err);
    return cli_answer_print(console, arguments, report, describe_past, NULL);
}

static int check_call(cli_console *console, const cli_arguments *arguments)
{
    HW_AUTO(hw_json) *given = hw_json_new_object();
    hw_json_put_bool(given, "lookups", arguments->values[CLI_OPTION_LOOKUPS]);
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

static const char *misuse_in(const cli_arguments *arguments)
{
    const char *const *given = arguments->values;
    if (given[CLI_OPTION_CALL])
        return given[CLI_OPTION_AGAINST] ? "give --call or --against, not both" : NULL;
    if (given[CLI_OPTION_CALLER] || given[CLI_OPTION_CONTEXT] || given[CLI_OPTION_TASK] ||
        arguments->label_count > 0)
        return "--caller, --context, --task and --label describe a call; add --call TOOL JSON";
    return given[CLI_OPTION_LOOKUPS] && !given[CLI_OPTION_AGAINST]
               ? "--lookups goes with --call or --against"
               : NULL;
}

static int check(cli_console *console, const cli_arguments *arguments)
{
    if (misuse_in(arguments)) {
        hw_error err;
        hw_error_set(&err, "%s", misuse_in(arguments));
        return cli_console_fail(console, -EINVAL, &err);
    }
    if (arguments->values[CLI_OPTION_CALL])
        return check_call(console, arguments);
    if (arguments->values[CLI_OPTION_AGAINST])
        return check_against(console, arguments);
    static const cli_query query = { .ask = ask, .describe = describe };
    return cli_runtime_query(console, arguments, &query);
}

const cli_verb cli_verb_check = {
    .name = "check",
    .options = CLI_OPTIONS_CALL | CLI_OPTIONS_TASK | CLI_OPTIONS_CALLER | CLI_OPTIONS_CONTEXT |
               CLI_OPTIONS_COMMON,
    .summary = "check the configuration, a call or past runs",
    .details = "Checks the configuration and points out likely mistakes. It needs no engine.\n"
               "Exits with 2 on an error; warnings do not change the exit code.\n"
               "\n"
               "With --call, says instead whether the gate would allow that call, ask about it,\n"
               "deny it or find it invalid, and which rule decided. Nothing runs, nobody is\n"
               "asked, and the exit code is 0 whatever the answer:\n"
               "    hatchway check --call issue_refund '{\"order_id\": \"O-2\", \"amount\": 890}'\n"
               "\n"
               "With --against, says the same of each call in a journal or a run, and lists\n"
               "those that would not simply be allowed. A journal is a state folder or an export.",
    .main = check,
};
