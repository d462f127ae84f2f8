/* Private to the model layer: a provider's format, as a table of pure functions. */
#pragma once

#include "agent/model/reply.h"

/*
 * What a server has turned out to want. Names of models tell too little, so its refusals teach.
 * Where one refusal could mean several, the lowest is tried first.
 */
enum {
    HW_QUIRK_COMPLETION_TOKENS = 1, /* max_completion_tokens in place of max_tokens */
    HW_QUIRK_NO_STOP = 2,
    HW_QUIRK_NO_TEMPERATURE = 4,
    HW_QUIRK_NO_STREAM_OPTIONS = 8,
    HW_QUIRK_NO_CACHE = 16,
    HW_QUIRK_NO_STREAM = 32,
    HW_QUIRK_NO_IMAGES = 64,
    HW_QUIRK_RESPONSES = 128, /* the Responses API in place of chat completions */
};

/* One request, before it has a format. */
typedef struct hw_wire_draft {
    const char *id; /* the model's name at its server */
    const hw_model_config *config;
    const hw_model_request *request;
    int64_t cap; /* on output tokens; 0 for none */
    unsigned quirks;
    bool is_home; /* it goes to the provider's own server */
} hw_wire_draft;

/* A reply, as far as it has been read. */
typedef struct hw_wire_reply {
    hw_buf text;
    hw_buf refusal;        /* its explanation */
    size_t reasoning_size; /* in bytes, to estimate by */
    hw_model_reply facts;  /* all but the text; a count that is not known is negative */
    bool has_finish;       /* a stream has said why the model stopped */
    bool went_on;          /* and has brought more text after that */
} hw_wire_reply;

#define HW_WIRE_REPLY_INIT                                                                         \
    {                                                                                              \
        .facts.tokens = {.input = -1, .output = -1 }                                               \
    }
/* In bytes: all that the model wrote. */
size_t hw_wire_reply_size(const hw_wire_reply *reply);
/* Moves the text, or a refusal in its place. It is NULL if memory ran out. */
void hw_wire_reply_take(hw_wire_reply *reply, hw_model_reply *out);
void hw_wire_reply_clear(hw_wire_reply *reply);
#define HW_AUTO_WIRE_REPLY __attribute__((cleanup(hw_wire_reply_clear)))

typedef enum hw_wire_event {
    HW_WIRE_MORE,
    HW_WIRE_LAST,
    HW_WIRE_UNREADABLE, /* to skip it could leave a hole in a program */
} hw_wire_event;

typedef struct hw_wire {
    const char *path;       /* below the base URL */
    const char *key_header; /* up to the key itself */
    const char *header;     /* another that every request has, or NULL */
    unsigned home_quirks;   /* of the provider's own server */
    bool ends_at_finish;    /* servers may close a stream at the finish, without a last event */
    bool may_hide_cut_off;  /* llama.cpp calls a reply complete that ran into the cap */
    /* Set if a request must have a cap. */
    int64_t (*default_cap)(const hw_wire_draft *draft);
    /* `body` has `model.extra_body` already. */
    void (*compose)(const hw_wire_draft *draft, hw_json *body);
    void (*fill_text)(hw_json *part, const char *text);
    void (*fill_image)(hw_json *part, const char *media_type, const char *base64);
    /* False if `body` is no reply. */
    bool (*read)(const hw_json *body, hw_wire_reply *reply);
    hw_wire_event (*read_event)(const hw_json *event, hw_wire_reply *reply);
} hw_wire;

extern const hw_wire hw_wire_openai;
extern const hw_wire hw_wire_responses;
extern const hw_wire hw_wire_anthropic;

/* The request's body, or NULL. */
char *hw_wire_compose(const hw_wire *wire, const hw_wire_draft *draft);

/* ---- What the formats have in common ---- */

/* These two return the last message that they add. */
hw_json *hw_wire_add_message(hw_json *messages, const char *role, const char *content);
hw_json *hw_wire_add_conversation(const hw_wire *wire, hw_json *messages,
                                  const hw_wire_draft *draft);
/* Turns a member that is a text into a list of one part. Returns the list's last part. */
hw_json *hw_wire_last_part(const hw_wire *wire, hw_json *object, const char *key);
void hw_wire_add_stops(hw_json *body, const char *key, const hw_wire_draft *draft);
/* As {"type": "text", "text"}. */
void hw_wire_fill_text(hw_json *part, const char *text);

bool hw_wire_is(const hw_json *object, const char *type);
/* `content` is a string, or a list of parts of which those of this type count. */
void hw_wire_read_parts(const hw_json *content, const char *type, hw_buf *text);
/* Null and "" say nothing. A later reason never makes a reply complete again. */
void hw_wire_read_finish(const hw_json *reason, hw_wire_reply *reply);
/* The members `id` and `model`. */
void hw_wire_read_names(const hw_json *object, hw_wire_reply *reply);
/* Leaves `count` as it is, unless `usage` has a positive number at that path, or 0 for unknown. */
void hw_wire_read_count(const hw_json *usage, const char *path, int64_t *count);

/* ---- What OpenAI's two have in common ---- */

hw_json *hw_openai_data_url(const char *media_type, const char *base64);
/* Adds the system text to `messages`, and what has it cached to it and to `body`. */
void hw_openai_add_system(const hw_wire *wire, const hw_wire_draft *draft, hw_json *body,
                          hw_json *messages);
