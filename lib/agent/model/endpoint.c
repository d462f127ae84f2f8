#include "agent/model/client.h"

#include <curl/curl.h>
#include <string.h>

#include "base/http/http.h"

HW_DEFINE_CLEANUP(CURLU, curl_url_cleanup)

/* A shorter key is a placeholder such as "not-needed", which a program may well contain. */
#define SHORTEST_REAL_KEY 16

/* ---- The address ---- */

/* A new string, or NULL. */
static char *url_part(CURLU *url, CURLUPart which)
{
    char *part = NULL;
    char *copy = curl_url_get(url, which, &part, 0) == CURLUE_OK ? strdup(part) : NULL;
    curl_free(part);
    return copy;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* People also give the whole address, or a part of it: what is there already is not repeated. */
static char *extend_path(const char *base, const char *path)
{
    size_t size = strlen(base);
    size_t shared = strlen(path);
    while (shared > 0 && (shared > size || (path[shared] && path[shared] != '/') ||
                          memcmp(base + size - shared, path, shared) != 0))
        shared--;
    return hw_format("%s%s", base, path + shared);
}

static bool spell_route(hw_model_route *route, const hw_wire *wire, const char *base,
                        const char *base_path)
{
    static const CURLUPart secret_parts[] = { CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY,
                                              CURLUPART_FRAGMENT };
    HW_AUTO(CURLU) *url = curl_url();
    HW_AUTO_FREE char *path = extend_path(base_path, wire->path);
    if (!url || !path || curl_url_set(url, CURLUPART_URL, base, 0) ||
        curl_url_set(url, CURLUPART_PATH, path, 0))
        return false;
    route->wire = wire;
    route->url = url_part(url, CURLUPART_URL);
    for (size_t i = 0; i < HW_COUNT(secret_parts); i++)
        if (curl_url_set(url, secret_parts[i], NULL, 0))
            return false;
    route->shown_url = url_part(url, CURLUPART_URL);
    return route->url && route->shown_url;
}

static bool cut_end(char *path, const char *end)
{
    bool has_it = ends_with(path, end);
    if (has_it)
        path[strlen(path) - strlen(end)] = '\0';
    return has_it;
}

static bool spell_routes(hw_model_endpoint *endpoint, hw_model_api api, const char *base,
                         CURLU *url)
{
    HW_AUTO_FREE char *path = url_part(url, CURLUPART_PATH);
    if (!path)
        return false;
    while (cut_end(path, "/"))
        continue;
    if (endpoint->provider == &hw_providers[HW_PROVIDER_ANTHROPIC])
        return spell_route(&endpoint->route, &hw_wire_anthropic, base, path);
    if (cut_end(path, hw_wire_responses.path) && api == HW_API_AUTO)
        api = HW_API_RESPONSES;
    (void)cut_end(path, hw_wire_openai.path);
    const hw_wire *wire = api == HW_API_RESPONSES ? &hw_wire_responses : &hw_wire_openai;
    return spell_route(&endpoint->route, wire, base, path) &&
           (api != HW_API_AUTO ||
            spell_route(&endpoint->responses, &hw_wire_responses, base, path));
}

static int find_address(hw_model_endpoint *endpoint, const hw_model_config *config, hw_error *err)
{
    const hw_provider *provider = endpoint->provider;
    const char *base = config->base_url ?: getenv(provider->url_variable);
    if (!base || !*base)
        base = provider->base_url;
    HW_AUTO(CURLU) *url = curl_url();
    if (!url)
        return hw_fail_memory(err);
    bool parsed = !curl_url_set(url, CURLUPART_URL, base, 0);
    if (parsed && !spell_routes(endpoint, config->api, base, url))
        return hw_fail_memory(err);
    const hw_model_route *route = &endpoint->route;
    if (!parsed || (!starts_with(route->url, "http://") && !starts_with(route->url, "https://")))
        return hw_fail(err, -EINVAL, "%s is not an http or https URL, such as %s",
                       config->base_url ? "model.base_url" : provider->url_variable,
                       "http://localhost:11434/v1");

    HW_AUTO_FREE char *home = hw_format("%s/", provider->base_url);
    if (!home)
        return hw_fail_memory(err);
    endpoint->is_home = starts_with(route->shown_url, home);
    return 0;
}

/* ---- The key ---- */

static bool is_a_token(const char *variable)
{
    for (size_t i = 0; i < HW_PROVIDER_COUNT; i++)
        if (strcmp(variable, hw_providers[i].token_variable ?: "") == 0)
            return true;
    return false;
}

static bool is_a_providers_variable(const char *variable)
{
    for (size_t i = 0; i < HW_PROVIDER_COUNT; i++)
        if (strcmp(variable, hw_providers[i].key_variable) == 0)
            return true;
    return is_a_token(variable);
}

/* `header` is a name with its colon, and maybe more. */
static bool has_header(const char *const *headers, const char *header)
{
    for (; *headers; headers++)
        if (curl_strnequal(*headers, header, strcspn(header, ":") + 1))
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
                    const char *const *headers, hw_error *err)
{
    /* A server that has a key of its own has no business with the provider's. */
    if (!named && (has_header(headers, "Authorization:") || has_header(headers, "api-key:") ||
                   has_header(headers, "x-api-key:")))
        return 0;
    const char *token = named ? NULL : endpoint->provider->token_variable;
    const char *variable = named ?: endpoint->provider->key_variable;
    if (!hw_model_key(config, variable) && token && hw_model_key(config, token))
        variable = token;
    endpoint->key_variable = variable;
    const char *key = hw_model_key(config, variable);
    if (!key)
        return named || endpoint->is_home ? refuse_missing_key(variable, named, err) : 0;

    const char *url = endpoint->route.url;
    bool exposed = !hw_http_is_loopback(url) && !starts_with(url, "https://");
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

/* ---- The headers ---- */

static const char **new_list(size_t room, const char *const *more)
{
    while (*more++)
        room++;
    return (const char **)calloc(room + 1, sizeof(const char *));
}

/* The operator's own stand in for ours of the same name. */
static int list_headers(hw_model_endpoint *endpoint, const char *const *own, hw_error *err)
{
    const hw_wire *wire = endpoint->route.wire;
    if (endpoint->key) {
        bool bearer = is_a_token(endpoint->key_variable);
        endpoint->key_header =
            hw_format("%s%s", bearer ? "Authorization: Bearer " : wire->key_header, endpoint->key);
    }
    const char *ours[] = { "Content-Type: application/json", "Accept: application/json",
                           wire->header, endpoint->key_header };
    const char **next = endpoint->headers = new_list(HW_COUNT(ours), own);
    if (!next || (endpoint->key && !endpoint->key_header))
        return hw_fail_memory(err);
    for (size_t i = 0; i < HW_COUNT(ours); i++)
        if (ours[i] && !has_header(own, ours[i]))
            *next++ = ours[i];
    while (*own)
        *next++ = *own++;
    return 0;
}

static int list_secrets(hw_model_endpoint *endpoint, const char *const *credentials, hw_error *err)
{
    const char **next = endpoint->secrets = new_list(1, credentials);
    if (!next)
        return hw_fail_memory(err);
    if (endpoint->key && strlen(endpoint->key) >= SHORTEST_REAL_KEY)
        *next++ = endpoint->key;
    while (*credentials)
        *next++ = *credentials++;
    return 0;
}

/* A key or header for one provider's own server does not follow a task to the other's. */
static bool is_configured(const hw_model_config *config, hw_provider_kind kind)
{
    hw_provider_kind configured = kind;
    const char *id = NULL;
    if (config->name && !config->base_url)
        (void)hw_model_name_split(config->name, &configured, &id, NULL);
    return configured == kind;
}

int hw_model_endpoint_init(hw_model_endpoint *endpoint, const hw_model_config *config,
                           const char *name, hw_error *err)
{
    static const char *const none[] = { NULL };
    hw_provider_kind kind = 0;
    const char *id = NULL;
    if (hw_model_name_split(name, &kind, &id, err) < 0)
        return hw_wrap(err, -EINVAL, "the model's name");
    endpoint->provider = &hw_providers[kind];
    endpoint->id = strdup(id);
    if (!endpoint->id)
        return hw_fail_memory(err);
    bool configured = is_configured(config, kind);
    const char *const *headers = configured ? config->headers : none;
    int rc = find_address(endpoint, config, err);
    if (rc == 0)
        rc = find_key(endpoint, config, configured ? config->api_key_env : NULL, headers, err);
    if (rc == 0)
        rc = list_headers(endpoint, headers, err);
    return rc < 0 ? rc : list_secrets(endpoint, config->credentials, err);
}

void hw_model_endpoint_clear(hw_model_endpoint *endpoint)
{
    if (endpoint->key_header)
        explicit_bzero(endpoint->key_header, strlen(endpoint->key_header));
    free(endpoint->key_header);
    free((void *)endpoint->headers);
    free((void *)endpoint->secrets);
    free(endpoint->id);
    free(endpoint->route.url);
    free(endpoint->route.shown_url);
    free(endpoint->responses.url);
    free(endpoint->responses.shown_url);
}
