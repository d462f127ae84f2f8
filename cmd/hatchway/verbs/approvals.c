#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "base/json/summary.h"
#include "base/text.h"
#include "cmd/hatchway/output/answer.h"
#include "cmd/hatchway/output/console.h"

#define TOKEN "HATCHWAY_TOKEN"
/* Of a task, a description or a line. --json has them whole. */
#define LONGEST_EVIDENCE 400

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

static void start_fact(hw_buf *line, const char *label)
{
    hw_buf_printf(line, "  %s:%*s", label, MAX(11 - (int)strlen(label), 1), "");
}

static void add_evidence(hw_buf *out, const cli_stream *stream, const char *label, const char *text)
{
    if (!text || !*text)
        return;
    HW_AUTO_BUF hw_buf line = { 0 };
    start_fact(&line, label);
    cli_add_clipped(&line, text, LONGEST_EVIDENCE);
    cli_add_wrapped(out, stream, &line);
}

static void add_calling_line(hw_buf *out, const cli_stream *stream, const hw_json *request)
{
    int64_t number = hw_json_int(hw_json_get(request, "line"), 0);
    const char *line = hw_text_from_line(hw_json_get_text(request, "program", ""), number);
    line += strspn(line, " \t");
    /* It may spell out a value that is too short to be masked there. */
    if (hw_json_first(hw_json_get(request, "redacted")))
        line = "(not shown beside hidden values)";
    HW_AUTO_FREE char *text = number > 0 ? strndup(line, strcspn(line, "\r\n")) : NULL;
    char label[32];
    (void)snprintf(label, sizeof label, "line %" PRId64, number);
    add_evidence(out, stream, label, text);
}

static void add_earlier_calls(hw_buf *out, const cli_stream *stream, const hw_json *request)
{
    int64_t left_out = hw_json_int(hw_json_get(request, "earlier_calls_left_out"), 0);
    if (left_out > 0) {
        start_fact(out, "before");
        cli_add_count(out, left_out, "call");
        hw_buf_add_text(out, " not shown, then\n");
    }
    HW_JSON_EACH (call, hw_json_get(request, "earlier_calls")) {
        HW_AUTO_BUF hw_buf line = { 0 };
        start_fact(&line, "before");
        hw_buf_add_char(&line, '[');
        cli_add_plain(&line, hw_json_get(call, "outcome"));
        hw_buf_add_text(&line, "] ");
        cli_add_plain(&line, hw_json_get(call, "tool"));
        hw_buf_add_char(&line, '(');
        cli_add_arguments(&line, hw_json_get(call, "arguments"));
        hw_buf_add_char(&line, ')');
        cli_add_wrapped(out, stream, &line);
    }
}

static void add_totals(hw_buf *out, const cli_stream *stream, const hw_json *totals)
{
    HW_JSON_EACH (total, totals) {
        HW_AUTO_BUF hw_buf line = { 0 };
        start_fact(&line, "total");
        cli_add_plain(&line, hw_json_get(total, "count"));
        hw_buf_add_text(&line, " x ");
        cli_add_plain(&line, hw_json_get(total, "tool"));
        if (hw_json_first(hw_json_get(total, "sums")))
            hw_buf_add_text(&line, ", ");
        cli_add_arguments(&line, hw_json_get(total, "sums"));
        cli_add_wrapped(out, stream, &line);
    }
}

static void add_names(hw_buf *line, const hw_json *names, const char *between)
{
    HW_JSON_EACH (name, names) {
        cli_add_plain(line, name);
        hw_buf_add_text(line, hw_json_next(name) ? between : "");
    }
}

static void add_labels(hw_buf *out, const cli_stream *stream, const hw_json *labels)
{
    if (!hw_json_first(labels))
        return;
    HW_AUTO_BUF hw_buf line = { 0 };
    start_fact(&line, "labels");
    add_names(&line, labels, ", ");
    cli_add_wrapped(out, stream, &line);
}

static void add_quorum(hw_buf *out, const cli_stream *stream, const hw_json *request)
{
    HW_JSON_EACH (requirement, hw_json_get(request, "reviewers")) {
        const hw_json *groups = hw_json_get(requirement, "groups");
        HW_AUTO_BUF hw_buf line = { 0 };
        start_fact(&line, "needs");
        cli_add_plain(&line, hw_json_get(requirement, "quorum"));
        hw_buf_add_text(&line, hw_json_first(groups) ? " of " : " of any group");
        add_names(&line, groups, " or ");
        cli_add_wrapped(out, stream, &line);
    }
    HW_JSON_EACH (vote, hw_json_get(request, "votes")) {
        const hw_json *groups = hw_json_get(vote, "groups");
        HW_AUTO_BUF hw_buf line = { 0 };
        start_fact(&line, "approved");
        cli_add_plain(&line, hw_json_get(vote, "reviewer_id"));
        hw_buf_add_text(&line, hw_json_first(groups) ? ", of " : "");
        add_names(&line, groups, ", ");
        cli_add_wrapped(out, stream, &line);
    }
}

