/* The settings of config.h itself: the top level, `state` and `server`. */
#include "config/table_rows.h"

#define OWNER hw_state_config
static const hw_field state_fields[] = {
    { FIELD("retention", duration, retention_ms), .fallback = "7d", RANGE(1, MAX_DURATION) },
    { FIELD("plan_lifetime", duration, plan_lifetime_ms), .fallback = "24h",
      RANGE(1, MAX_DURATION) },
    { FIELD("journal_file_size", size, journal_file_bytes), .fallback = "64MiB",
      RANGE(4 * HW_KIB, MAX_SIZE) },
    { 0 },
};
#undef OWNER

#define OWNER hw_service_config
static const hw_field service_fields[] = {
    { FIELD("listen", texts, listen) },
    { FIELD("origins", texts, origins) },
    { FIELD("tls_certificate", path, tls_certificate) },
    { FIELD("tls_key", path, tls_key) },
    { FIELD("max_runs", count, max_runs), .fallback = "16", RANGE(1, 1000) },
    { FIELD("max_runs_per_caller", count, max_runs_per_caller), .fallback = "8", RANGE(1, 1000) },
    { FIELD("max_queued", count, max_queued), .fallback = "64", RANGE(0, 10000) },
    { FIELD("max_queued_per_caller", count, max_queued_per_caller), .fallback = "32",
      RANGE(0, 10000) },
    { FIELD("queue_timeout", duration, queue_timeout_ms), .fallback = "60s",
      RANGE(1, MAX_DURATION) },
    { FIELD("max_sessions_per_caller", count, max_sessions_per_caller), .fallback = "8",
      RANGE(0, 100000) },
    { FIELD("max_connections", count, max_connections), .fallback = "512", RANGE(4, 10000) },
    { FIELD("max_body", size, max_body_bytes), .fallback = "16MiB", RANGE(HW_KIB, 512 * HW_MIB) },
    { FIELD("request_timeout", duration, request_timeout_ms), .fallback = "30s",
      RANGE(1000, HW_DAY_MS) },
    { FIELD("heartbeat", duration, heartbeat_ms), .fallback = "15s", RANGE(100, HW_DAY_MS) },
    { FIELD("drain_timeout", duration, drain_timeout_ms), .fallback = "30s",
      RANGE(1, MAX_DURATION) },
    { FIELD("retention", duration, retention_ms), .fallback = "24h", RANGE(1, MAX_DURATION) },
    { FIELD("max_history", size, max_history_bytes), .fallback = "2GiB", RANGE(HW_MIB, HW_TIB) },
    { 0 },
};
#undef OWNER

#define OWNER hw_config
const hw_field hw_config_fields[] = {
    { FIELD("sandbox", section, sandbox), .fields = hw_sandbox_fields },
    { FIELD("sessions", section, sessions), .fields = hw_sessions_fields },
    { FIELD("max_tool_calls", count, max_tool_calls), .fallback = "50", RANGE(0, MAX_COUNT) },
    { FIELD("max_memory", size, max_memory_bytes), RANGE(HW_MIB, MAX_SIZE) },
    { ENTRIES("tools", tools, hw_tool_fields) },
    { FIELD("effects", effects, effects), .choices = hw_effect_choices },
    { FIELD("approval", section, approval), .fields = hw_approval_fields },
    { FIELD("budget", section, budget), .fields = hw_budget_fields },
    { FIELD("health", section, health), .fields = hw_health_fields },
    { FIELD("agent", section, agent), .fields = hw_agent_fields },
    { FIELD("state", section, state), .fields = state_fields },
    { FIELD("server", section, service), .fields = service_fields },
    { ENTRIES("mcpServers", servers, hw_server_fields) },
    { ENTRIES("servers", servers, NULL) },
    { FOREIGN("inputs") },
    { FIELD("model", model, model), .fields = hw_model_fields },
    { 0 },
};
#undef OWNER

hw_json *hw_service_config_describe(const hw_service_config *service)
{
    hw_json *values = hw_json_new_object();
    for (const hw_field *field = service_fields; field->key; field++) {
        const void *member = (const char *)service + field->offset;
        if (field->kind == &hw_kind_texts)
            hw_json_put(values, field->key, hw_json_copy(*(const hw_json *const *)member));
        else if (field->kind == &hw_kind_path)
            hw_json_put_text(values, field->key, *(const char *const *)member);
        else
            hw_json_put_int(values, field->key, *(const int64_t *)member);
    }
    return values;
}
