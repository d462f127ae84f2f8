/* Private to the model layer: a provider's format, as a table of pure functions. */
#pragma once

#include "agent/model/model.h"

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