static void add_edit(hw_buf *out, const cli_stream *stream, const hw_json *request)
{
    if (!hw_json_get(request, "revision"))
        return;
    HW_AUTO_BUF hw_buf line = { 0 };
    start_fact(&line, "edited");
    hw_buf_add_text(&line, "by ");
    cli_add_plain(&line, hw_json_get(request, "edited_by"));
    hw_buf_add_text(&line, ", so approve with --revision ");
    cli_add_plain(&line, hw_json_get(request, "revision"));
    hw_buf_add_text(&line, "; the program asked for ");
    const hw_json *asked = hw_json_get(request, "requested_arguments");
    HW_AUTO(hw_json) *summaries = hw_summaries_of(asked);
    if (!summaries)
        cli_add_arguments(&line, asked);
    cli_add_wrapped(out, stream, &line);
    if (summaries)
        cli_add_argument_lines(out, stream, asked);
}

static void add_files(hw_buf *out, const cli_stream *stream, const hw_json *files)
{
    HW_JSON_EACH (file, files) {
        HW_AUTO_BUF hw_buf line = { 0 };
        start_fact(&line, "file");
        cli_add_word(&line, hw_json_get_text(file, "name", ""));
        hw_buf_add_text(&line, ", ");
        hw_summary_add_size(&line, (size_t)hw_json_int(hw_json_get(file, "bytes"), 0));
        cli_add_wrapped(out, stream, &line);
        /* Not wrapped, so that it can be copied. The program has no say in it. */
        start_fact(out, "copy");
        cli_add_word(out, hw_json_get_text(file, "path", ""));
        hw_buf_add_char(out, '\n');
    }
}

static void add_way_to_whole(hw_buf *out, const hw_json *request)
{
    bool is_summarised = hw_json_get(request, "summaries");
    HW_JSON_EACH (call, hw_json_get(request, "calls"))
        is_summarised |= hw_json_get(call, "summaries") != NULL;
    if (!is_summarised)
        return;
    start_fact(out, "whole");
    hw_buf_add_text(out, "hatchway approvals show ");
    cli_add_word(out, hw_json_get_text(request, "request_id", ""));
    hw_buf_add_text(out, " --json\n");
}

static void describe_request(hw_buf *out, const cli_stream *stream, const hw_json *request)
{
    add_heading(out, stream, request);
    cli_add_argument_lines(out, stream, hw_json_get(request, "arguments"));
    cli_add_call_table(out, stream, hw_json_get(request, "calls"));
    add_way_to_whole(out, request);
    add_files(out, stream, hw_json_get(request, "files"));
    add_totals(out, stream, hw_json_get(request, "totals"));
    add_edit(out, stream, request);
    add_quorum(out, stream, request);
    cli_add_fact(out, stream, "hidden", hw_json_get(request, "redacted"));
    cli_add_fact(out, stream, "why", hw_json_get(request, "reason"));
    add_labels(out, stream, hw_json_get(request, "labels"));
    cli_add_fact(out, stream, "caller", hw_json_get(request, "caller"));
    cli_add_fact(out, stream, "context", hw_json_get(request, "context"));
    add_evidence(out, stream, "task", hw_json_get_text(request, "task", NULL));
    add_evidence(out, stream, "tool", hw_json_get_text(request, "description", NULL));
    add_calling_line(out, stream, request);
    add_earlier_calls(out, stream, request);
    cli_add_fact(out, stream, "run", hw_json_get(request, "run_id"));
}

static void describe_queue(hw_buf *out, const cli_stream *stream, const hw_json *requests)
{
    HW_JSON_EACH (request, requests) {
        describe_request(out, stream, request);
        hw_buf_add_char(out, '\n');
    }
    hw_buf_add_text(out, hw_json_first(requests)
                             ? "To decide:  hatchway approvals approve ID, or deny ID\n"
                             : "No requests are waiting.\n");
}

static int read_queue(cli_reply **requests, hw_error *err)
{
    int rc = hw_state_check(NULL, err);
    return rc < 0 ? rc : hw_approvals_list(NULL, requests, err);
}

static int find_request(const char *id, char **out, hw_error *err)
{
    HW_AUTO(cli_reply) *text = NULL;
    HW_AUTO(hw_json) *requests = NULL;
    int rc = read_queue(&text, err);
    if (rc == 0)
        rc = hw_json_parse_document(text, strlen(text), NULL, &requests, err);
    HW_JSON_EACH (request, requests)
        if (strcmp(hw_json_get_text(request, "request_id", ""), id) == 0)
            return (*out = hw_json_print(request)) ? 0 : hw_fail_memory(err);
    return rc < 0 ? rc : hw_fail(err, -ENOENT, "no request '%.64s' is waiting", id);
}

