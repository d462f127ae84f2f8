/* The `server` section of the settings, as the library has checked it. */
#pragma once

#include "base/json/json.h"

typedef struct http_settings {
    hw_json *tree; /* owns what the others point to */
    const hw_json *listen;
    const hw_json *origins;
    const char *tls_certificate, *tls_key; /* paths, or NULL */
    int64_t max_runs, max_runs_per_caller;
    int64_t max_queued, max_queued_per_caller, queue_timeout_ms;
    int64_t max_sessions_per_caller;
    int64_t max_connections, max_body_bytes, request_timeout_ms, heartbeat_ms;
    int64_t drain_timeout_ms, retention_ms, max_history_bytes;
} http_settings;

int http_settings_read(http_settings *settings, hw_runtime *runtime, hw_error *err);
