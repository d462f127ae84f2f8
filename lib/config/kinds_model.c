/* The section `model`. */
#include <string.h>

#include "config/fields.h"
#include "config/settings.h"

const hw_provider hw_providers[HW_PROVIDER_COUNT] = {
    [HW_PROVIDER_OPENAI] = { "openai", "https://api.openai.com/v1", "OPENAI_API_KEY",
                             "OPENAI_BASE_URL" },
    [HW_PROVIDER_ANTHROPIC] = { "anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY",
                                "ANTHROPIC_BASE_URL" },
};

int hw_model_name_split(const char *name, hw_provider_kind *provider, const char **id,
                        hw_error *err)
{
    for (hw_provider_kind kind = 0; kind < HW_PROVIDER_COUNT; kind++) {
        size_t size = strlen(hw_providers[kind].name);
        if (strncmp(name, hw_providers[kind].name, size) == 0 && name[size] == ':' &&
            name[size + 1]) {
            *provider = kind;
            *id = name + size + 1;
            return 0;
        }
    }
    return hw_fail(err, -EINVAL,
                   "expected openai:NAME or anthropic:NAME, not '%.60s'; for Ollama, vLLM or "
                   "llama.cpp, write openai:NAME and set model.base_url",
                   name);
}

bool hw_model_holds_key(const hw_model_config *model, const char *variable)
{
    for (const char *const *key = model->keys; *key; key++)
        if (strncmp(*key, variable, strcspn(*key, "=") + 1) == 0)
            return true;
    return false;
}

static int check_name(const hw_reading *r, const hw_json *value, const char *name)
{
    hw_provider_kind provider = 0;
    const char *id = NULL;
    hw_error why = { 0 };
    if (name && hw_model_name_split(name, &provider, &id, &why) < 0)
        return hw_refuse(r, hw_json_get(value, "name"), "%s", why.message);
    return 0;
}

/* A refusal does not repeat the text, which is most likely the key itself. */
static int check_variable(const hw_reading *r, const hw_json *value, const char *name)
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    if (name && name[strspn(name, letters)])
        return hw_refuse(r, hw_json_get(value, "api_key_env"),
                         "expected the name of a variable, such as OPENAI_API_KEY, not the key");
    return 0;
}

static int check_extra_body(const hw_reading *r, const hw_json *extra)
{
    /* Each would change what is asked, how the reply comes, or what it may cost. */
    static const char *const ours[] = { "model",
                                        "messages",
                                        "system",
                                        "stop",
                                        "stop_sequences",
                                        "stream",
                                        "max_tokens",
                                        "max_completion_tokens",
                                        "n" };
    for (size_t i = 0; i < HW_COUNT(ours); i++)
        if (hw_json_get(extra, ours[i]))
            return hw_refuse(r, hw_json_get(extra, ours[i]),
                             "Hatchway sets this member itself; leave it out%s",
                             strstr(ours[i], "tokens") ? ", and set model.max_tokens" : "");
    return 0;
}

/* Without the space and the carriage return that a pasted key often brings along. */
static char *key_entry(const char *variable, const char *key)
{
    static const char space[] = " \t\r\n";
    key += strspn(key, space);
    size_t size = strlen(key);
    while (size > 0 && strchr(space, key[size - 1]))
        size--;
    return hw_format("%s=%.*s", variable, (int)size, key);
}

/* Every provider's, because a task may name another model than the settings do. */
static int gather_keys(const hw_reading *r, hw_model_config *model)
{
    const char **keys = hw_arena_alloc(r->arena, HW_PROVIDER_COUNT + 2, sizeof *keys);
    if (!keys)
        return hw_fail_memory(r->err);
    model->keys = keys;
    for (size_t i = 0; i <= HW_PROVIDER_COUNT; i++) {
        const char *variable =
            i < HW_PROVIDER_COUNT ? hw_providers[i].key_variable : model->api_key_env;
        const char *key = variable ? getenv(variable) : NULL;
        if (!key)
            continue;
        HW_AUTO_FREE char *entry = key_entry(variable, key);
        *keys = hw_arena_text(r->arena, entry);
        if (!*keys++)
            return hw_fail_memory(r->err);
    }
    return 0;
}

static int read_model(const hw_reading *r, const hw_field *field, const hw_json *value, void *out)
{
    hw_model_config *model = out;
    if (hw_json_text(value))
        return hw_refuse(r, value, "a model is written as {name: \"%.60s\"}", hw_json_text(value));
    int rc = hw_fields_read(r, field->fields, value, model);
    if (rc == 0)
        rc = check_name(r, value, model->name);
    if (rc == 0)
        rc = check_variable(r, value, model->api_key_env);
    if (rc == 0)
        rc = check_extra_body(r, model->extra_body);
    if (rc < 0)
        return rc;
    if (hw_json_type_of(hw_json_get(value, "temperature")) <= HW_JSON_NULL)
        model->temperature_milli = -1;
    model->callback = r->settings->model;
    model->callback_data = r->settings->model_data;
    return gather_keys(r, model);
}

const hw_field_kind hw_kind_model = { .read = read_model, .reads_absent = true };
