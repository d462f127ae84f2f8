/* The settings of config_agent.h. */
#include "config/table_rows.h"

static const hw_choice patterns[] = {
    { "code-action", HW_PATTERN_CODE_ACTION },
    { "steps", HW_PATTERN_STEPS },
    { 0 },
};

#define OWNER hw_agent_config
const hw_field hw_agent_fields[] = {
    { FIELD("pattern", choice, pattern), .fallback = "code-action", .choices = patterns },
    { FIELD("max_repairs", count, max_repairs), .fallback = "2", RANGE(0, HW_MAX_TRIES) },
    { FIELD("max_steps", count, max_steps), .fallback = "20", RANGE(1, HW_MAX_TRIES) },
    { FIELD("instructions", text, instructions) },
    { FIELD("answer_schema", json, answer_schema) },
    { FIELD("max_observation", size, max_observation_bytes), .fallback = "8KiB",
      RANGE(256, 16 * HW_MIB) },
    { FIELD("max_tool_text", size, max_tool_text_bytes), .fallback = "24KiB",
      RANGE(256, 16 * HW_MIB) },
    { 0 },
};
#undef OWNER

#define OWNER hw_model_config
const hw_field hw_model_fields[] = {
    { FIELD("name", name, name) },
    { FIELD("base_url", url, base_url) },
    { FIELD("api_key_env", name, api_key_env) },
    { FIELD("max_tokens", limit, max_tokens), RANGE(1, MAX_COUNT) },
    { FIELD("temperature", milli, temperature_milli), RANGE(0, 2000) },
    { FIELD("extra_body", object, extra_body) },
    { FIELD("timeout", duration, timeout_ms), .fallback = "10m", RANGE(1, MAX_DURATION) },
    { FIELD("max_retries", count, max_retries), .fallback = "3", RANGE(0, 100) },
    { 0 },
};
#undef OWNER

const char *hw_pattern_name(hw_pattern_kind pattern)
{
    return hw_choice_name(patterns, (int)pattern);
}

bool hw_pattern_named(const char *name, hw_pattern_kind *out)
{
    const hw_choice *choice = hw_choice_find(patterns, name);
    if (choice)
        *out = (hw_pattern_kind)choice->value;
    return choice;
}
