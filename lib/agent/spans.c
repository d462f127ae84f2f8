#include "agent/spans.h"

#include <string.h>

/* Of a long history, the newest messages. It leaves room for JSON's escapes in a span's limit. */
#define MESSAGES_BYTES ((size_t)32 << 10)

/* ---- Content, in the conventions' shape ---- */

static void add_text_part(hw_json *parts, const char *text)
{
    hw_json *part = hw_json_append(parts, hw_json_new_object());
    hw_json_put_text(part, "type", "text");
    hw_json_put_text(part, "content", text);
}

/* Without its bytes, which cannot be masked. */
static void add_image_part(hw_json *parts, const char *media_type)
{
    hw_json *part = hw_json_append(parts, hw_json_new_object());
    hw_json_put_text(part, "type", "blob");
    hw_json_put_text(part, "modality", "image");
    hw_json_put_text(part, "mime_type", media_type);
    hw_json_put_text(part, "content", "");
}

/* Returns its list of parts. */
static hw_json *add_message(hw_json *messages, const char *role)
{
    hw_json *message = hw_json_append(messages, hw_json_new_object());
    hw_json_put_text(message, "role", role);
    return hw_json_put(message, "parts", hw_json_new_array());
}

static void copy_message(hw_json *messages, const hw_json *message)
{
    hw_json *parts = add_message(messages, hw_json_get_text(message, "role", "user"));
    const hw_json *content = hw_json_get(message, "content");
    if (hw_json_text(content)) {
        add_text_part(parts, hw_json_text(content));
        return;
    }
    HW_JSON_EACH (part, content) {
        if (hw_json_get(part, "media_type"))
            add_image_part(parts, hw_json_get_text(part, "media_type", ""));
        else
            add_text_part(parts, hw_json_get_text(part, "text", ""));
    }
}

static size_t size_of_message(const hw_json *message)
{
    size_t size = 64 + strlen(hw_json_get_text(message, "content", ""));
    HW_JSON_EACH (part, hw_json_get(message, "content"))
        size += 64 + strlen(hw_json_get_text(part, "text", ""));
    return size;
}

static void capture_request(hw_span *span, const hw_model_request *request)
{
    HW_AUTO(hw_json) *system = request->system ? hw_json_new_array() : NULL;
    if (system)
        add_text_part(system, request->system);
    hw_span_set_content(span, "gen_ai.system_instructions", system);

    HW_AUTO(hw_json) *messages = hw_json_new_array();
    size_t rest = 0;
    HW_JSON_EACH (message, request->messages)
        rest += size_of_message(message);
    HW_JSON_EACH (message, request->messages) {
        if (rest <= MESSAGES_BYTES || !hw_json_next(message))
            copy_message(messages, message);
        rest -= size_of_message(message);
    }
    hw_span_set_content(span, "gen_ai.input.messages", messages);
}

static const char *finish_reason(const hw_model_reply *reply)
{
    return reply->finish == HW_FINISH_CUT_OFF   ? "length"
           : reply->finish == HW_FINISH_REFUSED ? "content_filter"
                                                : "stop";
}

static void capture_reply(hw_span *span, const hw_model_reply *reply)
{
    HW_AUTO(hw_json) *messages = hw_json_new_array();
    add_text_part(add_message(messages, "assistant"), reply->text);
    hw_json_put_text(hw_json_first(messages), "finish_reason", finish_reason(reply));
    hw_span_set_content(span, "gen_ai.output.messages", messages);
}

/* ---- The span ---- */

static void set_count(hw_span *span, const char *key, int64_t count)
{
    if (count > 0)
        hw_span_set_int(span, key, count);
}

void hw_span_set_usage(hw_span *span, const hw_tokens *tokens, const char *cost)
{
    if (!hw_span_is_recording(span))
        return;
    set_count(span, "gen_ai.usage.input_tokens", tokens->input);
    set_count(span, "gen_ai.usage.output_tokens", tokens->output);
    set_count(span, "gen_ai.usage.cache_read.input_tokens", tokens->cached);
    set_count(span, "gen_ai.usage.cache_write.input_tokens", tokens->cache_write);
    set_count(span, "gen_ai.usage.reasoning.output_tokens", tokens->reasoning);
    if (tokens->estimated)
        hw_span_set(span, "hatchway.usage.estimated", hw_json_new_bool(true));
    /* With a point, so that the attribute's type does not depend on its value. */
    HW_AUTO_FREE char *digits =
        *cost ? hw_format("%s%s", cost, strchr(cost, '.') ? "" : ".0") : NULL;
    if (digits)
        hw_span_set(span, "hatchway.usage.cost", hw_json_new_number(digits));
}

static void describe_reply(hw_span *span, const hw_model_reply *reply)
{
    hw_span_set_name(span, "gen_ai.response.id", *reply->id ? reply->id : NULL);
    hw_span_set_name(span, "gen_ai.response.model", *reply->model ? reply->model : NULL);
    hw_json *reasons = hw_json_new_array();
    hw_json_append(reasons, hw_json_new_text(finish_reason(reply)));
    hw_span_set(span, "gen_ai.response.finish_reasons", reasons);
    if (hw_span_wants_content(span))
        capture_reply(span, reply);
}

int hw_model_complete_traced(hw_span *task, const char *conversation, hw_model *model,
                             const hw_model_request *request, hw_model_reply *reply, hw_error *err)
{
    if (!hw_span_is_recording(task))
        return hw_model_complete(model, request, reply, err);
    const char *provider = hw_model_provider(model);
    hw_span *span =
        hw_span_new(task, provider ? HW_SPAN_CLIENT : HW_SPAN_INTERNAL, "chat", hw_model_id(model));
    hw_span_set_text(span, "gen_ai.operation.name", "chat");
    hw_span_set_text(span, "gen_ai.provider.name", provider ?: "callback");
    hw_span_set_name(span, "gen_ai.request.model", hw_model_id(model));
    hw_span_set_text(span, "gen_ai.conversation.id", conversation);
    hw_span_start(span);

    int rc = hw_model_complete(model, request, reply, err);
    if (hw_span_wants_content(span))
        capture_request(span, request);
    hw_span_set_usage(span, &reply->tokens, reply->cost.text);
    if (rc < 0)
        hw_span_fail(span, reply->error_type, err ? err->message : NULL);
    else
        describe_reply(span, reply);
    hw_span_end_with_root(span);
    return rc;
}
