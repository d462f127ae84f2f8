/* Anthropic's Messages. */
#include <sys/param.h>

#include "agent/model/client.h"
#include "agent/model/reply.h"

static void compose(const hw_wire_draft *draft, hw_json *body)
{
    const char *system = draft->request->system;
    if (system && *system)
        hw_json_put_text(body, "system", system);
    hw_wire_add_conversation(hw_json_put(body, "messages", hw_json_new_array()), draft);
    hw_wire_add_stops(body, "stop_sequences", draft);
    hw_json_put_int(body, "max_tokens", draft->cap);
}

/* What went through the cache is not among `input_tokens`. */
static int64_t count_input(const hw_json *usage)
{
    int64_t fresh = hw_token_count(hw_json_get(usage, "input_tokens"));
    int64_t written = hw_token_count(hw_json_get(usage, "cache_creation_input_tokens"));
    int64_t cached = hw_token_count(hw_json_get(usage, "cache_read_input_tokens"));
    return fresh < 0 ? fresh : fresh + MAX(written, 0) + MAX(cached, 0);
}

static bool read_reply(const hw_json *body, hw_buf *text, hw_model_reply *reply)
{
    const hw_json *content = hw_json_get(body, "content");
    reply->input_tokens = count_input(hw_json_get(body, "usage"));
    reply->output_tokens = hw_token_count(hw_json_get_path(body, "usage.output_tokens"));
    reply->total_tokens = hw_token_count(hw_json_get_path(body, "usage.total_tokens"));
    reply->finish = hw_wire_read_finish(hw_json_get(body, "stop_reason"));
    hw_wire_read_parts(content, "text", text);
    return hw_json_is(content, HW_JSON_ARRAY);
}

const hw_wire hw_wire_anthropic = {
    .path = "/v1/messages",
    .key_header = "x-api-key: ",
    .header = "anthropic-version: 2023-06-01",
    /* Room for a long program, yet few enough to arrive unstreamed within ten minutes. */
    .required_cap = 16384,
    .compose = compose,
    .read = read_reply,
};
