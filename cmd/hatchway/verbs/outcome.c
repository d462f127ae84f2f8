#include "cmd/hatchway/verbs/outcome.h"

#include <string.h>

#include "cmd/hatchway/common/runtime.h"
#include "cmd/hatchway/verbs/report.h"
#include "cmd/hatchway/verbs/target.h"

static void offer_resume(cli_console *console, const cli_arguments *arguments,
                         const hw_json *result)
{
    if (arguments->values[CLI_OPTION_CONTINUE] || cli_exit_code_of(result) == CLI_EXIT_OK ||
        !hw_json_first(hw_json_get(result, "calls")) ||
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
    cli_add_trace_options(given);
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

/* Saves the plan, or offers a resume. Returns the exit code. */
static int follow_up(cli_console *console, const cli_arguments *arguments, const hw_json *result)
{
    int exit_code = cli_exit_code_of(result);
    hw_error err;
    if (!arguments->values[CLI_OPTION_PLAN])
        offer_resume(console, arguments, result);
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
    CLI_AUTO_EVENTS cli_events events = {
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
        rc = hw_json_parse_document(json, strlen(json), NULL, &result, &err);
    if (rc < 0) {
        int exit_code = cli_console_fail(console, rc, &err);
        return continues && rc == -ENOENT ? CLI_EXIT_ERROR : exit_code;
    }

    if (continues)
        catch_up(&events, result);
    cli_report(&events, result, elapsed_ms);
    int exit_code = cli_exit_code_of(result);
    if (exit_code == CLI_EXIT_SUSPENDED)
        offer_continuation(console, arguments, result);
    else if (has_program && (!continues || hw_json_get_text(result, "backend", NULL)))
        exit_code = follow_up(console, arguments, result);
    if (wants_json)
        cli_console_print_json(console, json);
    return exit_code;
}
