/* OpenAI's chat completions, which Ollama, vLLM, llama.cpp and most gateways also speak. */
#include "agent/model/client.h"
#include "agent/model/reply.h"

static void compose(const hw_wire_draft *draft, hw_json *body)
{
    const char *system = draft->request->system;
    hw_json *messages = hw_json_put(body, "messages", hw_json_new_array());
    if (system && *system)
        hw_wire_add_message(messages, "system", system);
    hw_wire_add_conversation(messages, draft);
    hw_wire_add_stops(body, "stop", draft);
    /*
     * The old name comes first: reasoning models refuse it aloud, whereas Ollama ignores the new
     * one in silence. OpenAI refuses both together.
     */
    bool renamed = draft->quirks & HW_QUIRK_COMPLETION_TOKENS;
    if (draft->cap > 0)
        hw_json_put_int(body, renamed ? "max_completion_tokens" : "max_tokens", draft->cap);
    /* Some servers stream unless they are told not to. */
    hw_json_put_bool(body, "stream", false);
}

static bool read_reply(const hw_json *body, hw_buf *text, hw_model_reply *reply)
{
    const hw_json *choice = hw_json_first(hw_json_get(body, "choices"));
    const hw_json *message = hw_json_get(choice, "message");
    const hw_json *content = hw_json_get(message, "content");
    reply->input_tokens = hw_token_count(hw_json_get_path(body, "usage.prompt_tokens"));
    reply->output_tokens = hw_token_count(hw_json_get_path(body, "usage.completion_tokens"));
    reply->total_tokens = hw_token_count(hw_json_get_path(body, "usage.total_tokens"));
    reply->finish = hw_wire_read_finish(hw_json_get(choice, "finish_reason"));

    hw_buf_add_text(text, hw_json_get_text(message, "refusal", ""));
    hw_wire_read_parts(content, "refusal", text);
    if (text->size > 0)
        reply->finish = HW_FINISH_REFUSED;
    else
        hw_wire_read_parts(content, "text", text);
    return hw_json_is(message, HW_JSON_OBJECT) || reply->finish == HW_FINISH_REFUSED;
}

const hw_wire hw_wire_openai = {
    .path = "/chat/completions",
    .key_header = "Authorization: Bearer ",
    .home_quirks = HW_QUIRK_COMPLETION_TOKENS,
    .compose = compose,
    .read = read_reply,
};
