/* Private to the model layer: a model that is a server. */
#pragma once

#include "agent/model/reply.h"
#include "base/http/http.h"

/* ---- A provider's format, as a table of pure functions ---- */

/* What a server has turned out to want. Names of models tell too little, so its refusals teach. */
enum {
    HW_QUIRK_COMPLETION_TOKENS = 1, /* max_completion_tokens in place of max_tokens */
    HW_QUIRK_NO_STOP = 2,
    HW_QUIRK_NO_TEMPERATURE = 4,
};

/* One request, before it has a format. */
typedef struct hw_wire_draft {
    const char *id; /* the model's name at its server */
    const hw_model_config *config;
    const hw_model_request *request;
    int64_t cap; /* on output tokens; 0 for none */
    unsigned quirks;
} hw_wire_draft;

typedef struct hw_wire {
    const char *path;       /* below the base URL */
    const char *key_header; /* up to the key itself */
    const char *header;     /* another that every request has, or NULL */
    int64_t required_cap;   /* if a request must have a cap: the one to use by default */
    unsigned home_quirks;   /* of the provider's own server */
    void (*compose)(const hw_wire_draft *draft, hw_json *body);
    /* False if `body` is no reply. Leaves the counts that it lacks negative. */
    bool (*read)(const hw_json *body, hw_buf *text, hw_model_reply *reply);
} hw_wire;

extern const hw_wire hw_wire_openai;
extern const hw_wire hw_wire_anthropic;

/* The request's body, or NULL. */
char *hw_wire_compose(const hw_wire *wire, const hw_wire_draft *draft);

/* What the formats have in common. */

void hw_wire_add_message(hw_json *messages, const char *role, const char *content);
void hw_wire_add_conversation(hw_json *messages, const hw_wire_draft *draft);
void hw_wire_add_stops(hw_json *body, const char *key, const hw_wire_draft *draft);
/* `content` is a string, or a list of parts of which those of this type count. */
void hw_wire_read_parts(const hw_json *content, const char *type, hw_buf *text);
hw_finish hw_wire_read_finish(const hw_json *reason);

/* ---- Where a model is, and which key may go there ---- */

typedef struct hw_model_endpoint {
    const hw_wire *wire;
    char *id;
    char *url;
    char *shown_url; /* without the parts that can hold a secret */
    bool is_home;    /* it is the provider's own server */
    const char *key_variable;
    const char *key;   /* the configuration's, or NULL */
    bool key_withheld; /* there is one, but the way is not safe for it */
} hw_model_endpoint;

/* `endpoint` starts as { 0 } and is the caller's to clear in every case. */
int hw_model_endpoint_init(hw_model_endpoint *endpoint, const hw_model_config *config,
                           const char *name, hw_error *err);
void hw_model_endpoint_clear(hw_model_endpoint *endpoint);

/* ---- A model that is a server ---- */

typedef struct hw_model_client {
    const hw_model_config *config;
    hw_model_endpoint endpoint;
    _Atomic unsigned quirks; /* learnt by one turn, for all */
} hw_model_client;

/* Leaves a count that the server did not give negative. */
int hw_model_client_complete(hw_model_client *client, const hw_model_request *request,
                             hw_model_reply *reply, hw_error *err);

/* Appends `text`, less every run of `run` or more bytes that is also in `key`. */
void hw_hide_key(hw_buf *out, const char *text, const char *key, size_t run);

/* ---- How long to wait before a request is sent again ---- */

/* What the response's headers ask for, or a negative number. */
int64_t hw_retry_after_ms(const hw_http_response *response, int64_t now_wall_ms);

/* Doubles with each earlier retry, up to a limit, less a random part that spreads clients out. */
int64_t hw_backoff_ms(int64_t retries);

/* ---- What a server means by an error ---- */

typedef struct hw_error_reply {
    hw_model_fault fault;
    bool passing;       /* the same request may succeed later */
    unsigned quirk;     /* what would avoid it, or 0 */
    bool cap_too_high;  /* a lower cap on output tokens would */
    hw_finish finish;   /* unless COMPLETE, the error stands for an empty reply that ended so */
    char message[2048]; /* the server's own words, which may repeat the key */
} hw_error_reply;

/* `json` is the parsed `body`, or NULL. */
void hw_error_reply_read(long status, const hw_json *json, const char *body, hw_error_reply *out);
