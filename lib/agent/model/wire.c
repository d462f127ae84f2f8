#include "agent/model/wire.h"

#include <string.h>

/* ---- Requests ---- */

char *hw_wire_compose(const hw_wire *wire, const hw_wire_draft *draft)
{
    const hw_model_config *config = draft->config;
    HW_AUTO(hw_json) *body = hw_json_new_object();
    hw_json_put_text(body, "model", draft->id);
    /* Also when false: some servers stream unless they are told not to. */
    hw_json_put_bool(body, "stream", !(draft->quirks & HW_QUIRK_NO_STREAM));
    if (config->temperature_milli >= 0 && !(draft->quirks & HW_QUIRK_NO_TEMPERATURE))
        hw_json_put(body, "temperature", hw_json_new_fixed(config->temperature_milli, 3));
    HW_JSON_EACH (member, config->extra_body)
        hw_json_put(body, hw_json_key(member), hw_json_copy(member));
    wire->compose(draft, body);
    return hw_json_print(body);
}

/* A model may give a blank reply, which its server then refuses to be shown. */
static const char *never_blank(const char *text)
{
    return text[strspn(text, " \t\r\n")] ? text : "(empty)";
}

hw_json *hw_wire_add_message(hw_json *messages, const char *role, const char *content)
{
    hw_json *message = hw_json_append(messages, hw_json_new_object());
    hw_json_put_text(message, "role", role);
    hw_json_put_text(message, "content", never_blank(content));
    return message;
}

/* The part's text, or NULL for an image that is to be sent. */
static const char *text_of(const hw_json *part, const hw_wire_draft *draft)
{
    if (!hw_wire_is(part, "image"))
        return never_blank(hw_json_get_text(part, "text", ""));
    return draft->quirks & HW_QUIRK_NO_IMAGES && hw_json_is_true(hw_json_get(part, "optional"))
               ? "(An image is left out here, because you cannot see images.)"
               : NULL;
}

/* Without an image it is one text, because a model that takes no images may take no parts. */
static hw_json *new_content(const hw_wire *wire, const hw_json *parts, const hw_wire_draft *draft)
{
    HW_AUTO(hw_json) *list = hw_json_new_array();
    HW_AUTO_BUF hw_buf joined = { 0 };
    bool has_image = false;
    HW_JSON_EACH (part, parts) {
        const char *text = text_of(part, draft);
        hw_json *sent = hw_json_append(list, hw_json_new_object());
        has_image |= !text;
        if (text) {
            wire->fill_text(sent, text);
            hw_buf_printf(&joined, "%s%s", joined.size ? "\n\n" : "", text);
        } else {
            wire->fill_image(sent, hw_json_get_text(part, "media_type", ""),
                             hw_json_get_text(part, "data", ""));
        }
    }
    return has_image ? HW_TAKE(list) : hw_json_adopt_text(hw_buf_take(&joined));
}

hw_json *hw_wire_add_conversation(const hw_wire *wire, hw_json *messages,
                                  const hw_wire_draft *draft)
{
    hw_json *last = NULL;
    HW_JSON_EACH (message, draft->request->messages) {
        const hw_json *content = hw_json_get(message, "content");
        last = hw_wire_add_message(messages, hw_json_get_text(message, "role", "user"),
                                   hw_json_text(content) ?: "");
        if (hw_json_first(content))
            hw_json_put(last, "content", new_content(wire, content, draft));
    }
    return last;
}

hw_json *hw_wire_last_part(const hw_wire *wire, hw_json *object, const char *key)
{
    hw_json *content = hw_json_get(object, key);
    if (hw_json_text(content)) {
        hw_json *list = hw_json_new_array();
        wire->fill_text(hw_json_append(list, hw_json_new_object()), hw_json_text(content));
        content = hw_json_put(object, key, list);
    }
    hw_json *last = NULL;
    HW_JSON_EACH (part, content)
        last = part;
    return last;
}

void hw_wire_add_stops(hw_json *body, const char *key, const hw_wire_draft *draft)
{
    const char *const *stop = draft->request->stop;
    if (stop && *stop && !(draft->quirks & HW_QUIRK_NO_STOP))
        hw_json_put(body, key, hw_json_new_texts(stop));
}

