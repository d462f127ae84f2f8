/* OpenAI's chat completions, which Ollama, vLLM, llama.cpp and most gateways also speak. */
#include <string.h>

#include "agent/model/wire.h"

/* ---- Requests ---- */

hw_json *hw_openai_data_url(const char *media_type, const char *base64)
{
    return hw_json_adopt_text(hw_format("data:%s;base64,%s", media_type, base64));
}

/* From gpt-5.6 on, a prefix is cached only where a request ends or has a breakpoint. */
static bool takes_breakpoints(const char *id)
{
    if (strncmp(id, "gpt-", 4) != 0 || id[4] < '5' || id[4] > '9')
        return false;
    return id[4] > '5' || (id[5] == '.' && id[6] >= '6' && id[6] <= '9');
}

/* Requests with one key go to one cache. */
static hw_json *new_cache_key(const hw_json *system)
{
    hw_digest digest;
    return hw_json_digest(system, &digest, NULL) < 0
               ? NULL
               : hw_json_adopt_text(hw_format("hatchway-%.32s", digest.hex));
}

void hw_openai_add_system(const hw_wire *wire, const hw_wire_draft *draft, hw_json *body,
                          hw_json *messages)
{
    const char *system = draft->request->system;
    if (!system || !*system)
        return;
    hw_json *message = hw_wire_add_message(messages, "system", system);
    /* Other servers of chat completions cache by themselves, and may refuse these members. */
    if (draft->quirks & HW_QUIRK_NO_CACHE || (wire == &hw_wire_openai && !draft->is_home))
        return;
    if (!hw_json_get(body, "prompt_cache_key"))
        hw_json_put(body, "prompt_cache_key", new_cache_key(message));
    if (draft->is_home && takes_breakpoints(draft->id)) {
        hw_json *part = hw_wire_last_part(wire, message, "content");
        hw_json_put_text(hw_json_put(part, "prompt_cache_breakpoint", hw_json_new_object()), "mode",
                         "explicit");
    }
}

static void fill_image(hw_json *part, const char *media_type, const char *base64)
{
    hw_json_put_text(part, "type", "image_url");
    hw_json_put(hw_json_put(part, "image_url", hw_json_new_object()), "url",
                hw_openai_data_url(media_type, base64));
}

static void compose(const hw_wire_draft *draft, hw_json *body)
{
    hw_json *messages = hw_json_put(body, "messages", hw_json_new_array());
    hw_openai_add_system(&hw_wire_openai, draft, body, messages);
    hw_wire_add_conversation(&hw_wire_openai, messages, draft);
    hw_wire_add_stops(body, "stop", draft);
    /*
     * The old name comes first: reasoning models refuse it aloud, whereas Ollama ignores the new
     * one in silence. OpenAI refuses both together.
     */
    bool renamed = draft->quirks & HW_QUIRK_COMPLETION_TOKENS;
    if (draft->cap > 0)
        hw_json_put_int(body, renamed ? "max_completion_tokens" : "max_tokens", draft->cap);
    if (!(draft->quirks & (HW_QUIRK_NO_STREAM | HW_QUIRK_NO_STREAM_OPTIONS)))
        hw_json_put_bool(hw_json_put(body, "stream_options", hw_json_new_object()), "include_usage",
                         true);
}

/* ---- Replies ---- */

static void read_usage(const hw_json *usage, hw_model_reply *facts)
{
    hw_tokens *tokens = &facts->tokens;
    hw_wire_read_count(usage, "prompt_tokens", &tokens->input);
    hw_wire_read_count(usage, "prompt_cache_hit_tokens", &tokens->cached); /* DeepSeek's */
    hw_wire_read_count(usage, "prompt_tokens_details.cached_tokens", &tokens->cached);
    hw_wire_read_count(usage, "prompt_tokens_details.cache_write_tokens", &tokens->cache_write);
    hw_wire_read_count(usage, "completion_tokens", &tokens->output);
    hw_wire_read_count(usage, "completion_tokens_details.reasoning_tokens", &tokens->reasoning);
    hw_wire_read_count(usage, "total_tokens", &facts->total_tokens);
}

/* A chunk is laid out as a whole reply is, with `delta` for `message`. Returns that member. */
static const hw_json *read_choice(const hw_json *body, const char *member, hw_wire_reply *reply)
{
    const hw_json *choice = hw_json_first(hw_json_get(body, "choices"));
    const hw_json *message = hw_json_get(choice, member);
    const hw_json *content = hw_json_get(message, "content");
    size_t size = reply->text.size;
    hw_wire_read_parts(content, "text", &reply->text);
    reply->went_on |= reply->has_finish && reply->text.size > size;
    hw_buf_add_text(&reply->refusal, hw_json_get_text(message, "refusal", ""));
    hw_wire_read_parts(content, "refusal", &reply->refusal);
    reply->reasoning_size += strlen(
        hw_json_get_text(message, "reasoning_content", hw_json_get_text(message, "reasoning", "")));
    hw_wire_read_finish(hw_json_get(choice, "finish_reason"), reply);
    hw_wire_read_names(body, reply);
    read_usage(hw_json_get(body, "usage"), &reply->facts);
    return message;
}

static bool read_reply(const hw_json *body, hw_wire_reply *reply)
{
    const hw_json *message = read_choice(body, "message", reply);
    return hw_json_is(message, HW_JSON_OBJECT) || reply->facts.finish == HW_FINISH_REFUSED;
}

static hw_wire_event read_event(const hw_json *event, hw_wire_reply *reply)
{
    const hw_json *choice = hw_json_first(hw_json_get(event, "choices"));
    const hw_json *delta = read_choice(event, "delta", reply);
    if (!hw_json_is(delta, HW_JSON_OBJECT))
        return hw_json_get(choice, "message") || hw_json_get(choice, "text") ? HW_WIRE_UNREADABLE
                                                                             : HW_WIRE_MORE;
    hw_json_type type = hw_json_type_of(hw_json_get(delta, "content"));
    return type <= HW_JSON_NULL || type == HW_JSON_STRING || type == HW_JSON_ARRAY
               ? HW_WIRE_MORE
               : HW_WIRE_UNREADABLE;
}

const hw_wire hw_wire_openai = {
    .path = "/chat/completions",
    .key_header = "Authorization: Bearer ",
    .home_quirks = HW_QUIRK_COMPLETION_TOKENS,
    .ends_at_finish = true,
    .compose = compose,
    .fill_text = hw_wire_fill_text,
    .fill_image = fill_image,
    .read = read_reply,
    .read_event = read_event,
};
