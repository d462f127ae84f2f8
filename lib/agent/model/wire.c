#include "agent/model/client.h"

#include <string.h>

char *hw_wire_compose(const hw_wire *wire, const hw_wire_draft *draft)
{
    const hw_model_config *config = draft->config;
    HW_AUTO(hw_json) *body = hw_json_new_object();
    hw_json_put_text(body, "model", draft->id);
    wire->compose(draft, body);
    if (config->temperature_milli >= 0 && !(draft->quirks & HW_QUIRK_NO_TEMPERATURE))
        hw_json_put(body, "temperature", hw_json_new_fixed(config->temperature_milli, 3));
    HW_JSON_EACH (member, config->extra_body)
        hw_json_put(body, hw_json_key(member), hw_json_copy(member));
    return hw_json_print(body);
}

void hw_wire_add_message(hw_json *messages, const char *role, const char *content)
{
    hw_json *message = hw_json_append(messages, hw_json_new_object());
    hw_json_put_text(message, "role", role);
    /* A model may give a blank reply, which its server then refuses to be shown. */
    hw_json_put_text(message, "content", content[strspn(content, " \t\r\n")] ? content : "(empty)");
}

void hw_wire_add_conversation(hw_json *messages, const hw_wire_draft *draft)
{
    HW_JSON_EACH (message, draft->request->messages)
        hw_wire_add_message(messages, hw_json_get_text(message, "role", "user"),
                            hw_json_get_text(message, "content", ""));
}

void hw_wire_add_stops(hw_json *body, const char *key, const hw_wire_draft *draft)
{
    const char *const *stop = draft->request->stop;
    if (!stop || !*stop || draft->quirks & HW_QUIRK_NO_STOP)
        return;
    hw_json *list = hw_json_put(body, key, hw_json_new_array());
    for (; *stop; stop++)
        hw_json_append(list, hw_json_new_text(*stop));
}

void hw_wire_read_parts(const hw_json *content, const char *type, hw_buf *text)
{
    if (hw_json_text(content) && strcmp(type, "text") == 0)
        hw_buf_add_text(text, hw_json_text(content));
    HW_JSON_EACH (part, content)
        if (strcmp(hw_json_get_text(part, "type", ""), type) == 0)
            hw_buf_add_text(text, hw_json_get_text(part, type, ""));
}

/* One table for both formats, because gateways pass on the word of the model behind them. */
hw_finish hw_wire_read_finish(const hw_json *reason)
{
    static const struct {
        const char *word;
        hw_finish finish;
    } words[] = {
        { "", HW_FINISH_COMPLETE },
        { "stop", HW_FINISH_COMPLETE },
        { "end_turn", HW_FINISH_COMPLETE },
        { "stop_sequence", HW_FINISH_COMPLETE },
        { "eos", HW_FINISH_COMPLETE },
        { "eos_token", HW_FINISH_COMPLETE },
        { "tool_calls", HW_FINISH_COMPLETE },
        { "tool_use", HW_FINISH_COMPLETE },
        { "content_filter", HW_FINISH_REFUSED },
        { "refusal", HW_FINISH_REFUSED },
    };
    const char *word = hw_json_text(reason) ? hw_json_text(reason) : "";
    for (size_t i = 0; i < HW_COUNT(words); i++)
        if (strcmp(words[i].word, word) == 0)
            return words[i].finish;
    /* "length" and "max_tokens", but also "abort", "error" and whatever is invented next. */
    return HW_FINISH_CUT_OFF;
}
