#include "cmd/hatchway/events.h"

#include <string.h>

#include "cmd/hatchway/interrupt.h"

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

static const struct {
    const char *type;
    void (*show)(cli_events *events, const hw_json *event);
} handlers[] = {
    { "progress", on_progress },
    { "warning", on_warning },
    { "call", on_call },
};

static void on_output(cli_events *events, cli_stream *stream, const char *data, size_t size)
{
    if (!events->relays_output)
        return;
    cli_console_relay(events->console, stream, data, size);
    /* Nobody is reading any more: stop, as any other command in a pipeline would. */
    if (events->console->out.failure)
        cli_interrupt_raise();
}

static void on_document(cli_events *events, const char *type, const char *data, size_t size)
{
    for (size_t i = 0; i < HW_COUNT(handlers); i++) {
        if (strcmp(type, handlers[i].type) != 0)
            continue;
        HW_AUTO(hw_json) *event = NULL;
        hw_error err;
        if (hw_json_parse(data, size, NULL, &event, &err) == 0)
            handlers[i].show(events, event);
        else
            cli_console_say_escaped(events->console, CLI_NOTICE, "unreadable event:", err.message);
    }
}

static void on_event(const char *type, const char *data, size_t size, void *user_data)
{
    cli_events *events = user_data;
    if (strcmp(type, "stdout") == 0)
        on_output(events, &events->console->out, data, size);
    else if (strcmp(type, "stderr") == 0)
        on_output(events, &events->console->err, data, size);
    else
        on_document(events, type, data, size);
}

int cli_events_hooks(cli_events *events, hw_hooks *out, hw_error *err)
{
    hw_hooks hooks = HW_HOOKS_INIT;
    hooks.on_event = on_event;
    hooks.user_data = events;
    int rc = cli_interrupt_watch(&hooks.cancel, err);
    if (rc == 0)
        *out = hooks;
    return rc;
}
