#include "agent/model/fault.h"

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
    [HW_FAULT_UNAVAILABLE] = { "ModelUnavailable", -EBUSY,
                               "the model's server is failing or overloaded",
                               "try again later, or raise model.max_retries" },
    [HW_FAULT_TIMEOUT] = { "ModelTimeout", -ETIMEDOUT, "the model did not answer in time",
                           "raise model.timeout" },
    [HW_FAULT_REJECTED] = { "RequestRejected", -EPROTO, "the model's server rejected the request",
                            "check the settings under 'model'" },
    [HW_FAULT_BAD_REPLY] = { "BadReply", -EBADMSG, "the server's answer is not a model's reply",
                             "check model.base_url, and the provider in model.name" },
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
