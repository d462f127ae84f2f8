/* Settings from JSON, in an environment that holds no key but the test's own. */
#pragma once

#include "agent/model/model.h"
#include "unit.h"

HW_DEFINE_CLEANUP(hw_settings, hw_settings_free)

static inline void set_variable(const char *name, const char *value)
{
    assert_int_equal(value ? setenv(name, value, 1) : unsetenv(name), 0);
}

static inline void forget_providers(void)
{
    for (size_t i = 0; i < HW_PROVIDER_COUNT; i++) {
        set_variable(hw_providers[i].key_variable, NULL);
        set_variable(hw_providers[i].url_variable, NULL);
        if (hw_providers[i].token_variable)
            set_variable(hw_providers[i].token_variable, NULL);
    }
}

/* Tables write JSON with apostrophes. */
static inline char *with_quotes(const char *text)
{
    char *json = strdup(text);
    assert_non_null(json);
    for (char *c = strchr(json, '\''); c; c = strchr(c, '\''))
        *c = '"';
    return json;
}

static inline hw_json *parse_quoted(const char *text)
{
    HW_AUTO_FREE char *json = with_quotes(text);
    return parse_json(json);
}

static inline void assert_same_json(const char *text, const char *quoted)
{
    HW_AUTO(hw_json) *got = parse_json(text);
    HW_AUTO(hw_json) *want = parse_quoted(quoted);
    if (hw_json_equal(got, want) != 1)
        fail_msg("%s is not %s", text, quoted);
}

/* `members` are those of the section `model`. */
static inline int try_config(const char *members, hw_model_fn *callback, void *user_data,
                             hw_config **out, hw_error *err)
{
    HW_AUTO_FREE char *quoted = hw_format("{'model': {%s}}", members);
    HW_AUTO_FREE char *json = with_quotes(quoted);
    HW_AUTO(hw_settings) *settings = NULL;
    assert_int_equal(hw_settings_new(&settings, NULL), 0);
    assert_int_equal(hw_settings_merge(settings, json, NULL), 0);
    hw_settings_set_model(settings, callback, user_data);
    return hw_config_new(settings, out, err);
}

static inline hw_config *new_config(const char *members)
{
    hw_config *config = NULL;
    hw_error err;
    if (try_config(members, NULL, NULL, &config, &err) < 0)
        fail_msg("%s", err.message);
    return config;
}
