#include "cmd/hatchway/output/answer.h"
#include "cmd/hatchway/output/console.h"

static void add_pause(hw_buf *out, const cli_stream *stream, const char *label,
                      const hw_json *pause)
{
    HW_AUTO_BUF hw_buf line = { 0 };
    hw_buf_printf(&line, "%s: tool ", label);
    cli_add_plain(&line, hw_json_get(pause, "tool"));
    bool has_caller = hw_json_get_text(pause, "caller", NULL);
    hw_buf_add_text(&line, has_caller ? ", caller " : ", every caller");
    if (has_caller)
        cli_add_plain(&line, hw_json_get(pause, "caller"));
    cli_add_wrapped(out, stream, &line);
    cli_add_fact(out, stream, "reason", hw_json_get(pause, "reason"));
    cli_add_fact(out, stream, "by", hw_json_get(pause, "by"));
    cli_add_fact(out, stream, "since", hw_json_get(pause, "since"));
}

static void describe_pause(hw_buf *out, const cli_stream *stream, const hw_json *pause)
{
    add_pause(out, stream, "paused", pause);
}

static void describe_list(hw_buf *out, const cli_stream *stream, const hw_json *pauses)
{
    HW_JSON_EACH (pause, pauses)
        describe_pause(out, stream, pause);
    if (!hw_json_first(pauses))
        hw_buf_add_text(out, "Nothing is paused.\n");
}

static void describe_lifting(hw_buf *out, const cli_stream *stream, const hw_json *report)
{
    HW_JSON_EACH (pause, hw_json_get(report, "lifted"))
        add_pause(out, stream, "lifted", pause);
    describe_list(out, stream, hw_json_get(report, "remaining"));
}

static int change(cli_console *console, const cli_arguments *arguments, __typeof__(hw_pause) *act,
                  cli_describe_fn *describe)
{
    HW_AUTO(hw_json) *options = hw_json_new_object();
    cli_arguments_put(arguments, CLI_OPTION_TOOL, options, "tool");
    cli_arguments_put(arguments, CLI_OPTION_CALLER, options, "caller");
    cli_arguments_put(arguments, CLI_OPTION_REASON, options, "reason");
    HW_AUTO_FREE char *text = hw_json_print(options);
    HW_AUTO(cli_reply) *answer = NULL;
    hw_error err;
    int rc = text ? act(NULL, text, &answer, &err) : hw_fail_memory(&err);
    if (rc == 0)
        return cli_answer_print(console, arguments, answer, describe, NULL);
    int exit_code = cli_console_fail(console, rc, &err);
    return rc == -ENOENT ? CLI_EXIT_ERROR : exit_code;
}

static int pause_calls(cli_console *console, const cli_arguments *arguments)
{
    /* A pause may come before the first run, but so does one in the wrong folder. */
    hw_error err;
    if (hw_state_check(NULL, &err) < 0)
        cli_console_say_escaped(console, CLI_NOTICE, "warning:", err.message);
    return change(console, arguments, hw_pause, describe_pause);
}

static int unpause(cli_console *console, const cli_arguments *arguments)
{
    return change(console, arguments, hw_unpause, describe_lifting);
}

static int list(cli_console *console, const cli_arguments *arguments)
{
    HW_AUTO(cli_reply) *pauses = NULL;
    hw_error err;
    int rc = hw_pauses_list(NULL, &pauses, &err);
    return rc < 0 ? cli_console_fail(console, rc, &err)
                  : cli_answer_print(console, arguments, pauses, describe_list, NULL);
}

#define OPTIONS                                                                                    \
    (CLI_OPTIONS_OF_TOOLS | CLI_OPTIONS_OF_CALLER | CLI_OPTIONS_REASON | CLI_OPTIONS_STATE)

const cli_verb cli_verb_pause = {
    .name = "pause",
    .options = OPTIONS,
    .summary = "deny calls until further notice",
    .details = "Denies every call, or those that --tool and --caller both fit, in every process\n"
               "that uses the state folder. It holds at once, for runs under way too, and until\n"
               "`hatchway unpause`. A tool that has already started is not stopped.",
    .main = pause_calls,
};

const cli_verb cli_verb_unpause = {
    .name = "unpause",
    .options = OPTIONS,
    .summary = "lift a pause, or all of them",
    .details = "Lifts the pause that was made with the same --tool and --caller, and exits with 1\n"
               "if there is none. With neither, it lifts every pause. To lift only a pause of\n"
               "all calls, pass --tool '*'.",
    .main = unpause,
};

const cli_verb cli_verb_pauses = {
    .name = "pauses",
    .options = CLI_OPTIONS_STATE,
    .summary = "show what is paused",
    .details = "Shows each pause in force, with its reason, who made it, and when.",
    .main = list,
};
