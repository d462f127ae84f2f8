/* What counts as secret: names, the operator's patterns, and the values in the settings. */
#include "gate/redactor.h"

#include <stdio.h>
#include <string.h>

#include "base/c_locale.h"
#include "base/text.h"
#include "gate/webhook.h"

char *hw_lower_case(const char *text)
{
    char *lower = strdup(text);
    for (char *c = lower; c && *c; c++)
        *c = hw_ascii_lower(*c);
    return lower;
}

static bool ends_with(const char *text, size_t size, const char *end)
{
    size_t end_size = strlen(end);
    return size >= end_size && memcmp(text + size - end_size, end, end_size) == 0;
}

/* By how the name ends, so that `max_tokens` and `password_policy` stay readable. */
bool hw_name_is_credential(const char *name)
{
    static const char *const endings[] = {
        "password",    "passwd",    "passphrase", "secret",     "secrets",       "token",
        "apikey",      "accesskey", "secretkey",  "privatekey", "signingkey",    "credential",
        "credentials", "cookie",    "cookies",    "passwords",  "authorization",
    };
    char tail[16];
    size_t at = sizeof tail;
    for (size_t i = strlen(name); i > 0 && at > 0; i--)
        if (name[i - 1] != '_' && name[i - 1] != '-' && name[i - 1] != ' ')
            tail[--at] = hw_ascii_lower(name[i - 1]);
    for (size_t i = 0; i < HW_COUNT(endings); i++)
        if (ends_with(tail + at, sizeof tail - at, endings[i]))
            return true;
    return false;
}

bool hw_redactor_names(const hw_redactor *redactor, const char *key, bool wildcards)
{
    if (redactor->name_count == 0)
        return false;
    HW_AUTO_FREE char *lower = hw_lower_case(key);
    for (size_t i = 0; lower && i < redactor->name_count; i++)
        if (strcmp(redactor->names[i], lower) == 0 ||
            (wildcards && hw_fnmatch(redactor->names[i], lower, FNM_NOESCAPE) == 0))
            return true;
    return !lower;
}

static int add_secret(hw_redactor *redactor, const char *label, const char *value, hw_error *err)
{
    size_t size = strlen(value);
    if (size < HW_SHORTEST_SECRET || hw_utf8_valid_size(value, size) < size)
        return 0;
    hw_secret *more = reallocarray(redactor->secrets, redactor->secret_count + 1, sizeof *more);
    if (!more)
        return hw_fail_memory(err);
    redactor->secrets = more;
    hw_secret *secret = &more[redactor->secret_count++];
    *secret = (hw_secret){ .value = value, .size = size };
    (void)snprintf(secret->label, sizeof secret->label, "%s", label);
    return 0;
}

static bool variable_is_credential(const char *name)
{
    static const char *const endings[] = { "_KEY", "_PASS", "_PAT", "_AUTH", "_DSN" };
    for (size_t i = 0; i < HW_COUNT(endings); i++)
        if (ends_with(name, strlen(name), endings[i]))
            return true;
    return hw_name_is_credential(name);
}

static int add_variables(hw_redactor *redactor, const char *const *env, hw_error *err)
{
    int rc = 0;
    for (; rc == 0 && env && *env; env++) {
        size_t size = strcspn(*env, "=");
        HW_AUTO_FREE char *name = strndup(*env, size);
        if (!name)
            return hw_fail_memory(err);
        if ((*env)[size] &&
            (variable_is_credential(name) || hw_redactor_names(redactor, name, true)))
            rc = add_secret(redactor, name, *env + size + 1, err);
    }
    return rc;
}

/* Whatever their variables are called. */
static int add_model_keys(hw_redactor *redactor, const char *const *keys, hw_error *err)
{
    int rc = 0;
    for (; rc == 0 && keys && *keys; keys++) {
        size_t size = strcspn(*keys, "=");
        HW_AUTO_FREE char *name = strndup(*keys, size);
        rc = name ? add_secret(redactor, name, *keys + size + 1, err) : hw_fail_memory(err);
    }
    return rc;
}

