/* Compatible servers agree on neither envelopes nor codes, so their wording is matched as well. */
#include "agent/model/client.h"

#include <stdio.h>
#include <string.h>

#include "base/c_locale.h"

#define WORDS(...)                                                                                 \
    (const char *const[])                                                                          \
    {                                                                                              \
        __VA_ARGS__, NULL                                                                          \
    }

static bool has_any(const char *text, const char *const *words)
{
    while (*words && !strstr(text, *words))
        words++;
    return *words;
}

static const char *find_message(const hw_json *json, const char *body)
{
    static const char *const paths[] = { "error.message", "error", "message", "detail" };
    for (size_t i = 0; i < HW_COUNT(paths); i++)
        if (hw_json_text(hw_json_get_path(json, paths[i])))
            return hw_json_text(hw_json_get_path(json, paths[i]));
    body += strspn(body, " \t\r\n");
    return *body == '<' ? "a web page" : body;
}

static hw_model_fault fault_of(long status, const char *text)
{
    /* These come with 429 or 400, and no wait cures them. */
    if (status == 402 || has_any(text, WORDS("insufficient_quota", "billing_error",
                                             "billing_hard_limit", "credit balance is too low")))
        return HW_FAULT_QUOTA;
    if (status == 429)
        return HW_FAULT_RATE;
    if (status == 401 || has_any(text, WORDS("invalid_api_key", "api key not valid")))
        return HW_FAULT_BAD_KEY;
    if (status == 413 || has_any(text, WORDS("context_length_exceeded", "context length",
                                             "context size", "context window", "context limit",
                                             "prompt is too long", "maximum model length")))
        return HW_FAULT_CONTEXT;
    if (strstr(text, "model") &&
        (status == 404 || has_any(text, WORDS("model_not_found", "invalid model", "valid model id",
                                              "unknown model", "does not exist"))))
        return HW_FAULT_UNKNOWN_MODEL;
    if (status == 403)
        return HW_FAULT_BAD_KEY;
    if (status == 408 || status == 409 || status >= 500)
        return HW_FAULT_UNAVAILABLE;
    return status < 400 || status == 404 || status == 405 ? HW_FAULT_BAD_REPLY : HW_FAULT_REJECTED;
}

static unsigned quirk_of(const char *text)
{
    if (!has_any(text, WORDS("unsupported", "not support", "deprecated", "not permitted",
                             "not allowed", "unrecognized", "only be set to 1")))
        return 0;
    if (strstr(text, "max_tokens"))
        return HW_QUIRK_COMPLETION_TOKENS;
    if (strstr(text, "temperature"))
        return HW_QUIRK_NO_TEMPERATURE;
    return strstr(text, "stop") ? HW_QUIRK_NO_STOP : 0;
}

static hw_finish finish_of(const char *text)
{
    if (has_any(text, WORDS("content_filter", "content_policy_violation", "invalid_prompt",
                            "content filtering policy")))
        return HW_FINISH_REFUSED;
    /* A reasoning model that used up its tokens before it wrote anything. */
    return strstr(text, "could not finish the message") ? HW_FINISH_CUT_OFF : HW_FINISH_COMPLETE;
}

static void read_rejection(const char *text, hw_error_reply *out)
{
    out->finish = finish_of(text);
    out->quirk = quirk_of(text);
    out->cap_too_high =
        has_any(text, WORDS("max_tokens", "max_completion_tokens", "output tokens",
                            "in the completion", "for the completion", "in the output")) &&
        has_any(text, WORDS("too large", "maximum", "exceed", "less than", "at most", "range"));
}

void hw_error_reply_read(long status, const hw_json *json, const char *body, hw_error_reply *out)
{
    const hw_json *error = hw_json_get(json, "error") ? hw_json_get(json, "error") : json;
    /* A gateway that has already said 200 puts the real status here. */
    if (status / 100 == 2)
        status = (long)hw_json_int(hw_json_get(error, "code"), status);

    *out = (hw_error_reply){ 0 };
    (void)snprintf(out->message, sizeof out->message, "%s", find_message(json, body));
    char text[sizeof out->message + 256];
    (void)snprintf(text, sizeof text, "%.80s %.80s %.80s %s", hw_json_get_text(error, "type", ""),
                   hw_json_get_text(error, "code", ""), hw_json_get_text(error, "param", ""),
                   out->message);
    for (char *c = text; *c; c++)
        *c = hw_ascii_lower(*c);

    out->fault = fault_of(status, text);
    out->passing = out->fault == HW_FAULT_RATE || out->fault == HW_FAULT_UNAVAILABLE;
    if (out->fault == HW_FAULT_REJECTED || out->fault == HW_FAULT_CONTEXT)
        read_rejection(text, out);
}
