#include "agent/model/client.h"

#include <curl/curl.h>
#include <string.h>

#include "base/http/http.h"

HW_DEFINE_CLEANUP(CURLU, curl_url_cleanup)

static const hw_wire *const wires[HW_PROVIDER_COUNT] = {
    [HW_PROVIDER_OPENAI] = &hw_wire_openai,
    [HW_PROVIDER_ANTHROPIC] = &hw_wire_anthropic,
};

/* ---- The address ---- */

/* A new string, or NULL. */
static char *url_part(CURLU *url, CURLUPart which)
{
    char *part = NULL;
    char *copy = curl_url_get(url, which, &part, 0) == CURLUE_OK ? strdup(part) : NULL;
    curl_free(part);
    return copy;
}

/* People also give the whole address, or a part of it: what is there already is not repeated. */
static char *extend_path(const char *base, const char *path)
{
    size_t size = strlen(base);
    while (size > 0 && base[size - 1] == '/')
        size--;
    size_t shared = strlen(path);
    while (shared > 0 && (shared > size || (path[shared] && path[shared] != '/') ||
                          memcmp(base + size - shared, path, shared) != 0))
        shared--;
    return hw_format("%.*s%s", (int)size, base, path + shared);
}

static bool spell_urls(hw_model_endpoint *endpoint, CURLU *url)
{
    static const CURLUPart secret_parts[] = { CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY,
                                              CURLUPART_FRAGMENT };
    HW_AUTO_FREE char *base = url_part(url, CURLUPART_PATH);
    HW_AUTO_FREE char *path = base ? extend_path(base, endpoint->wire->path) : NULL;
    if (!path || curl_url_set(url, CURLUPART_PATH, path, 0))
        return false;
    endpoint->url = url_part(url, CURLUPART_URL);
    for (size_t i = 0; i < HW_COUNT(secret_parts); i++)
        if (curl_url_set(url, secret_parts[i], NULL, 0))
            return false;
    endpoint->shown_url = url_part(url, CURLUPART_URL);
    return endpoint->url && endpoint->shown_url;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static int find_address(hw_model_endpoint *endpoint, const hw_model_config *config,
                        const hw_provider *provider, hw_error *err)
{
    const char *base = config->base_url ? config->base_url : getenv(provider->url_variable);
    HW_AUTO(CURLU) *url = curl_url();
    if (!url)
        return hw_fail_memory(err);
    bool parsed = !curl_url_set(url, CURLUPART_URL, base && *base ? base : provider->base_url, 0);
    if (parsed && !spell_urls(endpoint, url))
        return hw_fail_memory(err);
    if (!parsed ||
        (!starts_with(endpoint->url, "http://") && !starts_with(endpoint->url, "https://")))
        return hw_fail(err, -EINVAL, "%s is not an http or https URL, such as %s",
                       config->base_url ? "model.base_url" : provider->url_variable,
                       "http://localhost:11434/v1");

    HW_AUTO_FREE char *home = hw_format("%s/", provider->base_url);
    if (!home)
        return hw_fail_memory(err);
    endpoint->is_home = starts_with(endpoint->shown_url, home);
    return 0;
}

/* ---- The key ---- */

static const char *key_in(const hw_model_config *config, const char *variable)
{
    size_t size = strlen(variable);
    for (const char *const *entry = config->keys; *entry; entry++)
        if (starts_with(*entry, variable) && (*entry)[size] == '=' && (*entry)[size + 1])
            return *entry + size + 1;
    return NULL;
}

static bool is_a_providers_variable(const char *variable)
{
    for (size_t i = 0; i < HW_PROVIDER_COUNT; i++)
        if (strcmp(variable, hw_providers[i].key_variable) == 0)
            return true;
    return false;
}

static bool fits_a_header(const char *key)
{
    while (*key >= ' ' && *key <= '~')
        key++;
    return !*key;
}

static int refuse_missing_key(const char *variable, bool named, hw_error *err)
{
    if (!named)
        return hw_fail(err, -EINVAL,
                       "the model needs an API key; set %s, or name another variable in "
                       "model.api_key_env",
                       variable);
    /* With small letters, it may well be the key itself. */
    if (strpbrk(variable, "abcdefghijklmnopqrstuvwxyz"))
        return hw_fail(err, -EINVAL,
                       "model.api_key_env names a variable that is not set; give the variable's "
                       "name, not the key");
    return hw_fail(err, -EINVAL, "model.api_key_env names %s; set it to the API key", variable);
}

static int find_key(hw_model_endpoint *endpoint, const hw_model_config *config, const char *named,
                    const hw_provider *provider, hw_error *err)
{
    const char *variable = endpoint->key_variable = named ? named : provider->key_variable;
    const char *key = key_in(config, variable);
    if (!key)
        return named || endpoint->is_home ? refuse_missing_key(variable, named, err) : 0;

    bool exposed = !hw_http_is_loopback(endpoint->url) && !starts_with(endpoint->url, "https://");
    endpoint->key_withheld = exposed && is_a_providers_variable(variable);
    if (endpoint->key_withheld && named)
        return hw_fail(err, -EINVAL,
                       "%s is never sent over plain http to another machine; use https, or give "
                       "this server a key of its own in another variable",
                       variable);
    if (!fits_a_header(key))
        return hw_fail(err, -EINVAL, "%s holds a character that no API key has; copy the key again",
                       variable);
    endpoint->key = endpoint->key_withheld ? NULL : key;
    return 0;
}

/* A key that was named for one provider's own server does not follow a task to the other's. */
static const char *named_variable(const hw_model_config *config, hw_provider_kind kind)
{
    hw_provider_kind configured = kind;
    const char *id = NULL;
    if (config->name && !config->base_url)
        (void)hw_model_name_split(config->name, &configured, &id, NULL);
    return configured == kind ? config->api_key_env : NULL;
}

int hw_model_endpoint_init(hw_model_endpoint *endpoint, const hw_model_config *config,
                           const char *name, hw_error *err)
{
    hw_provider_kind kind = 0;
    const char *id = NULL;
    if (hw_model_name_split(name, &kind, &id, err) < 0)
        return hw_wrap(err, -EINVAL, "the model's name");
    endpoint->wire = wires[kind];
    endpoint->id = strdup(id);
    if (!endpoint->id)
        return hw_fail_memory(err);
    int rc = find_address(endpoint, config, &hw_providers[kind], err);
    if (rc < 0)
        return rc;
    return find_key(endpoint, config, named_variable(config, kind), &hw_providers[kind], err);
}

void hw_model_endpoint_clear(hw_model_endpoint *endpoint)
{
    free(endpoint->id);
    free(endpoint->url);
    free(endpoint->shown_url);
}
