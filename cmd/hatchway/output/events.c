#include "cmd/hatchway/output/events.h"

#include <string.h>

static void on_progress(cli_events *events, const hw_json *event)
{
    cli_console_progress(events->console, hw_json_get_text(event, "message", ""));
}

static void on_warning(cli_events *events, const hw_json *event)
{
    const char *message = hw_json_get_text(event, "message", "");
    cli_console_say_escaped(events->console, CLI_NOTICE, "warning:", message);
}

static void on_call(cli_events *events, const hw_json *event)
{
    cli_call_log_add(&events->calls, events->console, event);
}

/* After kill -9 there is no summary, and this line is all that says what to resume. */
static void on_start(cli_events *events, const hw_json *event)
{
    const char *id = hw_json_get_text(event, "run_id", "");
    if (!events->follows_task)
        cli_console_say_escaped(events->console, CLI_DIM, "run:", id);
}

static void on_approval(cli_events *events, const hw_json *event)
{
    const hw_json *queued = hw_json_get(event, "queued");
    if (queued && !hw_json_is_true(queued))
        return;
    cli_shutdown_arm(&events->shutdown);
    HW_AUTO_BUF hw_buf id = { 0 };
    HW_AUTO_BUF hw_buf text = { 0 };
    cli_add_word(&id, hw_json_get_text(event, "request_id", ""));
    cli_add_subject(&text, event);
    if (events->is_remote)
        hw_buf_printf(&text, " needs approval from a reviewer of the service: request %s",
                      hw_buf_text(&id));
    else
        hw_buf_printf(&text,
                      " needs approval. From another terminal:\n"
                      "    hatchway approvals list\n"
                      "    hatchway approvals approve %s\n"
                      "    hatchway approvals deny %s",
                      hw_buf_text(&id), hw_buf_text(&id));
    cli_console_say(events->console, CLI_NOTICE, "waiting:", hw_buf_text(&text));
}

static void on_suspended(cli_events *events, const hw_json *event)
{
    (void)event;
    if (!events->detaches)
        cli_console_say(events->console, CLI_DIM,
                        "suspended:", "the run waits without its sandbox");
}

static void on_continued(cli_events *events, const hw_json *event)
{
    events->follows_task = strcmp(hw_json_get_text(event, "kind", ""), "ask") == 0;
    cli_console_say_escaped(events->console, CLI_DIM,
                            "continued:", hw_json_get_text(event, "run_id", ""));
}

static void on_plan(cli_events *events, const hw_json *event)
{
    cli_console *console = events->console;
    const hw_json *calls = hw_json_get(event, "calls");
    HW_AUTO_BUF hw_buf title = { 0 };
    cli_add_clipped(&title, hw_json_get_text(event, "plan_id", ""), SIZE_MAX);
    hw_buf_add_text(&title, ", ");
    cli_add_count(&title, (int64_t)hw_json_count(calls), "call");
    cli_console_say(console, CLI_BOLD, "plan:", hw_buf_text(&title));

    HW_AUTO_BUF hw_buf table = { 0 };
    cli_add_call_table(&table, &console->err, calls);
    cli_console_print(console, &console->err, &table);
}

static const struct {
    const char *type;
    void (*show)(cli_events *events, const hw_json *event);
} handlers[] = {
    { "progress", on_progress },
    { "warning", on_warning },
    { "operator_warning", on_warning },
    { "call", on_call },
    { "start", on_start },
    { "approval", on_approval },
    { "suspended", on_suspended },
    { "continued", on_continued },
    { "plan", on_plan },
    { "task", cli_monitor_task },
    { "turn", cli_monitor_turn },
    { "text", cli_prose_add },
    { "program", cli_monitor_program },
    { "step", cli_monitor_step },
};

static void on_output(cli_events *events, cli_stream *stream, const char *data, size_t size)
{
    if (!events->relays_output)
        return;
    cli_console_relay(events->console, stream, data, size);
    if (stream == &events->console->out && size > 0)
        events->left_line_open = data[size - 1] != '\n';
    /* Nobody is reading any more: stop, as any other command in a pipeline would. */
    if (!events->console->out.failure || cli_interrupt_is_raised())
        return;
    cli_interrupt_raise();
    cli_console_say(events->console, CLI_NOTICE, "warning:",
                    "standard output takes no more, so the run is cancelled; --json lets it end");
}

static void on_document(cli_events *events, const char *type, const char *data, size_t size)
{
    for (size_t i = 0; i < HW_COUNT(handlers); i++) {
        if (strcmp(type, handlers[i].type) != 0)
            continue;
        HW_AUTO(hw_json) *event = NULL;
        hw_error err;
        if (hw_json_parse_document(data, size, NULL, &event, &err) == 0)
            handlers[i].show(events, event);
        else
            cli_console_say_escaped(events->console, CLI_NOTICE, "unreadable event:", err.message);
    }
}

void cli_events_show(const char *type, const char *data, size_t size, void *user_data)
{
    cli_events *events = user_data;
    if (strcmp(type, "stdout") == 0)
        on_output(events, &events->console->out, data, size);
    else if (strcmp(type, "stderr") == 0)
        on_output(events, &events->console->err, data, size);
    else
        on_document(events, type, data, size);
}

void cli_events_clear(cli_events *events)
{
    hw_json_free(events->doubtful_calls);
    hw_buf_clear(&events->prose.text);
}

int cli_events_hooks(cli_events *events, hw_hooks *out, hw_error *err)
{
    hw_hooks hooks = HW_HOOKS_INIT;
    hooks.on_event = cli_events_show;
    hooks.user_data = events;
    int rc = cli_interrupt_watch(&hooks.cancel, err);
    if (rc == 0)
        *out = hooks;
    return rc;
}
