#include "agent/model/body.h"

#include <string.h>

#include "base/text.h"

#define MAX_VALUES 100000
/* Enough to tell a stream by: a byte order mark and "event:". */
#define TELLING_SIZE 9

int hw_body_parse(const char *text, size_t size, hw_json **out, hw_error *err)
{
    static const hw_json_limits limits = { HW_JSON_MAX_DEPTH, MAX_VALUES };
    return hw_json_parse(text, size, &limits, out, err);
}

static int settle(hw_body *body, hw_body_state state)
{
    body->state = state;
    return -EALREADY;
}

static int fail(hw_body *body, hw_model_fault fault, const char *why)
{
    hw_error_reply_set(&body->error, fault, fault != HW_FAULT_BAD_REPLY, why);
    return settle(body, HW_BODY_FAILED);
}

static int fail_as_too_large(hw_body *body, size_t limit)
{
    hw_error why;
    hw_error_set(&why, "the response is larger than %zu bytes", limit);
    return fail(body, HW_FAULT_BAD_REPLY, why.message);
}

/* ---- A stream ---- */

/* A gateway may end a stream in good order when the model behind it has broken off. */
static int end_stream(hw_body *body)
{
    return body->reply.has_finish
               ? settle(body, HW_BODY_WHOLE)
               : fail(body, HW_FAULT_BAD_STREAM, "it does not say why the model stopped");
}

/* What holds an error's members, or NULL. */
static const hw_json *error_in(const hw_json *event)
{
    const hw_json *holder = hw_json_get(event, "response") ?: event;
    const hw_json *error = hw_json_get(holder, "error");
    return hw_json_first(error) || *(hw_json_text(error) ?: "") || hw_wire_is(event, "error")
               ? holder
               : NULL;
}

static int take_event(void *context, const hw_sse_event *event, hw_error *err)
{
    hw_body *body = context;
    hw_wire_reply *reply = &body->reply;
    if (event->size == 0 || strcmp(event->name, "ping") == 0)
        return 0;
    if (strncmp(event->data, "[DONE]", strlen("[DONE]")) == 0)
        return body->wire->ends_at_finish ? end_stream(body) : 0;

    HW_AUTO(hw_json) *json = NULL;
    hw_error why = { "an event is not in the format" };
    int rc = hw_body_parse(event->data, event->size, &json, &why);
    hw_wire_event kind =
        hw_json_is(json, HW_JSON_OBJECT) ? body->wire->read_event(json, reply) : HW_WIRE_UNREADABLE;
    if (rc == -ENOMEM || reply->text.failed || reply->refusal.failed)
        return hw_fail_memory(err);
    if (rc == -E2BIG)
        return fail(body, HW_FAULT_BAD_REPLY, why.message);
    if (reply->text.size + reply->refusal.size > HW_MAX_REPLY_BYTES)
        return fail_as_too_large(body, HW_MAX_REPLY_BYTES);
    if (error_in(json) || strcmp(event->name, "error") == 0) {
        hw_error_reply_read(HW_STATUS_IN_STREAM, error_in(json) ?: json, event->data, &body->error);
        return settle(body, HW_BODY_FAILED);
    }
    if (kind == HW_WIRE_UNREADABLE)
        return body->is_ending ? fail(body, HW_FAULT_LOST, "the stream ends within an event")
                               : fail(body, HW_FAULT_BAD_STREAM, why.message);
    if (kind == HW_WIRE_LAST)
        return end_stream(body);
    hw_relay_offer(body->relay, &reply->text);
    return 0;
}

static int feed_events(hw_body *body, const char *data, size_t size, hw_error *err)
{
    int rc = hw_sse_feed(&body->events, data, size, err);
    return rc == -EFBIG ? fail_as_too_large(body, HW_MAX_REPLY_BYTES) : rc;
}

static int close_stream(hw_body *body, hw_error *err)
{
    /* Some servers leave out the blank line after their last event. */
    body->is_ending = true;
    int rc = feed_events(body, "\n\n\n", 3, err);
    if (rc < 0)
        return rc;
    if (body->wire->ends_at_finish && body->reply.has_finish && !body->reply.went_on)
        return settle(body, HW_BODY_WHOLE);
    return fail(body, HW_FAULT_LOST, "the stream ends before the reply does");
}

/* ---- One document ---- */

static int read_document(hw_body *body, hw_error *err)
{
    const char *text = hw_buf_text(&body->held);
    if (body->held.size == 0)
        return fail(body, HW_FAULT_LOST, "the response is empty");
    HW_AUTO(hw_json) *json = NULL;
    hw_error why;
    int rc = hw_body_parse(text, body->held.size, &json, &why);
    if (rc == -E2BIG)
        return fail(body, HW_FAULT_BAD_REPLY, why.message);
    bool is_reply = body->wire->read(json, &body->reply);
    if (rc == -ENOMEM || body->reply.text.failed || body->reply.refusal.failed)
        return hw_fail_memory(err);
    if (!is_reply)
        hw_error_reply_read(200, json, text, &body->error);
    return settle(body, is_reply ? HW_BODY_WHOLE : HW_BODY_FAILED);
}

/* ---- Either ---- */

/* By its start, since servers ignore `stream`, and gateways get Content-Type wrong. */
static bool starts_a_stream(const char *text)
{
    static const char *const starts[] = { "data:", "event:", ":", "id:", "retry:" };
    text += hw_utf8_mark_size(text);
    for (size_t i = 0; i < HW_COUNT(starts); i++)
        if (strncmp(text, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static int hold(hw_body *body, const char *data, size_t size, hw_error *err)
{
    size_t blank = 0;
    while (body->held.size == 0 && blank < size && data[blank] && strchr(" \t\r\n", data[blank]))
        blank++;
    bool is_undecided = body->held.size < TELLING_SIZE;
    hw_buf_add(&body->held, data + blank, size - blank);
    if (body->held.failed)
        return hw_fail_memory(err);
    body->is_stream = is_undecided && starts_a_stream(hw_buf_text(&body->held));
    if (body->is_stream)
        return feed_events(body, body->held.data, body->held.size, err);
    return body->size > HW_MAX_REPLY_BYTES ? fail_as_too_large(body, HW_MAX_REPLY_BYTES) : 0;
}

int hw_body_feed(void *context, const char *data, size_t size, hw_error *err)
{
    hw_body *body = context;
    if (body->state != HW_BODY_OPEN)
        return -EALREADY;
    body->size += size;
    if (body->size > HW_MAX_STREAM_BYTES)
        return fail_as_too_large(body, HW_MAX_STREAM_BYTES);
    return body->is_stream ? feed_events(body, data, size, err) : hold(body, data, size, err);
}

int hw_body_end(hw_body *body, hw_error *err)
{
    if (body->state != HW_BODY_OPEN)
        return 0;
    int rc = body->is_stream ? close_stream(body, err) : read_document(body, err);
    return rc == -EALREADY ? 0 : rc;
}

void hw_body_init(hw_body *body, const hw_wire *wire, hw_relay *relay)
{
    *body = (hw_body){
        .wire = wire,
        .relay = relay,
        .reply = HW_WIRE_REPLY_INIT,
        .events = { .limit = HW_MAX_REPLY_BYTES, .on_event = take_event, .context = body },
    };
}

void hw_body_clear(hw_body *body)
{
    hw_wire_reply_clear(&body->reply);
    hw_buf_clear(&body->held);
    hw_sse_clear(&body->events);
}
