/* Talking to a sandbox. start.c starts and ends it. */
#include "sandbox/sandbox.h"

#include <string.h>

#define OOM_NEWS_MS 500
#define READS_PER_PUMP 16

#define KILLED_OR_STOPPED "its container was killed, or the engine stopped"

static void on_output(void *context, const char *data, size_t size)
{
    hw_sandbox_stream *stream = context;
    if (stream->capture)
        hw_capture_add(stream->capture, data, size);
}

static void take_news(hw_sandbox *sandbox, hw_json **message)
{
    hw_guest_report *report = &sandbox->report;
    const char *type = hw_json_get_text(*message, "type", "");
    if (strcmp(type, "ready") == 0 && sandbox->step == 0 && !sandbox->seen)
        sandbox->seen = hw_json_take(*message, "seen");
    if (sandbox->bytecode_key) /* it is the guest's first message, or it never comes */
        hw_runner_keep_bytecode(sandbox, hw_json_get_text(*message, "bytecode", NULL));
    report->ready |= strcmp(type, "ready") == 0;
    report->flushed |= strcmp(type, "flushed") == 0;
    if (strcmp(type, "exit") == 0) {
        report->exited = true;
        report->exit_code = hw_json_int(hw_json_get(*message, "code"), 1);
        report->out_of_memory = hw_json_is_true(hw_json_get(*message, "oom"));
    } else if (strcmp(type, "result") == 0 && !report->result &&
               hw_json_int(hw_json_get(*message, "step"), -1) == sandbox->step) {
        report->result = HW_TAKE(*message);
    }
}

static void on_message(void *context, const char *text, size_t size)
{
    hw_sandbox *sandbox = ((hw_sandbox_stream *)context)->sandbox;
    hw_guest_report *report = &sandbox->report;
    HW_AUTO(hw_json) *message = NULL;
    int rc =
        text ? hw_message_parse(text, size, &message, &report->why_garbled)
             : hw_fail(&report->why_garbled, -EFBIG, "it is too large; raise sandbox.max_message");
    if (rc < 0)
        report->garbled = true;
    else
        take_news(sandbox, &message);
}

static void on_request(void *context, const char *text, size_t size)
{
    hw_transport *transport = ((hw_sandbox_stream *)context)->sandbox->transport;
    if (transport->ops->receive)
        transport->ops->receive(transport, text, size);
}

void hw_sandbox_listen(hw_sandbox *sandbox, hw_id mark)
{
    for (size_t i = 0; i < HW_STREAM_COUNT; i++) {
        hw_sandbox_stream *stream = &sandbox->streams[i];
        stream->sandbox = sandbox;
        stream->reader = (hw_channel_reader){
            .mark = mark,
            .max_message = (size_t)sandbox->config->max_message_bytes + HW_ENVELOPE_SIZE,
            .on_output = on_output,
            .on_message = on_message,
            .on_request = on_request,
            .context = stream,
        };
    }
}

static void on_bytes(void *context, hw_stream stream, const char *data, size_t size)
{
    hw_channel_reader_feed(&((hw_sandbox *)context)->streams[stream].reader, data, size);
}

/* Returns whether there was any. */
static bool read_output(hw_sandbox *sandbox)
{
    hw_container *container = sandbox->container;
    int reads = 0;
    int rc = 0;
    while (reads < READS_PER_PUMP && (rc = container->ops->read(container, on_bytes, sandbox)) == 0)
        reads++;
    if (rc == -EPIPE) {
        sandbox->lost = true;
        for (size_t i = 0; i < HW_STREAM_COUNT; i++)
            hw_channel_reader_finish(&sandbox->streams[i].reader);
    }
    return reads > 0 || sandbox->lost;
}

int hw_sandbox_pump(hw_sandbox *sandbox, hw_deadline deadline)
{
    /* Read before waiting: what TLS has buffered, poll() does not see. */
    if (!sandbox->lost && read_output(sandbox))
        return hw_deadline_check(deadline);
    struct pollfd fds[] = {
        { .fd = sandbox->wake_fd, .events = POLLIN },
        { .fd = sandbox->lost ? -1 : sandbox->container->fd, .events = POLLIN },
    };
    int rc = hw_poll(fds, HW_COUNT(fds), deadline);
    if (rc == 0 && fds[0].revents)
        hw_flag_lower(sandbox->wake_fd);
    return rc;
}

int hw_sandbox_send(hw_sandbox *sandbox, const hw_json *message, hw_deadline deadline)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_json_write(&text, message);
    return hw_channel_send(sandbox->container, HW_MESSAGE_CONTROL, &text, deadline);
}

int hw_sandbox_interrupt(hw_sandbox *sandbox, hw_deadline deadline)
{
    return hw_channel_send(sandbox->container, HW_MESSAGE_INTERRUPT, &(hw_buf){ 0 }, deadline);
}

bool hw_sandbox_is_fit(hw_sandbox *sandbox)
{
    if (!sandbox->lost)
        (void)read_output(sandbox);
    return !sandbox->spent && !sandbox->lost && !sandbox->report.exited &&
           !sandbox->container->ops->out_of_memory(sandbox->container) &&
           hw_deadline_check(sandbox->lifetime) == 0;
}

bool hw_sandbox_died_of_memory(hw_sandbox *sandbox)
{
    hw_container *container = sandbox->container;
    hw_deadline deadline = hw_deadline_in(OOM_NEWS_MS, -1);
    while (!sandbox->report.out_of_memory && !container->ops->out_of_memory(container))
        if (hw_sandbox_pump(sandbox, deadline) < 0)
            return false;
    return true;
}

bool hw_sandbox_engine_has_failed(hw_sandbox *sandbox, int cancel_fd, hw_error *why)
{
    hw_container *container = sandbox->container;
    hw_error cause;
    int rc = container->ops->ping ? container->ops->ping(container, cancel_fd, &cause) : 0;
    if (rc == 0 || rc == -ECANCELED)
        return false;
    hw_error_set(why, "%s", cause.message);
    return true;
}

void hw_sandbox_find_cause(hw_sandbox *sandbox, int cancel_fd, hw_error *why)
{
    hw_error cause = { KILLED_OR_STOPPED };
    if (hw_sandbox_engine_has_failed(sandbox, cancel_fd, &cause) || sandbox->lost)
        hw_error_set(why, "%s: %s", why->message, cause.message);
}

int hw_sandbox_explain_loss(hw_sandbox *sandbox, int cancel_fd, hw_error *why)
{
    hw_container *container = sandbox->container;
    if (container->ops->explain_end)
        return container->ops->explain_end(container, cancel_fd, why);
    if (hw_sandbox_engine_has_failed(sandbox, cancel_fd, why))
        return -EHOSTDOWN;
    return hw_fail(why, hw_sandbox_died_of_memory(sandbox) ? -ENOMEM : -EIO, KILLED_OR_STOPPED);
}
