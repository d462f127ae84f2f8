#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "cmd/hatchway/output/answer.h"
#include "cmd/hatchway/output/console.h"

static void add_time_left(hw_buf *out, const char *expires_at)
{
    struct tm when = { 0 };
    if (!strptime(expires_at, "%Y-%m-%dT%H:%M:%S", &when))
        return;
    int64_t left_s = MAX(timegm(&when) - time(NULL), 0);
    hw_buf_add_text(out, ", ");
    if (left_s >= 3600)
        hw_buf_printf(out, "%" PRId64 "h ", left_s / 3600);
    if (left_s >= 60)
        hw_buf_printf(out, "%" PRId64 "m ", left_s / 60 % 60);
    hw_buf_printf(out, "%" PRId64 "s left", left_s % 60);
}

static void add_heading(hw_buf *out, const cli_stream *stream, const hw_json *request)
{
    HW_AUTO_BUF hw_buf id = { 0 };
    cli_add_plain(&id, hw_json_get(request, "request_id"));
    cli_add_styled(out, stream, CLI_BOLD, hw_buf_text(&id));
    hw_buf_add_text(out, "  ");
    if (strcmp(hw_json_get_text(request, "kind", ""), "escalation") == 0)
        hw_buf_add_text(out, "escalation for ");
    cli_add_subject(out, request);
    add_time_left(out, hw_json_get_text(request, "expires_at", ""));
    hw_buf_add_char(out, '\n');
}

static void describe_queue(hw_buf *out, const cli_stream *stream, const hw_json *requests)
{
    HW_JSON_EACH (request, requests) {
        add_heading(out, stream, request);
        cli_add_argument_lines(out, stream, hw_json_get(request, "arguments"));
        cli_add_call_table(out, stream, hw_json_get(request, "calls"));
        cli_add_fact(out, stream, "hidden", hw_json_get(request, "redacted"));
        cli_add_fact(out, stream, "why", hw_json_get(request, "reason"));
        cli_add_fact(out, stream, "caller", hw_json_get(request, "caller"));
        cli_add_fact(out, stream, "context", hw_json_get(request, "context"));
        cli_add_fact(out, stream, "run", hw_json_get(request, "run_id"));
        hw_buf_add_char(out, '\n');
    }
    hw_buf_add_text(out, hw_json_first(requests)
                             ? "To decide:  hatchway approvals approve ID, or deny ID\n"
                             : "No requests are waiting.\n");
}

static int list(cli_console *console, const cli_arguments *arguments)
{
    HW_AUTO(cli_reply) *requests = NULL;
    hw_error err;
    int rc = hw_state_check(NULL, &err);
    if (rc == 0)
        rc = hw_approvals_list(NULL, &requests, &err);
    if (rc < 0)
        return cli_console_fail(console, rc, &err);
    return cli_answer_print(console, arguments, requests, describe_queue, NULL);
}

static int compose_decision(const cli_arguments *arguments, bool approved, char **out,
                            hw_error *err)
{
    HW_AUTO(hw_json) *decision = hw_json_new_object();
    hw_json_put_text(decision, "request_id", arguments->operand);
    hw_json_put_bool(decision, "approved", approved);
    cli_arguments_put(arguments, CLI_OPTION_REASON, decision, "reason");

    const char *text = arguments->values[CLI_OPTION_ARGUMENTS];
    if (text) {
        HW_AUTO(hw_json) *edit = NULL;
        if (hw_json_parse_text(text, &edit, err) < 0)
            return hw_wrap(err, -EINVAL, "--arguments must be a JSON object");
        if (!hw_json_is(edit, HW_JSON_OBJECT))
            return hw_fail(err, -EINVAL, "--arguments must be a JSON object, not %s",
                           hw_json_type_name(hw_json_type_of(edit)));
        hw_json_put(decision, "modified_arguments", HW_TAKE(edit));
    }
    *out = hw_json_print(decision);
    return *out ? 0 : hw_fail_memory(err);
}

static void describe_decision(hw_buf *out, const cli_stream *stream, const hw_json *decision)
{
    bool approved = hw_json_is_true(hw_json_get(decision, "approved"));
    cli_add_styled(out, stream, approved ? CLI_GOOD : CLI_NOTICE,
                   approved ? "approved " : "denied ");
    cli_add_plain(out, hw_json_get(decision, "request_id"));
    hw_buf_add_char(out, '\n');
    cli_add_argument_lines(out, stream, hw_json_get(decision, "modified_arguments"));
}

static int decide(cli_console *console, const cli_arguments *arguments, bool approved)
{
    HW_AUTO_FREE char *decision = NULL;
    hw_error err;
    int rc = compose_decision(arguments, approved, &decision, &err);
    if (rc == 0)
        rc = hw_state_check(NULL, &err);
    if (rc == 0)
        rc = hw_approvals_decide(NULL, arguments->operand, decision, &err);
    if (rc == 0)
        return cli_answer_print(console, arguments, decision, describe_decision, NULL);
    int exit_code = cli_console_fail(console, rc, &err);
    return rc == -ENOENT || rc == -EALREADY ? CLI_EXIT_ERROR : exit_code;
}

static int approve(cli_console *console, const cli_arguments *arguments)
{
    return decide(console, arguments, true);
}

static int deny(cli_console *console, const cli_arguments *arguments)
{
    return decide(console, arguments, false);
}

#define FIRST_WINS "The first decision wins: exits with 1 if ID is decided, expired or unknown."

const cli_verb cli_verb_approvals_list = {
    .name = "approvals",
    .subverb = "list",
    .options = CLI_OPTIONS_STATE,
    .summary = "show the requests that wait for a decision",
    .details = "Shows the requests in the queue, oldest first: each with its id, the time left,\n"
               "every argument in full, what was hidden, why it is asked, and the caller.\n"
               "--json also has the program's text.",
    .main = list,
};

const cli_verb cli_verb_approvals_approve = {
    .name = "approvals",
    .subverb = "approve",
    .operand = "ID",
    .needs_operand = true,
    .options = CLI_OPTIONS_REASON | CLI_OPTIONS_EDIT | CLI_OPTIONS_STATE,
    .summary = "let a waiting request go ahead",
    .details = "Approves a request from `hatchway approvals list`, under your user name. Changed\n"
               "arguments must still pass the tool's schema and the deny rules; a mask that you\n"
               "send back stands for the hidden value.\n" FIRST_WINS,
    .main = approve,
};

const cli_verb cli_verb_approvals_deny = {
    .name = "approvals",
    .subverb = "deny",
    .operand = "ID",
    .needs_operand = true,
    .options = CLI_OPTIONS_REASON | CLI_OPTIONS_STATE,
    .summary = "refuse a waiting request",
    .details = "Denies a request from `hatchway approvals list`, under your user name. The\n"
               "program gets ToolDenied, and can read your reason.\n" FIRST_WINS,
    .main = deny,
};
