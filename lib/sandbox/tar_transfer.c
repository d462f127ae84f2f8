/*
 * Files as tar: both ways under `stream`, and out under `socket`. The container's first process
 * moves them, so it works after the program has died. It answers an order in Q messages that start
 * with the order's name, such as ".1 ", and the name alone ends the answer.
 *
 *   {"name", "way": "in"}   the tar follows in D messages, up to an empty one. The answer is empty,
 *                           or says what went wrong
 *   {"name", "way": "out", "halt", "last", "count", "bytes", "names", "depth"}
 *                           the answer is a tar of what has changed; "halt" kills the program first
 *
 * A member whose owner is "withheld:SIZE" stands for a file that is past the limits or unreadable.
 */
#include "sandbox/sandbox.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* A guest has this long, and more for each byte that moves: stalling gains it little. */
#define PATIENCE_MS 30000
#define HALTED_PATIENCE_MS 2000
#define NS_PER_BYTE 500
/* The engine leaves a write to a container that has died waiting, rather than fail it. */
#define WRITE_PATIENCE_MS 10000

#define NEED_MEMORY                                                                                \
    "over the stream transport they count towards the sandbox's memory; raise sandbox.memory"

typedef struct exchange {
    hw_sandbox *sandbox;
    hw_transfer_buffer incoming;
    size_t lent; /* of the incoming's data, to whoever read last */
    hw_deadline deadline;
} exchange;

static void exchange_clear(exchange *s)
{
    hw_transport *transport = s->sandbox->transport;
    transport->incoming = NULL;
    hw_buf_clear(&s->incoming.data);
}
#define AUTO_EXCHANGE __attribute__((cleanup(exchange_clear)))

static int64_t patience_ms(const hw_sandbox *sandbox)
{
    return MIN(PATIENCE_MS, sandbox->config->engine_timeout_ms);
}

static int send_message(exchange *s, hw_message_kind kind, const hw_buf *body)
{
    int rc = hw_channel_send(s->sandbox->container, kind, body,
                             hw_deadline_within(s->deadline, WRITE_PATIENCE_MS));
    /* Half of a message may have gone, and nothing can follow that. */
    s->sandbox->spent |= rc < 0;
    s->deadline.at_ns += (int64_t)body->size * NS_PER_BYTE;
    return rc;
}

/* Each transfer has its own name, so that the rest of an abandoned one is not taken for it. */
static int begin(exchange *s, hw_json *order)
{
    hw_sandbox *sandbox = s->sandbox;
    (void)snprintf(s->incoming.name, sizeof s->incoming.name, ".%u ", ++sandbox->files.transfers);
    sandbox->transport->incoming = &s->incoming;
    hw_json_put_text(order, "name", s->incoming.name);
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_json_write(&text, order);
    return send_message(s, HW_MESSAGE_FILES, &text);
}

/* Reads on only when all has been taken, so the incoming never holds more than one pump's worth. */
static ssize_t next_bytes(void *context, const void **data)
{
    exchange *s = context;
    hw_buf *held = &s->incoming.data;
    hw_buf_drop_front(held, s->lent);
    s->lent = 0;
    while (held->size == 0 && !s->incoming.is_whole) {
        int rc = s->sandbox->lost ? -EPIPE : hw_sandbox_pump(s->sandbox, s->deadline);
        if (rc < 0)
            return rc;
    }
    *data = hw_buf_text(held);
    s->lent = held->size;
    s->deadline.at_ns += (int64_t)held->size * NS_PER_BYTE;
    return held->failed ? -ENOMEM : (ssize_t)held->size;
}

static int send_chunk(void *context, const void *data, size_t size)
{
    return send_message(context, HW_MESSAGE_DATA, &(hw_buf){ .data = (char *)data, .size = size });
}

static int pack(exchange *s, const hw_json *inputs, hw_inputs_transfer *transfer, hw_error *err)
{
    HW_AUTO(hw_sink) *sink = NULL;
    int rc = hw_sink_new_archive(hw_archive_format_of(".tar"), send_chunk, s, &sink, err);
    transfer->sink = sink;
    if (rc == 0)
        rc = hw_inputs_send(inputs, transfer, err);
    return rc < 0 ? rc : sink->finish(sink, err);
}

static int await_receipt(exchange *s, hw_error *err)
{
    const void *complaint;
    ssize_t size = next_bytes(s, &complaint);
    if (size > 0)
        return hw_fail(err, -EIO, "the sandbox says: %.200s", (const char *)complaint);
    return size < 0 ? hw_fail(err, (int)size, "%s", strerrordesc_np((int)-size)) : 0;
}

int hw_tar_transfer_send(hw_sandbox *sandbox, const hw_json *inputs, hw_inputs_transfer *transfer,
                         hw_error *err)
{
    hw_inputs_transfer trial = *transfer;
    if (hw_inputs_send(inputs, &trial, NULL) == 0 && trial.bytes >= sandbox->config->memory_bytes)
        return hw_fail(err, -ENOMEM, NEED_MEMORY);
    AUTO_EXCHANGE exchange s = { sandbox, .deadline = hw_deadline_within(transfer->deadline,
                                                                         patience_ms(sandbox)) };
    HW_AUTO(hw_json) *order = hw_json_new_object();
    hw_json_put_text(order, "way", "in");
    int rc = begin(&s, order);
    if (rc < 0)
        return hw_fail(err, rc, "%s", strerrordesc_np(-rc));
    rc = pack(&s, inputs, transfer, err);
    if (!sandbox->spent) /* after a failure too: the guest waits for it */
        (void)send_chunk(&s, "", 0);
    if (rc == 0)
        rc = await_receipt(&s, err);
    sandbox->spent |= sandbox->lost;
    if (rc < 0 && rc != -ECANCELED && sandbox->spent && hw_sandbox_died_of_memory(sandbox))
        return hw_fail(err, -ENOMEM, NEED_MEMORY);
    return rc;
}

void hw_tar_transfer_fetch(hw_sandbox *sandbox, hw_outputs *outputs, bool halt)
{
    AUTO_EXCHANGE exchange s = {
        sandbox,
        .deadline =
            hw_deadline_within(outputs->deadline, halt ? HALTED_PATIENCE_MS : patience_ms(sandbox)),
    };
    HW_AUTO(hw_json) *order = hw_json_new_object();
    hw_json_put_text(order, "way", "out");
    hw_json_put_bool(order, "halt", halt);
    hw_json_put_bool(order, "last", halt || sandbox->spent);
    hw_json_put_int(order, "count", outputs->limits->max_count);
    hw_json_put_int(order, "bytes", outputs->limits->max_output_bytes);
    hw_json_put_int(order, "names", hw_outputs_max_names(outputs->limits));
    hw_json_put_int(order, "depth", HW_MAX_ENTRY_DEPTH);
    (void)begin(&s, order); /* if it has not gone, reading finds out why */
    hw_outputs_from_tar(outputs, next_bytes, &s);
}
