/* Compatible servers agree on neither envelopes nor codes, so their wording is matched as well. */
#include "agent/model/error_reply.h"

#include <stdio.h>
#include <string.h>

#include "base/c_locale.h"

/* A smaller number is something else. */
#define SMALLEST_WINDOW 256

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
    if (status == 402 ||
        has_any(text,
                WORDS("insufficient_quota", "billing_error", "billing_hard_limit",
                      "billing_not_active", "credit balance is too low", "credit_balance_exhausted",
                      "spend_limit", "spend limit", "spend cap", "spending limit", "spending cap",
                      "usage_limit_exceeded", "api usage limit", "api usage threshold")))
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

/* Google gives a short wait even for a quota that lasts the day. */
static bool is_daily_quota(const hw_json *error)
{
    HW_JSON_EACH (detail, hw_json_get(error, "details"))
        HW_JSON_EACH (violation, hw_json_get(detail, "violations"))
            if (strstr(hw_json_get_text(violation, "quotaId", ""), "PerDay"))
                return true;
    return false;
}

/* A server that has already said 200 puts the real status in the error, or only names it. */
static long implied_status(long status, const hw_json *error, const char *text)
{
    int64_t code = hw_json_int(hw_json_get(error, "code"), 0);
    if (code >= 400 && code < 600)
        return (long)code;
    if (has_any(text, WORDS("rate_limit", "too_many_requests")))
        return 429;
    if (has_any(text, WORDS("server_error", "api_error", "overloaded")))
        return 500;
    if (status != HW_STATUS_IN_STREAM)
        return status;
    if (has_any(text, WORDS("authentication_error", "permission_error")))
        return 401;
    return has_any(text, WORDS("invalid", "_policy", "image_", "_image", "_mismatch")) ? 400 : 500;
}

/* Not "upstream", nor "stream_options". */
static bool names_stream(const char *text)
{
    for (const char *at = text; (at = strstr(at, "stream")); at++)
        if ((at == text || at[-1] < 'a' || at[-1] > 'z') && at[6] != '_')
            return true;
    return false;
}

static bool says_unsupported(const char *text)
{
    return has_any(text, WORDS("unsupported", "not support", "n't support", "only support",
                               "not implemented", "not enabled", "disabled"));
}

/* What a request has that a plain one has not. Some servers refuse these with a 5xx. */
static unsigned unsupported_features(const char *text)
{
    unsigned quirks = 0;
    if (has_any(text, WORDS("stream_options", "include_usage")))
        quirks |= HW_QUIRK_NO_STREAM_OPTIONS;
    if (has_any(text, WORDS("cache_control", "prompt_cache", "prompt caching")))
        quirks |= HW_QUIRK_NO_CACHE;
    if (names_stream(text) && says_unsupported(text))
        quirks |= HW_QUIRK_NO_STREAM;
    if (has_any(text, WORDS("multimodal", "multi-modal", "support image")) ||
        (has_any(text, WORDS("image", "vision")) && says_unsupported(text)))
        quirks |= HW_QUIRK_NO_IMAGES;
    return quirks;
}

static unsigned refused_parameter(const char *text)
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

/* For a rejection that names no feature. */
static unsigned likely_quirks(const char *text)
{
    if (names_stream(text))
        return HW_QUIRK_NO_STREAM_OPTIONS | HW_QUIRK_NO_STREAM;
    /* A mark for the cache, like an image, makes a list of what was a string. */
    if (has_any(text, WORDS("system", "content")) && has_any(text, WORDS("string", "variant")))
        return HW_QUIRK_NO_CACHE | HW_QUIRK_NO_IMAGES;
    if (has_any(text, WORDS("unknown field", "unknown name", "unknown param", "unknown key",
                            "unrecognized", "unexpected", "extra_forbidden", "extra inputs",
                            "extra fields", "additional properties")))
        return HW_QUIRK_NO_STREAM_OPTIONS | HW_QUIRK_NO_CACHE;
    return 0;
}

static bool wants_responses(long status, hw_model_fault fault, const char *text)
{
    if ((status == 404 || status == 405) && fault == HW_FAULT_BAD_REPLY)
        return true; /* no such path */
    return status / 100 == 4 && status != 429 &&
           has_any(text,
                   WORDS("/responses", "responses api", "responses endpoint", "not a chat model",
                         "chatcompletion operation", "unsupported_api_for_model"));
}

