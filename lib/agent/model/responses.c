/* OpenAI's Responses API. Each request has the whole conversation, and the server keeps nothing. */
#include <string.h>
#include <sys/param.h>

#include "agent/model/wire.h"

/* The API refuses a lower one. */
#define LOWEST_CAP 16

/* ---- Requests ---- */

static void fill_text(hw_json *part, const char *text)
{
    hw_json_put_text(part, "type", "input_text");
    hw_json_put_text(part, "text", text);
}

static void fill_image(hw_json *part, const char *media_type, const char *base64)
{
    hw_json_put_text(part, "type", "input_image");
    hw_json_put(part, "image_url", hw_openai_data_url(media_type, base64));
    hw_json_put_text(part, "detail", "auto");
}

/* So that one `model.extra_body` serves whichever of the two APIs a model turns out to speak. */
static void move_member(hw_json *body, const char *name, const char *group, const char *new_name)
{
    hw_json *value = hw_json_take(body, name);
    if (!value)
        return;
    hw_json *parent = hw_json_get(body, group);
    if (!hw_json_is(parent, HW_JSON_OBJECT))
        parent = hw_json_put(body, group, hw_json_new_object());
    hw_json_put(parent, new_name, value);
}

static void compose(const hw_wire_draft *draft, hw_json *body)
{
    hw_json *input = hw_json_put(body, "input", hw_json_new_array());
    hw_openai_add_system(&hw_wire_responses, draft, body, input);
    hw_wire_add_conversation(&hw_wire_responses, input, draft);
    /* Optional at OpenAI, but llama.cpp refuses the assistant's without it. */
    HW_JSON_EACH (message, input)
        hw_json_put_text(message, "type", "message");
    if (draft->cap > 0)
        hw_json_put_int(body, "max_output_tokens", MAX(draft->cap, LOWEST_CAP));
    if (!hw_json_get(body, "store"))
        hw_json_put_bool(body, "store", false);
    move_member(body, "reasoning_effort", "reasoning", "effort");
    move_member(body, "verbosity", "text", "verbosity");
}

/* ---- Replies ---- */

static void read_usage(const hw_json *usage, hw_model_reply *facts)
{
    hw_tokens *tokens = &facts->tokens;
    hw_wire_read_count(usage, "input_tokens", &tokens->input);
    hw_wire_read_count(usage, "input_tokens_details.cached_tokens", &tokens->cached);
    hw_wire_read_count(usage, "input_tokens_details.cache_write_tokens", &tokens->cache_write);
    hw_wire_read_count(usage, "output_tokens", &tokens->output);
    hw_wire_read_count(usage, "output_tokens_details.reasoning_tokens", &tokens->reasoning);
    hw_wire_read_count(usage, "total_tokens", &facts->total_tokens);
}

/* A reply may be several messages, such as a remark and then the program. */
static void begin_item(const hw_json *item, hw_wire_reply *reply)
{
    if (hw_wire_is(item, "message") && reply->text.size > 0)
        hw_buf_add_text(&reply->text, "\n\n");
}

static void read_message(const hw_json *item, hw_wire_reply *reply)
{
    const hw_json *content = hw_json_get(item, "content");
    HW_JSON_EACH (part, content)
        if (hw_wire_is(part, "output_text"))
            hw_buf_add_text(&reply->text, hw_json_get_text(part, "text", ""));
    hw_wire_read_parts(content, "refusal", &reply->refusal);
    hw_wire_read_finish(hw_json_get(item, "status"), reply);
}

static bool read_reply(const hw_json *body, hw_wire_reply *reply)
{
    const hw_json *output = hw_json_get(body, "output");
    hw_wire_read_names(body, reply);
    read_usage(hw_json_get(body, "usage"), &reply->facts);
    hw_wire_read_finish(hw_json_get_path(body, "incomplete_details.reason"), reply);
    hw_wire_read_finish(hw_json_get(body, "status"), reply);
    /* A stream's last event repeats the whole reply, though some gateways leave that out. */
    bool is_first = true;
    HW_JSON_EACH (item, output) {
        if (!hw_wire_is(item, "message"))
            continue;
        if (is_first)
            hw_wire_reply_clear(reply);
        is_first = false;
        begin_item(item, reply);
        read_message(item, reply);
    }
    return hw_json_is(output, HW_JSON_ARRAY) &&
           hw_json_type_of(hw_json_get(body, "error")) <= HW_JSON_NULL;
}

static hw_wire_event read_event(const hw_json *event, hw_wire_reply *reply)
{
    const hw_json *response = hw_json_get(event, "response");
    const char *delta = hw_json_get_text(event, "delta", NULL);
    bool is_complete = hw_wire_is(event, "response.completed");
    if (is_complete || hw_wire_is(event, "response.incomplete") ||
        hw_wire_is(event, "response.failed")) {
        (void)read_reply(response, reply);
        reply->has_finish = hw_json_is(response, HW_JSON_OBJECT);
        if (!is_complete && reply->facts.finish == HW_FINISH_COMPLETE)
            reply->facts.finish = HW_FINISH_CUT_OFF;
        return HW_WIRE_LAST;
    }
    if (hw_wire_is(event, "response.output_text.delta")) {
        if (!delta)
            return HW_WIRE_UNREADABLE;
        hw_buf_add_text(&reply->text, delta);
    } else if (hw_wire_is(event, "response.refusal.delta")) {
        hw_buf_add_text(&reply->refusal, delta ?: "");
    } else if (hw_wire_is(event, "response.output_item.added")) {
        begin_item(hw_json_get(event, "item"), reply);
    } else if (delta) {
        reply->reasoning_size += strlen(delta);
    }
    return HW_WIRE_MORE;
}

const hw_wire hw_wire_responses = {
    .path = "/responses",
    .key_header = "Authorization: Bearer ",
    .may_hide_cut_off = true,
    .compose = compose,
    .fill_text = fill_text,
    .fill_image = fill_image,
    .read = read_reply,
    .read_event = read_event,
};
