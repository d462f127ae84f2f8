/* Anthropic's Messages. */
#include <string.h>
#include <sys/param.h>

#include "agent/model/wire.h"

/* Room for a long program, yet few enough to arrive unstreamed within ten minutes. */
#define WHOLE_CAP 16384
/* Room for long thinking too. Every current model takes it. */
#define STREAMED_CAP 64000

/* ---- Requests ---- */

static int64_t default_cap(const hw_wire_draft *draft)
{
    const hw_model_config *config = draft->config;
    int64_t cap =
        draft->quirks & HW_QUIRK_NO_STREAM ? 0 : MIN(STREAMED_CAP, config->context_window / 2);
    /* The cap covers thinking, and must be above its budget. */
    int64_t budget = hw_token_count(hw_json_get_path(config->extra_body, "thinking.budget_tokens"));
    return MAX(cap, MAX(budget, 0) + WHOLE_CAP);
}

static void fill_image(hw_json *part, const char *media_type, const char *base64)
{
    hw_json_put_text(part, "type", "image");
    hw_json *source = hw_json_put(part, "source", hw_json_new_object());
    hw_json_put_text(source, "type", "base64");
    hw_json_put_text(source, "media_type", media_type);
    hw_json_put_text(source, "data", base64);
}

static void cache_up_to(hw_json *object, const char *key)
{
    hw_json *part = hw_wire_last_part(&hw_wire_anthropic, object, key);
    hw_json_put_text(hw_json_put(part, "cache_control", hw_json_new_object()), "type", "ephemeral");
}

static void compose(const hw_wire_draft *draft, hw_json *body)
{
    const char *system = draft->request->system;
    if (system && *system)
        hw_json_put_text(body, "system", system);
    hw_json *messages = hw_json_put(body, "messages", hw_json_new_array());
    hw_json *last = hw_wire_add_conversation(&hw_wire_anthropic, messages, draft);
    hw_wire_add_stops(body, "stop_sequences", draft);
    hw_json_put_int(body, "max_tokens", draft->cap);
    /* One mark for other tasks, and one for the next turn. The operator's own could clash. */
    if (!(draft->quirks & HW_QUIRK_NO_CACHE) && !hw_json_get(body, "cache_control")) {
        cache_up_to(body, "system");
        cache_up_to(last, "content");
    }
}

/* ---- Replies ---- */

/* A stream gives running totals, and leaves out those that have not changed. */
static void read_usage(const hw_json *usage, hw_model_reply *facts)
{
    /* What went through the cache is not among `input_tokens`. */
    hw_tokens *tokens = &facts->tokens;
    int64_t fresh = tokens->input - tokens->cached - tokens->cache_write;
    hw_wire_read_count(usage, "input_tokens", &fresh);
    hw_wire_read_count(usage, "cache_read_input_tokens", &tokens->cached);
    hw_wire_read_count(usage, "cache_creation_input_tokens", &tokens->cache_write);
    tokens->input = fresh < 0 ? -1 : fresh + tokens->cached + tokens->cache_write;
    hw_wire_read_count(usage, "output_tokens", &tokens->output);
    hw_wire_read_count(usage, "output_tokens_details.thinking_tokens", &tokens->reasoning);
    hw_wire_read_count(usage, "total_tokens", &facts->total_tokens);
}

static void read_stop(const hw_json *object, hw_wire_reply *reply)
{
    hw_wire_read_finish(hw_json_get(object, "stop_reason"), reply);
    const hw_json *details = hw_json_get(object, "stop_details");
    const char *category = hw_json_get_text(details, "category", "");
    if (reply->facts.finish == HW_FINISH_REFUSED)
        hw_buf_add_text(&reply->refusal, hw_json_get_text(details, "explanation", category));
}

static void read_block(const hw_json *block, hw_wire_reply *reply)
{
    if (hw_wire_is(block, "text") || hw_wire_is(block, "text_delta"))
        hw_buf_add_text(&reply->text, hw_json_get_text(block, "text", ""));
    reply->reasoning_size += strlen(hw_json_get_text(block, "thinking", ""));
}

static bool read_reply(const hw_json *body, hw_wire_reply *reply)
{
    const hw_json *content = hw_json_get(body, "content");
    hw_wire_read_names(body, reply);
    read_usage(hw_json_get(body, "usage"), &reply->facts);
    read_stop(body, reply);
    HW_JSON_EACH (block, content)
        read_block(block, reply);
    return hw_json_is(content, HW_JSON_ARRAY);
}

static hw_wire_event read_event(const hw_json *event, hw_wire_reply *reply)
{
    const hw_json *delta = hw_json_get(event, "delta");
    if (hw_wire_is(event, "message_start")) {
        /* A gateway that began anew would join the halves of two programs. */
        if (reply->text.size > 0)
            return HW_WIRE_UNREADABLE;
        (void)read_reply(hw_json_get(event, "message"), reply);
        reply->facts.tokens.output = -1; /* it has hardly begun */
    } else if (hw_wire_is(event, "content_block_start")) {
        read_block(hw_json_get(event, "content_block"), reply);
    } else if (hw_wire_is(event, "content_block_delta")) {
        if (!hw_json_get(delta, "type") ||
            (hw_wire_is(delta, "text_delta") && !hw_json_get_text(delta, "text", NULL)))
            return HW_WIRE_UNREADABLE;
        read_block(delta, reply);
    } else if (hw_wire_is(event, "message_delta")) {
        read_usage(hw_json_get(event, "usage"), &reply->facts);
        read_stop(delta, reply);
    }
    return hw_wire_is(event, "message_stop") ? HW_WIRE_LAST : HW_WIRE_MORE;
}

const hw_wire hw_wire_anthropic = {
    .path = "/v1/messages",
    .key_header = "x-api-key: ",
    /* Not the newest: this is the one that gateways and local servers know too. */
    .header = "anthropic-version: 2023-06-01",
    .default_cap = default_cap,
    .compose = compose,
    .fill_text = hw_wire_fill_text,
    .fill_image = fill_image,
    .read = read_reply,
    .read_event = read_event,
};
