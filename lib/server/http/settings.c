#include "lib/server/http/settings.h"

#include <string.h>

#include "lib/server/http/address.h"

static int check_origin(const char *origin, hw_error *err)
{
    const char *authority = http_origin_authority(origin);
    if (!authority || !*authority || strpbrk(authority, "/?#@* "))
        return hw_fail(err, -EINVAL,
                       "server.origins: '%s' is not like https://hatchway.example.com:8443, with "
                       "no path and no wildcard",
                       origin);
    return 0;
}

static int check(const http_settings *settings, hw_error *err)
{
    if (!settings->tls_certificate != !settings->tls_key)
        return hw_fail(err, -EINVAL, "server.tls_certificate and server.tls_key need each other");
    HW_JSON_EACH (origin, settings->origins)
        if (check_origin(hw_json_text(origin), err) < 0)
            return -EINVAL;
    return 0;
}

int http_settings_read(http_settings *settings, hw_runtime *runtime, hw_error *err)
{
    char *text = NULL;
    int rc = hw_runtime_settings(runtime, &text, err);
    if (rc == 0)
        rc = hw_json_parse_text(text, &settings->tree, err);
    hw_free(text);
    if (rc < 0)
        return rc;

    const hw_json *server = hw_json_get(settings->tree, "server");
    const struct {
        const char *key;
        int64_t *value;
    } numbers[] = {
        { "max_runs", &settings->max_runs },
        { "max_runs_per_caller", &settings->max_runs_per_caller },
        { "max_queued", &settings->max_queued },
        { "max_queued_per_caller", &settings->max_queued_per_caller },
        { "queue_timeout", &settings->queue_timeout_ms },
        { "max_sessions_per_caller", &settings->max_sessions_per_caller },
        { "max_connections", &settings->max_connections },
        { "max_body", &settings->max_body_bytes },
        { "request_timeout", &settings->request_timeout_ms },
        { "heartbeat", &settings->heartbeat_ms },
        { "drain_timeout", &settings->drain_timeout_ms },
        { "retention", &settings->retention_ms },
        { "max_history", &settings->max_history_bytes },
    };
    for (size_t i = 0; i < HW_COUNT(numbers); i++)
        *numbers[i].value = hw_json_int(hw_json_get(server, numbers[i].key), 0);
    settings->listen = hw_json_get(server, "listen");
    settings->origins = hw_json_get(server, "origins");
    settings->tls_certificate = hw_json_get_text(server, "tls_certificate", NULL);
    settings->tls_key = hw_json_get_text(server, "tls_key", NULL);
    return check(settings, err);
}