void hw_wire_fill_text(hw_json *part, const char *text)
{
    hw_json_put_text(part, "type", "text");
    hw_json_put_text(part, "text", text);
}

/* ---- Replies ---- */

size_t hw_wire_reply_size(const hw_wire_reply *reply)
{
    return reply->text.size + reply->refusal.size + reply->reasoning_size;
}

void hw_wire_reply_take(hw_wire_reply *reply, hw_model_reply *out)
{
    *out = reply->facts;
    if (out->tokens.output <= 0 && reply->reasoning_size > 0) {
        out->tokens.output = hw_size_tokens(hw_wire_reply_size(reply));
        out->tokens.reasoning = hw_size_tokens(reply->reasoning_size);
        out->tokens.estimated = true;
    }
    if (reply->refusal.size > 0)
        out->finish = HW_FINISH_REFUSED;
    out->text = hw_buf_take(reply->refusal.size > 0 ? &reply->refusal : &reply->text);
}

void hw_wire_reply_clear(hw_wire_reply *reply)
{
    hw_buf_clear(&reply->text);
    hw_buf_clear(&reply->refusal);
}

bool hw_wire_is(const hw_json *object, const char *type)
{
    return strcmp(hw_json_get_text(object, "type", ""), type) == 0;
}

void hw_wire_read_parts(const hw_json *content, const char *type, hw_buf *text)
{
    if (hw_json_text(content) && strcmp(type, "text") == 0)
        hw_buf_add_text(text, hw_json_text(content));
    HW_JSON_EACH (part, content)
        if (hw_wire_is(part, type))
            hw_buf_add_text(text, hw_json_get_text(part, type, ""));
}

/* One table for all formats, because gateways pass on the word of the model behind them. */
static hw_finish finish_of(const char *word)
{
    static const struct {
        const char *word;
        hw_finish finish;
    } words[] = {
        { "stop", HW_FINISH_COMPLETE },          { "completed", HW_FINISH_COMPLETE },
        { "end_turn", HW_FINISH_COMPLETE },      { "stop_sequence", HW_FINISH_COMPLETE },
        { "eos", HW_FINISH_COMPLETE },           { "eos_token", HW_FINISH_COMPLETE },
        { "tool_calls", HW_FINISH_COMPLETE },    { "tool_use", HW_FINISH_COMPLETE },
        { "content_filter", HW_FINISH_REFUSED }, { "refusal", HW_FINISH_REFUSED },
    };
    for (size_t i = 0; i < HW_COUNT(words); i++)
        if (strcmp(words[i].word, word) == 0)
            return words[i].finish;
    /* "length" and "max_tokens", but also "abort", "error" and whatever is invented next. */
    return HW_FINISH_CUT_OFF;
}

void hw_wire_read_finish(const hw_json *reason, hw_wire_reply *reply)
{
    const char *word = hw_json_text(reason);
    if (!word || !*word)
        return;
    reply->has_finish = true;
    if (reply->facts.finish == HW_FINISH_COMPLETE)
        reply->facts.finish = finish_of(word);
}

/* They go into traces and onto terminals as they are. */
static void read_name(const char *name, char *out, size_t size)
{
    size_t plain = 0;
    while (name[plain] > ' ' && name[plain] <= '~')
        plain++;
    if (plain > 0 && plain < size && !name[plain])
        memcpy(out, name, plain + 1);
}

void hw_wire_read_names(const hw_json *object, hw_wire_reply *reply)
{
    hw_model_reply *facts = &reply->facts;
    read_name(hw_json_get_text(object, "id", ""), facts->id, sizeof facts->id);
    read_name(hw_json_get_text(object, "model", ""), facts->model, sizeof facts->model);
}

void hw_wire_read_count(const hw_json *usage, const char *path, int64_t *count)
{
    int64_t given = hw_token_count(hw_json_get_path(usage, path));
    if (given > 0 || (given == 0 && *count < 0))
        *count = given;
}