static hw_finish finish_of(const char *text)
{
    if (has_any(text, WORDS("content_filter", "content_policy_violation", "invalid_prompt",
                            "content filtering policy", "bio_policy", "cyber_policy",
                            "misalignment_policy")))
        return HW_FINISH_REFUSED;
    /* A reasoning model that used up its tokens before it wrote anything. */
    return strstr(text, "could not finish the message") ? HW_FINISH_CUT_OFF : HW_FINISH_COMPLETE;
}

static int64_t window_of(const hw_json *error, const char *text)
{
    static const char *const leads[] = { "maximum context length is ", "context size (",
                                         "maximum model length of ", "tokens > " };
    int64_t window = hw_token_count(hw_json_get(error, "n_ctx"));
    for (size_t i = 0; window <= 0 && i < HW_COUNT(leads); i++) {
        const char *found = strstr(text, leads[i]);
        const char *digits = found ? found + strlen(leads[i]) : "";
        size_t size = strspn(digits, "0123456789");
        window = size > 0 && size <= 9 ? strtol(digits, NULL, 10) : 0;
    }
    return window >= SMALLEST_WINDOW ? window : 0;
}

static bool blames_cap(const char *text)
{
    return has_any(text, WORDS("max_tokens", "max_completion_tokens", "max_output_tokens",
                               "output tokens", "in the completion", "for the completion",
                               "in the output")) &&
           has_any(text, WORDS("too large", "maximum", "exceed", "less than", "at most", "range",
                               "not be greater", "fewer"));
}

static void read_rejection(const char *text, hw_error_reply *out)
{
    out->finish = finish_of(text);
    out->cap_too_high = blames_cap(text);
    out->quirks = refused_parameter(text) | unsupported_features(text);
    if (!out->quirks && out->fault == HW_FAULT_REJECTED && !out->cap_too_high)
        out->quirks = likely_quirks(text);
}

void hw_error_reply_set(hw_error_reply *out, hw_model_fault fault, bool passing, const char *why)
{
    *out = (hw_error_reply){ .fault = fault, .passing = passing };
    (void)snprintf(out->message, sizeof out->message, "%s", why);
}

void hw_error_reply_read(long status, const hw_json *json, const char *body, hw_error_reply *out)
{
    if (hw_json_is(json, HW_JSON_ARRAY))
        json = hw_json_first(json); /* Gemini's */
    const hw_json *error = hw_json_get(json, "error") ?: json;
    hw_error_reply_set(out, HW_FAULT_BAD_REPLY, false, find_message(json, body));
    char text[sizeof out->message + 384];
    (void)snprintf(text, sizeof text, "%.80s %.80s %.80s %.80s %s",
                   hw_json_get_text(error, "type", ""), hw_json_get_text(error, "code", ""),
                   hw_json_get_text(hw_json_get(error, "details"), "error_code", ""),
                   hw_json_get_text(error, "param", ""), out->message);
    for (char *c = text; *c; c++)
        *c = hw_ascii_lower(*c);
    if (status == HW_STATUS_IN_STREAM || status / 100 == 2)
        status = implied_status(status, error, text);

    out->fault = is_daily_quota(error) ? HW_FAULT_QUOTA : fault_of(status, text);
    out->passing = out->fault == HW_FAULT_RATE || out->fault == HW_FAULT_UNAVAILABLE;
    if (out->passing)
        out->wait_ms = hw_retry_delay_ms(error, text);
    if (out->fault == HW_FAULT_CONTEXT)
        out->window = window_of(error, text);
    if (out->fault == HW_FAULT_REJECTED || out->fault == HW_FAULT_CONTEXT)
        read_rejection(text, out);
    else if (out->fault == HW_FAULT_QUOTA) /* a gateway wants credit for the whole cap */
        out->cap_too_high = blames_cap(text);
    else if (out->fault != HW_FAULT_RATE)
        out->quirks = unsupported_features(text);
    if (wants_responses(status, out->fault, text))
        out->quirks |= HW_QUIRK_RESPONSES;
}
