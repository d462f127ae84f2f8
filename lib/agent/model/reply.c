#include "agent/model/reply.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"

/* Leaves room in an hw_error for the cure. */
#define MAX_DETAIL ((size_t)600)

static const struct {
    const char *type;
    int code;
    const char *summary;
    const char *cure;
} faults[] = {
    [HW_FAULT_BAD_KEY] = { "BadKey", -EACCES, "the model's server refused the API key",
                           "check the key, or name another variable in model.api_key_env" },
    [HW_FAULT_UNKNOWN_MODEL] = { "UnknownModel", -ENOENT, "the server does not know the model",
                                 "check model.name and model.base_url" },
    [HW_FAULT_CONTEXT] = { "ContextTooLong", -E2BIG,
                           "the conversation is too long for the model's context",
                           "shorten the task, offer fewer tools, or choose a larger context" },
    [HW_FAULT_RATE] = { "RateLimited", -EAGAIN, "the model's rate limit was reached",
                        "try again later, or raise model.max_retries" },
    [HW_FAULT_QUOTA] = { "QuotaExceeded", -EDQUOT, "the account's quota or credit is used up",
                         "check its billing with the provider" },
    [HW_FAULT_UNREACHABLE] = { "ModelUnreachable", -EHOSTUNREACH,
                               "the model's server cannot be reached",
                               "check model.base_url, and that the server is running" },
    [HW_FAULT_LOST] = { "ModelUnreachable", -ECONNRESET, "the model's reply was lost on its way",
                        "try again later, or raise model.max_retries" },
    [HW_FAULT_UNAVAILABLE] = { "ModelUnavailable", -EBUSY,
                               "the model's server is failing or overloaded",
                               "try again later, or raise model.max_retries" },
    [HW_FAULT_TIMEOUT] = { "ModelTimeout", -ETIMEDOUT, "the model did not answer in time",
                           "raise model.timeout" },
    [HW_FAULT_SILENT] = { "ModelTimeout", -ETIMEDOUT, "the model was silent for too long",
                          "raise model.idle_timeout" },
    [HW_FAULT_REJECTED] = { "RequestRejected", -EPROTO, "the model's server rejected the request",
                            "check the settings under 'model'" },
    [HW_FAULT_BAD_REPLY] = { "BadReply", -EBADMSG, "the server's answer is not a model's reply",
                             "check model.base_url, and the provider in model.name" },
    [HW_FAULT_BAD_STREAM] = { "BadReply", -EBADMSG, "the server's stream cannot be read",
                              "set model.stream to false" },
    [HW_FAULT_CALLBACK] = { "ModelFailed", -EIO, "the model callback failed", NULL },
    [HW_FAULT_CANCELLED] = { "Cancelled", -ECANCELED, "cancelled while waiting for the model",
                             NULL },
};

const char *hw_fault_summary(hw_model_fault fault)
{
    return faults[fault].summary;
}

int hw_fault_report(hw_model_fault fault, const char *detail, hw_model_reply *reply, hw_error *err)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    if (detail) {
        hw_buf_add_text(&text, " (");
        hw_text_escape_line(&text, detail);
        bool cut = text.size > MAX_DETAIL;
        hw_buf_resize(&text, hw_utf8_whole_size(hw_buf_text(&text), MIN(text.size, MAX_DETAIL)));
        hw_buf_add_text(&text, cut ? "...)" : ")");
    }
    if (faults[fault].cure)
        hw_buf_printf(&text, "; %s", faults[fault].cure);
    hw_error_set(err, "%s%s", faults[fault].summary, hw_buf_text(&text));
    hw_model_reply_clear(reply);
    reply->error_type = faults[fault].type;
    return faults[fault].code;
}

const char *hw_finish_name(hw_finish finish)
{
    static const char *const names[] = { "complete", "cut_off", "refused" };
    return names[finish];
}

void hw_model_reply_clear(hw_model_reply *reply)
{
    free(reply->text);
    *reply = (hw_model_reply){ 0 };
}

int64_t hw_output_cap(const hw_model_config *config, const hw_model_request *request)
{
    int64_t cap = request->max_output_tokens > 0 ? request->max_output_tokens : 0;
    return config->max_tokens > 0 && (cap == 0 || config->max_tokens < cap) ? config->max_tokens
                                                                            : cap;
}

/* Some servers report zeros when they have not counted, which would void a budget. */
static void estimate(hw_model_reply *reply, int64_t *count, int64_t guess)
{
    if (*count > 0 || (*count == 0 && guess == 0))
        return;
    *count = guess;
    reply->tokens.estimated = true;
}

/* What precedes a stop sequence is whole, even if the model went on until it was cut off. */
static void apply_stops(hw_model_reply *reply, const char *const *stop)
{
    for (; stop && *stop && reply->finish != HW_FINISH_REFUSED; stop++) {
        char *found = strstr(reply->text, *stop);
        if (found) {
            *found = '\0';
            reply->finish = HW_FINISH_COMPLETE;
        }
    }
}

int hw_reply_settle(hw_model_reply *reply, const hw_model_request *request, hw_error *err)
{
    hw_tokens *tokens = &reply->tokens;
    estimate(reply, &tokens->input, hw_request_tokens(request));
    estimate(reply, &tokens->output, hw_size_tokens(strlen(reply->text)));
    /* Some servers, such as Gemini's and xAI's, count reasoning in the total alone. */
    int64_t uncounted = MAX(reply->total_tokens - tokens->input - tokens->output, 0);
    tokens->output += uncounted;
    if (!tokens->estimated)
        tokens->reasoning = MAX(tokens->reasoning, uncounted);
    hw_tokens_mend(tokens);

    /* The text came from JSON, so U+0000 is in it as bytes that are not UTF-8. */
    HW_AUTO(hw_json) *mended = hw_json_new_bytes(reply->text, strlen(reply->text));
    free(reply->text);
    reply->text = mended ? strdup(hw_json_text(mended)) : NULL;
    if (!reply->text)
        return hw_fail_memory(err);
    apply_stops(reply, request->stop);
    return 0;
}
