/* Part of config.h: the sections `agent` and `model`. */
#pragma once

#include "base/json/json.h"

typedef enum hw_pattern_kind {
    HW_PATTERN_CODE_ACTION,
    HW_PATTERN_STEPS,
} hw_pattern_kind;

const char *hw_pattern_name(hw_pattern_kind pattern);
/* Leaves `out` as it is, and gives false, if no pattern has this name. */
bool hw_pattern_named(const char *name, hw_pattern_kind *out);

#define HW_MAX_TRIES 1000

typedef struct hw_agent_config {
    hw_pattern_kind pattern;
    int64_t max_repairs;
    int64_t max_steps;
    const char *instructions;
    const hw_json *answer_schema; /* not yet checked as one */
    int64_t max_observation_bytes;
    int64_t max_tool_text_bytes;
} hw_agent_config;

typedef enum hw_provider_kind {
    HW_PROVIDER_OPENAI,
    HW_PROVIDER_ANTHROPIC,
    HW_PROVIDER_COUNT,
} hw_provider_kind;

typedef struct hw_provider {
    const char *name;
    const char *base_url;
    const char *key_variable;
    const char *url_variable;
} hw_provider;

extern const hw_provider hw_providers[HW_PROVIDER_COUNT];

/* Splits "provider:id" at its first colon. */
int hw_model_name_split(const char *name, hw_provider_kind *provider, const char **id,
                        hw_error *err);

typedef struct hw_model_config {
    const char *name;
    const char *base_url;
    const char *api_key_env;
    const char *const *keys;   /* "NAME=value", of `api_key_env` and the providers' own, if set */
    int64_t max_tokens;        /* or HW_NO_LIMIT */
    int64_t temperature_milli; /* negative if absent */
    const hw_json *extra_body;
    int64_t timeout_ms;
    int64_t max_retries;
    hw_model_fn *callback;
    void *callback_data;
} hw_model_config;

/* Whether `variable`, a "NAME=value" of the host's environment, is one of `keys`. */
bool hw_model_holds_key(const hw_model_config *model, const char *variable);