static int show(cli_console *console, const cli_arguments *arguments)
{
    HW_AUTO_FREE char *request = NULL;
    hw_error err;
    int rc = find_request(arguments->operand, &request, &err);
    if (rc == 0)
        return cli_answer_print(console, arguments, request, describe_request, NULL);
    int exit_code = cli_console_fail(console, rc, &err);
    return rc == -ENOENT ? CLI_EXIT_ERROR : exit_code;
}

static int list(cli_console *console, const cli_arguments *arguments)
{
    HW_AUTO(cli_reply) *requests = NULL;
    hw_error err;
    int rc = read_queue(&requests, &err);
    if (rc < 0)
        return cli_console_fail(console, rc, &err);
    return cli_answer_print(console, arguments, requests, describe_queue, NULL);
}

static int compose_decision(const cli_arguments *arguments, bool approved, hw_json **out,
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
    const char *revision = arguments->values[CLI_OPTION_REVISION];
    if (revision) {
        if (revision[strspn(revision, "0123456789")])
            return hw_fail(err, -EINVAL, "--revision must be a whole number");
        hw_json_put_int(decision, "revision", strtoll(revision, NULL, 10));
    }
    *out = HW_TAKE(decision);
    return 0;
}

/* The token goes to the library, and never into what is printed. */
static int submit(const char *request_id, const hw_json *decision, hw_error *err)
{
    HW_AUTO(hw_json) *with_token = hw_json_copy(decision);
    const char *token = getenv(TOKEN);
    if (token && *token)
        hw_json_put_text(with_token, "token", token);
    HW_AUTO_FREE char *text = hw_json_print(with_token);
    return text ? hw_approvals_decide(NULL, request_id, text, err) : hw_fail_memory(err);
}

static void describe_decision(hw_buf *out, const cli_stream *stream, const hw_json *decision)
{
    bool approved = hw_json_is_true(hw_json_get(decision, "approved"));
    bool waits = hw_json_is_true(hw_json_get(decision, "waiting"));
    if (waits)
        cli_add_styled(out, stream, CLI_NOTICE, "voted for ");
    else
        cli_add_styled(out, stream, approved ? CLI_GOOD : CLI_NOTICE,
                       approved ? "approved " : "denied ");
    cli_add_plain(out, hw_json_get(decision, "request_id"));
    hw_buf_add_text(out, waits ? "; it waits for other reviewers\n" : "\n");
    cli_add_argument_lines(out, stream, hw_json_get(decision, "modified_arguments"));
}

static int decide(cli_console *console, const cli_arguments *arguments, bool approved)
{
    HW_AUTO(hw_json) *decision = NULL;
    hw_error err;
    int rc = compose_decision(arguments, approved, &decision, &err);
    if (rc == 0)
        rc = hw_state_check(NULL, &err);
    if (rc == 0)
        rc = submit(arguments->operand, decision, &err);
    if (rc > 0)
        hw_json_put_bool(decision, "waiting", true);
    HW_AUTO_FREE char *text = rc < 0 ? NULL : hw_json_print(decision);
    if (text)
        return cli_answer_print(console, arguments, text, describe_decision, NULL);
    int exit_code = cli_console_fail(console, rc < 0 ? rc : hw_fail_memory(&err), &err);
    return rc == -ENOENT || rc == -EALREADY || rc == -EPERM || rc == -ESTALE ? CLI_EXIT_ERROR
                                                                             : exit_code;
}

static int approve(cli_console *console, const cli_arguments *arguments)
{
    return decide(console, arguments, true);
}

static int deny(cli_console *console, const cli_arguments *arguments)
{
    return decide(console, arguments, false);
}

#define FIRST_WINS                                                                                 \
    "The first decision wins: exits with 1 if ID is decided, expired or unknown.\n"                \
    "\n"                                                                                           \
    "Under approval.reviewers you are the token in $HATCHWAY_TOKEN, and a yes is one\n"            \
    "vote. Exits with 1 if the request is not yours to decide."

const cli_verb cli_verb_approvals_list = {
    .name = "approvals",
    .subverb = "list",
    .options = CLI_OPTIONS_STATE,
    .summary = "show the requests that wait for a decision",
    .details = "Shows the requests in the queue, oldest first: each with its id, the time left,\n"
               "every argument, who must approve and who has, what was hidden, why it is asked,\n"
               "the run's labels, the caller, the task, the calling line and the run's earlier\n"
               "calls. A large argument is summarised. --json has it whole, and the program.",
    .main = list,
};

const cli_verb cli_verb_approvals_show = {
    .name = "approvals",
    .subverb = "show",
    .operand = "ID",
    .needs_operand = true,
    .options = CLI_OPTIONS_STATE,
    .summary = "show one waiting request",
    .details = "Shows one request as `hatchway approvals list` does. --json has every argument\n"
               "whole. Exits with 1 if ID is not waiting.",
    .main = show,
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
