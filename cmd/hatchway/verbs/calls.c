#include "cmd/hatchway/output/answer.h"
#include "cmd/hatchway/output/console.h"

static void add_call(hw_buf *out, const cli_stream *stream, const hw_json *call)
{
    HW_AUTO_BUF hw_buf id = { 0 };
    cli_add_plain(&id, hw_json_get(call, "call_id"));
    cli_add_styled(out, stream, CLI_BOLD, hw_buf_text(&id));
    if (!cli_is_empty(hw_json_get(call, "tool"))) {
        hw_buf_add_text(out, "  ");
        cli_add_plain(out, hw_json_get(call, "tool"));
    }
    hw_buf_add_char(out, '\n');
    cli_add_argument_lines(out, stream, hw_json_get(call, "arguments"));
}

static void describe_list(hw_buf *out, const cli_stream *stream, const hw_json *calls)
{
    HW_JSON_EACH (call, calls) {
        add_call(out, stream, call);
        cli_add_fact(out, stream, "why", hw_json_get(call, "reason"));
        cli_add_fact(out, stream, "made", hw_json_get(call, "made_at"));
        cli_add_fact(out, stream, "caller", hw_json_get(call, "caller"));
        cli_add_fact(out, stream, "run", hw_json_get(call, "run_id"));
        cli_add_fact(out, stream, "plan", hw_json_get(call, "plan_id"));
        hw_buf_add_char(out, '\n');
    }
    hw_buf_add_text(out, hw_json_first(calls)
                             ? "Once you know:  hatchway calls resolve CALL_ID --happened, or "
                               "--did-not-happen\n"
                             : "No call has an unknown outcome.\n");
}

static int list(cli_console *console, const cli_arguments *arguments)
{
    HW_AUTO(cli_reply) *calls = NULL;
    hw_error err;
    int rc = hw_state_check(NULL, &err);
    if (rc == 0)
        rc = hw_calls_list(NULL, arguments->values[CLI_OPTION_OUTCOME], &calls, &err);
    if (rc < 0)
        return cli_console_fail(console, rc, &err);
    return cli_answer_print(console, arguments, calls, describe_list, NULL);
}

static int compose_resolution(const cli_arguments *arguments, char **out, hw_error *err)
{
    bool happened = arguments->values[CLI_OPTION_HAPPENED];
    const char *text = arguments->values[CLI_OPTION_RESULT];
    if (happened == (bool)arguments->values[CLI_OPTION_DID_NOT_HAPPEN])
        return hw_fail(err, -EINVAL, "give either --happened or --did-not-happen");
    if (text && !happened)
        return hw_fail(err, -EINVAL, "--result goes only with --happened");

    HW_AUTO(hw_json) *resolution = hw_json_new_object();
    hw_json_put_bool(resolution, "happened", happened);
    cli_arguments_put(arguments, CLI_OPTION_REASON, resolution, "reason");
    hw_json *result = NULL;
    if (text && hw_json_parse_text(text, &result, err) < 0)
        return hw_wrap(err, -EINVAL, "--result must be JSON, such as '{\"id\": \"R-7\"}'");
    if (text)
        hw_json_put(resolution, "result", result);
    *out = hw_json_print(resolution);
    return *out ? 0 : hw_fail_memory(err);
}

static void describe_resolved(hw_buf *out, const cli_stream *stream, const hw_json *call)
{
    bool happened = hw_json_is_true(hw_json_get(call, "happened"));
    cli_add_styled(out, stream, CLI_GOOD, happened ? "happened: " : "did not happen: ");
    add_call(out, stream, call);
}

static int resolve(cli_console *console, const cli_arguments *arguments)
{
    HW_AUTO_FREE char *resolution = NULL;
    HW_AUTO(cli_reply) *call = NULL;
    hw_error err;
    int rc = compose_resolution(arguments, &resolution, &err);
    if (rc == 0)
        rc = hw_state_check(NULL, &err);
    if (rc == 0)
        rc = hw_calls_resolve(NULL, arguments->operand, resolution, &call, &err);
    if (rc == 0)
        return cli_answer_print(console, arguments, call, describe_resolved, NULL);
    int exit_code = cli_console_fail(console, rc, &err);
    return rc == -ENOENT || rc == -EBUSY ? CLI_EXIT_ERROR : exit_code;
}

const cli_verb cli_verb_calls_list = {
    .name = "calls",
    .subverb = "list",
    .options = CLI_OPTIONS_OUTCOME | CLI_OPTIONS_STATE,
    .summary = "show the calls that may or may not have happened",
    .details = "Shows the changes of programs and plans whose outcome is unknown, oldest first:\n"
               "each with the id that its tool saw, its arguments, and what went wrong. A call\n"
               "stays here until it is resolved, or made again with success.",
    .main = list,
};

const cli_verb cli_verb_calls_resolve = {
    .name = "calls",
    .subverb = "resolve",
    .operand = "CALL_ID",
    .needs_operand = true,
    .options = CLI_OPTIONS_RESOLVE | CLI_OPTIONS_REASON | CLI_OPTIONS_STATE,
    .summary = "record whether such a call has happened",
    .details = "Settles a call from `hatchway calls list`, under your user name, and for good.\n"
               "One that happened is replayed by a resume, and skipped by an apply. One that did\n"
               "not is made again, as the rules decide. Exits with 1 if CALL_ID is not listed.",
    .main = resolve,
};
