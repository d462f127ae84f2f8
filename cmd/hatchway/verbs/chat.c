#include <string.h>

#include "base/text.h"
#include "cmd/hatchway/common/runtime.h"
#include "cmd/hatchway/input/commands.h"
#include "cmd/hatchway/input/messages.h"
#include "cmd/hatchway/verbs/report.h"
#include "cmd/hatchway/verbs/target.h"

typedef struct chat {
    cli_console *console;
    const cli_arguments *arguments;
    cli_messages *messages;
    cli_target target;
    hw_json *attached; /* options that go with the next message alone */
    char *last_id;
} chat;

static void chat_clear(chat *c)
{
    cli_target_clear(&c->target);
    cli_messages_free(c->messages);
    hw_json_free(c->attached);
    free(c->last_id);
}

/* The model's words are shown as they come only where somebody is watching. */
static bool streams(const chat *c)
{
    return c->console->out.is_terminal && !c->arguments->values[CLI_OPTION_JSON];
}

static int begin(chat *c, hw_error *err)
{
    static const char *const attachments[] = { "vars", "inputs", "images" };
    HW_AUTO(hw_json) *options = hw_json_new_object();
    HW_AUTO_FREE char *unused = NULL;
    cli_add_trace_options(options);
    int rc = cli_task_options(c->arguments, options, err);
    if (rc == 0)
        rc = cli_runtime_options(c->arguments, options, &unused, err);
    if (rc < 0)
        return rc;
    hw_json_put_bool(options, "stream", streams(c));
    c->attached = hw_json_new_object();
    for (size_t i = 0; i < HW_COUNT(attachments); i++)
        if (hw_json_get(options, attachments[i]))
            hw_json_put(c->attached, attachments[i], hw_json_take(options, attachments[i]));

    rc = cli_messages_new(&c->messages, err);
    if (rc == 0)
        rc = cli_target_open(&c->target, c->arguments, err);
    return rc < 0 ? rc : cli_target_begin_conversation(&c->target, options, err);
}

/* Returns the exit code that `ask` would have. */
static int take_turn(chat *c, const char *text)
{
    bool wants_json = c->arguments->values[CLI_OPTION_JSON];
    CLI_AUTO_EVENTS cli_events events = {
        .console = c->console,
        .relays_output = !wants_json,
        .is_brief = true,
    };
    HW_AUTO(cli_reply) *json = NULL;
    HW_AUTO(hw_json) *result = NULL;
    int64_t elapsed_ms = 0;
    hw_error err;
    cli_message message = { text, c->attached, c->last_id };
    int rc =
        cli_target_converse(&c->target, c->arguments, message, &events, &json, &elapsed_ms, &err);
    if (rc == 0)
        rc = hw_json_parse_document(json, strlen(json), NULL, &result, &err);
    bool had_attachments = hw_json_first(c->attached);
    hw_json_free(c->attached);
    c->attached = hw_json_new_object();
    if (rc < 0) {
        int exit_code = cli_console_fail(c->console, rc, &err);
        /* One of them may be the cause, and would then have every later message refused. */
        if (had_attachments)
            cli_console_say(c->console, CLI_NOTICE,
                            "note:", "this message's files and variables were dropped with it");
        return exit_code;
    }

    cli_report(&events, result, elapsed_ms);
    if (wants_json)
        cli_console_print_json(c->console, json);
    free(c->last_id);
    c->last_id = strdup(hw_json_get_text(result, "run_id", ""));
    return cli_exit_code_of(result);
}

/* Returns an exit code, and sets `ends` if the user has left. */
static int take_line(chat *c, bool *ends)
{
    HW_AUTO_BUF hw_buf line = { 0 };
    hw_error err;
    int cancel_fd = -1;
    int rc = cli_interrupt_renew(&cancel_fd, &err);
    if (rc == 0)
        rc = cli_messages_next(c->messages, cancel_fd, &line, &err);
    if (rc == -ECANCELED)
        return CLI_EXIT_CANCELLED;
    *ends = rc <= 0;
    if (*ends)
        return rc < 0 ? cli_console_fail(c->console, rc, &err) : CLI_EXIT_OK;

    rc = cli_command_obey(c->console, hw_buf_text(&line), c->attached, &err);
    if (rc < 0)
        return cli_console_fail(c->console, rc, &err);
    *ends = rc == CLI_LINE_EXIT;
    return rc == CLI_LINE_MESSAGE ? take_turn(c, hw_buf_text(&line)) : CLI_EXIT_OK;
}

static int converse(chat *c)
{
    bool is_typed = cli_messages_are_typed(c->messages);
    if (is_typed)
        cli_console_say(c->console, CLI_DIM, "chat:", "/help lists the commands; Ctrl-D leaves");
    for (bool ends = false;;) {
        int exit_code = take_line(c, &ends);
        if (cli_interrupt_is_final() || c->console->out.failure)
            return exit_code ?: CLI_EXIT_CANCELLED;
        /* A script's next line was written in the belief that this one went well. */
        if (ends || (exit_code != CLI_EXIT_OK && !is_typed))
            return exit_code;
    }
}

static void offer_continuation(const chat *c)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_add_text(&text, "to go on later, run it again with --continue ");
    cli_add_word(&text, c->last_id);
    cli_console_say(c->console, CLI_BOLD, "next:", hw_buf_text(&text));
}

static int run_chat(cli_console *console, const cli_arguments *arguments)
{
    __attribute__((cleanup(chat_clear))) chat c = { .console = console, .arguments = arguments };
    hw_error err;
    int rc = begin(&c, &err);
    if (rc < 0)
        return cli_console_fail(console, rc, &err);
    int exit_code = converse(&c);
    if (c.last_id)
        offer_continuation(&c);
    return exit_code;
}

const cli_verb cli_verb_chat = {
    .name = "chat",
    .options = CLI_OPTIONS_ASK | CLI_OPTIONS_CHAT | CLI_OPTIONS_FILES | CLI_OPTIONS_CAP |
               CLI_OPTIONS_CALLER | CLI_OPTIONS_CONTEXT | CLI_OPTIONS_REMOTE | CLI_OPTIONS_CONFIG,
    .summary = "talk with a model that works by writing programs",
    .details = "Each message is a task, as under `ask`, that has the history and the variables\n"
               "of those before it. Code and tool calls are shown as they happen, and you\n"
               "approve calls in place. Ctrl-C ends the step, and Ctrl-D the conversation.\n"
               "\n"
               "From a pipe or a file, each line is a message. The first that does not end ok\n"
               "stops the rest, and gives the exit code.",
    .main = run_chat,
};
