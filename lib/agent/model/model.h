/* A language model: a server that speaks OpenAI's or Anthropic's format, or a callback. */
#pragma once

#include "base/os/events.h"
#include "config/config.h"

typedef struct hw_model hw_model;

/*
 * `name`, unless it is NULL, stands in for `model.name` and for a callback. `config` must outlive
 * the model. Contacts nobody. -EINVAL if there is no model, or if it needs a key that is not set.
 */
int hw_model_new(const hw_config *config, const char *name, hw_model **out, hw_error *err);
void hw_model_free(hw_model *model);
HW_DEFINE_CLEANUP(hw_model, hw_model_free)

/* Such as "openai:gpt-5-mini", or "callback". */
const char *hw_model_name(const hw_model *model);

typedef struct hw_model_request {
    const char *system; /* or NULL */
    /* [{"role": "user" | "assistant", "content": text}, ...]; the first and last are the user's. */
    const hw_json *messages;
    /* NULL, or up to four and a NULL. The text ends before the first, whatever the server. */
    const char *const *stop;
    int64_t max_output_tokens; /* lowers `model.max_tokens`; 0 or less leaves it */
    int cancel_fd;             /* -1 for none */
    hw_events *events;         /* gets a "warning" for each retry; or NULL */
    void *run_data;            /* for hw_turn_run_data() */
} hw_model_request;

typedef enum hw_finish {
    HW_FINISH_COMPLETE,
    HW_FINISH_CUT_OFF, /* by a limit on tokens: the text is not whole, and must not be run */
    HW_FINISH_REFUSED, /* the text is the refusal, if one was given */
} hw_finish;

/* "complete", "cut_off" or "refused". */
const char *hw_finish_name(hw_finish finish);

typedef struct hw_model_reply {
    char *text; /* valid UTF-8, maybe empty; reasoning that came apart from it is left out */
    int64_t input_tokens;
    int64_t output_tokens; /* reasoning included */
    int64_t total_tokens;  /* as the model said, if it did; the two above add up to no less */
    bool estimated;        /* the model did not count, so the counts come from the texts' sizes */
    hw_finish finish;
    /*
     * Only after a failure, and static: "BadKey", "UnknownModel", "ContextTooLong", "RateLimited",
     * "QuotaExceeded", "ModelUnreachable", "ModelUnavailable", "ModelTimeout", "RequestRejected",
     * "BadReply", "ModelFailed" or "Cancelled".
     */
    const char *error_type;
} hw_model_reply;

void hw_model_reply_clear(hw_model_reply *reply);
#define HW_AUTO_REPLY __attribute__((cleanup(hw_model_reply_clear)))

/*
 * One turn, retries included. Thread-safe. `reply` starts as { 0 } and is the caller's to clear in
 * every case. A failure (-ECANCELED among them) sets `reply->error_type`; its message is one line,
 * names the cure, and holds no key.
 */
int hw_model_complete(hw_model *model, const hw_model_request *request, hw_model_reply *reply,
                      hw_error *err);