static int add_servers(hw_redactor *redactor, const hw_config *config, hw_error *err)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < config->server_count; i++) {
        const hw_server_config *server = &config->servers[i];
        rc = add_variables(redactor, server->env, err);
        for (const char *const *secret = server->secrets; rc == 0 && secret && *secret; secret++)
            rc = add_secret(redactor, server->name, *secret, err);
    }
    return rc;
}

static int add_webhook_secret(hw_redactor *redactor, const hw_config *config, hw_error *err)
{
    static const char setting[] = "approval.handler.secret";
    const char *secret = config->approval.handler.secret;
    if (!secret)
        return 0;
    int rc = hw_webhook_check_secret(secret, err);
    if (rc < 0)
        hw_config_locate(config, hw_json_get_path(config->tree, setting), err);
    return rc < 0 ? rc : add_secret(redactor, setting, hw_webhook_key_text(secret), err);
}

static int add_http_secrets(hw_redactor *redactor, const hw_tool_config *tool, hw_error *err)
{
    int rc = 0;
    for (const char *const *secret = tool->http.secrets; rc == 0 && secret && *secret; secret++)
        rc = add_secret(redactor, "http", *secret, err);
    return rc;
}

static int gather_secrets(hw_redactor *redactor, const hw_config *config, hw_error *err)
{
    int rc = add_webhook_secret(redactor, config, err);
    if (rc == 0)
        rc = add_servers(redactor, config, err);
    if (rc == 0)
        rc = add_model_keys(redactor, config->model.keys, err);
    if (rc == 0)
        rc = add_variables(redactor, config->sandbox.env, err);
    for (size_t i = 0; rc == 0 && i < config->tool_count; i++)
        rc = add_variables(redactor, config->tools[i].env, err);
    for (size_t i = 0; rc == 0 && i < config->tool_count; i++)
        rc = add_http_secrets(redactor, &config->tools[i], err);
    return rc;
}

static int read_settings(hw_redactor *redactor, const hw_config *config, hw_error *err)
{
    HW_JSON_EACH (name, config->approval.redact.names) {
        redactor->names[redactor->name_count] = hw_lower_case(hw_json_text(name));
        if (!redactor->names[redactor->name_count++])
            return hw_fail_memory(err);
    }
    HW_JSON_EACH (source, config->approval.redact.patterns) {
        hw_pattern **pattern = &redactor->patterns[redactor->pattern_count++];
        int rc = hw_pattern_compile(hw_json_text(source), pattern, err);
        if (rc < 0) {
            hw_config_locate(config, source, err);
            return rc;
        }
    }
    return gather_secrets(redactor, config, err);
}

int hw_redactor_new(const hw_config *config, hw_redactor **out, hw_error *err)
{
    const hw_redact_config *redact = &config->approval.redact;
    HW_AUTO(hw_redactor) *redactor = calloc(1, sizeof *redactor);
    if (!redactor)
        return hw_fail_memory(err);
    redactor->names = calloc(hw_json_count(redact->names) + 1, sizeof(char *));
    redactor->patterns = calloc(hw_json_count(redact->patterns) + 1, sizeof(hw_pattern *));
    redactor->defaults = calloc(hw_default_pattern_count, sizeof *redactor->defaults);
    if (!redactor->names || !redactor->patterns || !redactor->defaults)
        return hw_fail_memory(err);
    int rc = read_settings(redactor, config, err);
    if (rc == 0)
        *out = HW_TAKE(redactor);
    return rc;
}

void hw_redactor_free(hw_redactor *redactor)
{
    if (!redactor)
        return;
    for (size_t i = 0; i < redactor->name_count; i++)
        free(redactor->names[i]);
    for (size_t i = 0; i < redactor->pattern_count; i++)
        hw_pattern_free(redactor->patterns[i]);
    for (size_t i = 0; redactor->defaults && i < hw_default_pattern_count; i++)
        hw_pattern_free(redactor->defaults[i]);
    free(redactor->names);
    free(redactor->patterns);
    free(redactor->secrets);
    free(redactor->defaults);
    free(redactor);
}
