/* A language model: a server that speaks OpenAI's or Anthropic's format, or a callback. */
#pragma once

#include "base/json/decimal.h"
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
/* Its two halves: "openai" or "anthropic", or NULL for a callback; and "gpt-5-mini". */
const char *hw_model_provider(const hw_model *model);
const char *hw_model_id(const hw_model *model);
/*
 * How many tokens a request and its reply may have together: `model.context_window`, or less once
 * the server has named its own with a "ContextTooLong".
 */
int64_t hw_model_window(const hw_model *model);

typedef struct hw_model_request {
    const char *system; /* or NULL */
    /*
     * [{"role": "user" | "assistant", "content"}, ...]; the first and last are the user's. Content
     * is a text or, from the user, a list of {"type": "text", "text"} and {"type": "image",
     * "media_type", "data"}, where the data is base64. An image with "optional": true is left out
     * for a model that takes none.
     */
    const hw_json *messages;
    /* NULL, or up to four and a NULL. The text ends before the first, whatever the server. */
    const char *const *stop;
    int64_t max_output_tokens; /* lowers `model.max_tokens`; 0 or less leaves it */
    int64_t tokens_left;       /* no retry once lost requests have used as many; 0 for no limit */
    int cancel_fd;             /* -1 for none */
    hw_events *events;         /* gets a "warning" for each retry; or NULL */
    void *run_data;            /* for hw_turn_run_data() */
    /*
     * Optional. Gets the reply's text as it comes, in pieces of whole characters, on the calling
     * thread. NULL says to forget the pieces so far. In the end they add up to the reply's text,
     * or to nothing after a failure or a refusal.
     */
    void (*on_text)(void *context, const char *text, size_t size);
    void *context;
} hw_model_request;

/* A guess at the tokens in a message's content. */
int64_t hw_content_tokens(const hw_json *content);

typedef enum hw_finish {
    HW_FINISH_COMPLETE,
    HW_FINISH_CUT_OFF, /* by a limit on tokens: the text is not whole, and must not be run */
    HW_FINISH_REFUSED, /* the text is the refusal, if one was given */
} hw_finish;

/* "complete", "cut_off" or "refused". */
const char *hw_finish_name(hw_finish finish);

typedef struct hw_tokens {
    int64_t input;
    int64_t cached;      /* of the input: read from the provider's cache */
    int64_t cache_write; /* of the input: written to it */
    int64_t output;
    int64_t reasoning; /* of the output */
    bool estimated;    /* the model did not count them all, so some come from the texts' sizes */
} hw_tokens;

void hw_tokens_add(hw_tokens *total, const hw_tokens *more);

typedef struct hw_model_reply {
    char *text;       /* valid UTF-8, maybe empty; reasoning that came apart from it is left out */
    hw_tokens tokens; /* with those of requests that were lost; set after a failure too */
    int64_t total_tokens; /* as the model said, if it did; input and output add up to no less */
    hw_sum cost;          /* of those tokens; empty without `model.prices` */
    char id[128];         /* the server's name for this reply; or empty */
    char model[128];      /* the model that answered, in the server's words; or empty */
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
