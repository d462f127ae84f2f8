/* Every setting of config.h, with its key, its default and its range. */
#include "config/table.h"

/* Every range is finite, and zero never means "unlimited". */
#define MAX_SIZE (64 * HW_TIB)
#define MAX_DURATION (3650 * HW_DAY_MS)
#define MAX_COUNT 1000000000
#define MAX_TOKENS (MAX_COUNT * INT64_C(1000))
#define MAX_COST (MAX_COUNT * INT64_C(1000000))

/* Each table defines OWNER as the struct that it fills. */
#define FIELD(name, type, member)                                                                  \
    .key = (name), .kind = &hw_kind_##type, .offset = offsetof(OWNER, member)
/* For a kind that fills several members, and so gets the whole struct. */
#define ENTRIES(name, type, table) .key = (name), .kind = &hw_kind_##type, .fields = (table)
#define FOREIGN(name) .key = (name), .kind = &hw_kind_foreign
#define RANGE(low, high) .min = (low), .max = (high)

/* ---- Sandboxes and sessions ---- */

const hw_choice hw_backend_choices[] = {
    { "auto", HW_BACKEND_AUTO },
#define ROW(kind, name) { #name, HW_BACKEND_##kind },
    HW_BACKENDS(ROW)
#undef ROW
        { 0 },
};

static const hw_choice transports[] = {
    { "auto", HW_TRANSPORT_AUTO },
    { "files", HW_TRANSPORT_FILES },
    { "stream", HW_TRANSPORT_STREAM },
    { "socket", HW_TRANSPORT_SOCKET },
    { 0 },
};

static const hw_choice networks[] = {
    { "none", HW_NETWORK_NONE },
    { "restricted", HW_NETWORK_RESTRICTED },
    { "full", HW_NETWORK_FULL },
    { 0 },
};

#define OWNER hw_files_config
static const hw_field files_fields[] = {
    { FIELD("max_count", count, max_count), .fallback = "10000", RANGE(1, 1000000) },
    { FIELD("max_input", size, max_input_bytes), .fallback = "512MiB", RANGE(HW_KIB, MAX_SIZE) },
    { FIELD("max_output", size, max_output_bytes), RANGE(HW_KIB, MAX_SIZE) },
    { FIELD("max_transfer", size, max_transfer_bytes), .fallback = "1GiB",
      RANGE(HW_KIB, MAX_SIZE) },
    { FIELD("max_inline", size, max_inline_bytes), .fallback = "64MiB", RANGE(HW_KIB, HW_GIB) },
    { 0 },
};
#undef OWNER

#define OWNER hw_requests_config
static const hw_field requests_fields[] = {
    { FIELD("cpus", milli, millicpus), .fallback = "0.1", RANGE(1, 4096000) },
    { FIELD("memory", size, memory_bytes), .fallback = "128MiB", RANGE(HW_MIB, MAX_SIZE) },
    { 0 },
};
#undef OWNER

#define OWNER hw_kubernetes_config
static const hw_field kubernetes_fields[] = {
    { FIELD("kubeconfig", path, kubeconfig) },
    { FIELD("context", name, context) },
    { FIELD("namespace", name, namespace_name) },
    { FIELD("runtime_class", name, runtime_class) },
    { FIELD("node_selector", labels, node_selector) },
    { FIELD("tolerations", objects, tolerations) },
    { FIELD("pull_secrets", texts, pull_secrets) },
    { FIELD("requests", section, requests), .fields = requests_fields },
    { FIELD("start_timeout", duration, start_timeout_ms), .fallback = "2m",
      RANGE(HW_SECOND_MS, HW_DAY_MS) },
    { FIELD("parallel_starts", count, parallel_starts), .fallback = "16", RANGE(1, 1000) },
    { 0 },
};
#undef OWNER

#define OWNER hw_sandbox_config
static const hw_field sandbox_fields[] = {
    { FIELD("backend", choice, backend), .fallback = "auto", .choices = hw_backend_choices },
    { FIELD("transport", choice, transport), .fallback = "auto", .choices = transports },
    { FIELD("network", choice, network), .fallback = "none", .choices = networks },
    { FIELD("memory", size, memory_bytes), .fallback = "1GiB", RANGE(16 * HW_MIB, MAX_SIZE) },
    { FIELD("cpus", milli, millicpus), .fallback = "1", RANGE(10, 4096000) },
    { FIELD("pids", count, pids), .fallback = "128", RANGE(4, 4194304) },
    { FIELD("open_files", count, open_files), .fallback = "1024", RANGE(16, 1048576) },
    { FIELD("workspace", size, workspace_bytes), .fallback = "256MiB",
      RANGE(64 * HW_KIB, MAX_SIZE) },
    { FIELD("tmp", size, tmp_bytes), .fallback = "64MiB", RANGE(64 * HW_KIB, MAX_SIZE) },
    { FIELD("max_file_size", size, max_file_bytes), RANGE(HW_KIB, MAX_SIZE) },
    { FIELD("max_output", size, max_output_bytes), .fallback = "16MiB", RANGE(16, HW_GIB) },
    { FIELD("max_message", size, max_message_bytes), .fallback = "16MiB", RANGE(HW_KIB, HW_GIB) },
    { FIELD("files", section, files), .fields = files_fields },
    { FIELD("timeout", duration, timeout_ms), .fallback = "120s", RANGE(1, MAX_DURATION) },
    { FIELD("max_lifetime", duration, max_lifetime_ms), .fallback = "1h", RANGE(1, MAX_DURATION) },
    { FIELD("engine_timeout", duration, engine_timeout_ms), .fallback = "60s",
      RANGE(1, MAX_DURATION) },
    { FIELD("image", name, image) },
    { FIELD("packages", packages, packages) },
    { FIELD("runtime", name, runtime) },
    { FIELD("seccomp_profile", path, seccomp_profile) },
    { FIELD("apparmor_profile", name, apparmor_profile) },
    { FIELD("env", env, env) },
    { FIELD("allow_hosts", texts, allow_hosts) },
    { FIELD("pool", count, pool), .fallback = "0", RANGE(0, 1000) },
    { FIELD("preload", texts, preload) },
    { FIELD("kubernetes", section, kubernetes), .fields = kubernetes_fields },
    { 0 },
};
#undef OWNER

#define OWNER hw_sessions_config
static const hw_field sessions_fields[] = {
    { FIELD("max", count, max), .fallback = "32", RANGE(0, 100000) },
    { FIELD("idle_timeout", duration, idle_timeout_ms), .fallback = "10m", RANGE(1, MAX_DURATION) },
    { 0 },
};
#undef OWNER

const char *hw_backend_kind_name(hw_backend_kind kind)
{
    return hw_choice_name(hw_backend_choices, (int)kind);
}

const char *hw_network_name(hw_network network)
{
    return hw_choice_name(networks, (int)network);
}

/* ---- Tools and MCP servers ---- */

static const hw_choice methods[] = {
    { "GET", HW_METHOD_GET },
    { "HEAD", HW_METHOD_HEAD },
    { "POST", HW_METHOD_POST },
    { "PUT", HW_METHOD_PUT },
    { "PATCH", HW_METHOD_PATCH },
    { "DELETE", HW_METHOD_DELETE },
    { 0 },
};

static const hw_choice server_types[] = {
    { "stdio", HW_SERVER_STDIO },
    { "http", HW_SERVER_HTTP },
    { "streamable-http", HW_SERVER_HTTP },
    { "streamableHttp", HW_SERVER_HTTP },
    { "sse", HW_SERVER_SSE },
    { 0 },
};

#define OWNER hw_http_config
static const hw_field http_fields[] = {
    { FIELD("method", choice, method), .fallback = "GET", .choices = methods },
    { FIELD("url", name, url), .required = true },
    { FIELD("headers", headers, headers) },
    { 0 },
};
#undef OWNER

#define OWNER hw_tool_config
static const hw_field tool_fields[] = {
    { FIELD("command", command, command) },
    { FIELD("description", text, description) },
    { FIELD("effect", choice, effect), .fallback = "write", .choices = hw_effect_choices },
    { FIELD("idempotent", switch, idempotent) },
    { FIELD("parameters", json, parameters) },
    { FIELD("returns", json, returns) },
    { FIELD("bind", bind, bind) },
    { FIELD("env", env, env) },
    { FIELD("timeout", duration, timeout_ms), .fallback = "60s", RANGE(1, MAX_DURATION) },
    { FIELD("cost", cost, cost), .fallback = "1", RANGE(0, MAX_COST) },
    { FIELD("http", http, http), .fields = http_fields },
/* A kind that has no row above reads its key from `definition`. */
#define ROW(kind, key, noun) { FOREIGN(#key) },
    HW_TOOL_KINDS(ROW)
#undef ROW

        { 0 },
};
#undef OWNER

#define OWNER hw_server_config
static const hw_field server_fields[] = {
    { FIELD("command", program, command) },
    { FIELD("args", words, arguments) },
    { FIELD("env", env, env) },
    { FIELD("envFile", path, env_file) },
    { FIELD("cwd", path, folder) },
    { FIELD("url", url, url) },
    { FIELD("headers", server_headers, headers) },
    { FIELD("type", choice, type), .choices = server_types },
    { FIELD("include", globs, include) },
    { FIELD("exclude", globs, exclude) },
    { FIELD("trust_annotations", switch, trust_annotations) },
    { FIELD("timeout", duration, timeout_ms), .fallback = "60s", RANGE(1, MAX_DURATION) },
    { FIELD("start_timeout", duration, start_timeout_ms), .fallback = "60s",
      RANGE(1, MAX_DURATION) },
    { FIELD("cost", cost, cost), .fallback = "1", RANGE(0, MAX_COST) },
    { FIELD("disabled", switch, disabled) },
    { FOREIGN("autoApprove") },
    { FOREIGN("alwaysAllow") },
    { FOREIGN("description") },
    { FOREIGN("dev") },
    { FOREIGN("gallery") },
    { FOREIGN("version") },
    { FOREIGN("transport") },
    { FOREIGN("transportType") },
    { 0 },
};
#undef OWNER

const char *hw_effect_name(hw_effect effect)
{
    return hw_choice_name(hw_effect_choices, (int)effect);
}

const char *hw_method_name(hw_method method)
{
    return hw_choice_name(methods, (int)method);
}

bool hw_method_parse(const char *name, hw_method *out)
{
    const hw_choice *choice = hw_choice_find(methods, name);
    if (choice)
        *out = (hw_method)choice->value;
    return choice;
}

/* ---- The gate ---- */

static const hw_choice default_actions[] = {
    { "auto", HW_ACTION_AUTO },
    { "allow", HW_ACTION_ALLOW },
    { "ask", HW_ACTION_ASK },
    { "deny", HW_ACTION_DENY },
    { 0 },
};

static const hw_choice rule_actions[] = {
    { "allow", HW_ACTION_ALLOW },
    { "ask", HW_ACTION_ASK },
    { "deny", HW_ACTION_DENY },
    { 0 },
};

static const hw_choice handlers[] = {
    { "auto", HW_HANDLER_AUTO },
    { "terminal", HW_HANDLER_TERMINAL },
    { "queue", HW_HANDLER_QUEUE },
    { 0 },
};

static const hw_choice timeout_reactions[] = {
    { "deny", HW_REACTION_DENY },
    { "stop", HW_REACTION_STOP },
    { 0 },
};

static const hw_choice budget_reactions[] = {
    { "deny", HW_REACTION_DENY },
    { "stop", HW_REACTION_STOP },
    { "escalate", HW_REACTION_ESCALATE },
    { 0 },
};

static const hw_choice health_reactions[] = {
    { "log", HW_REACTION_LOG },
    { "stop", HW_REACTION_STOP },
    { "escalate", HW_REACTION_ESCALATE },
    { 0 },
};

#define OWNER hw_rule_config
static const hw_field rule_fields[] = {
    { FIELD("tool", name, tool), .required = true },
    { FIELD("when", object, when) },
    { FIELD("action", choice, action), .required = true, .choices = rule_actions },
    { FIELD("reason", text, reason) },
    { 0 },
};
#undef OWNER

#define OWNER hw_reviewers_config
static const hw_field reviewers_fields[] = {
    { FIELD("tool", name, tool), .required = true },
    { FIELD("when", object, when) },
    { FIELD("groups", groups, groups) },
    { FIELD("quorum", count, quorum), .fallback = "1", RANGE(1, 100) },
    { 0 },
};
#undef OWNER

#define OWNER hw_handler_config
static const hw_field handler_fields[] = {
    { FIELD("command", command, command) },
    { FIELD("webhook", url, webhook) },
    { FIELD("secret", name, secret) },
    { 0 },
};
#undef OWNER

#define OWNER hw_external_config
static const hw_field policy_fields[] = {
    { FIELD("command", command, handler.command) },
    { FIELD("timeout", duration, timeout_ms), .fallback = "10s", RANGE(1, HW_HOUR_MS) },
    { 0 },
};
#undef OWNER

static const hw_choice notify_formats[] = {
    { "json", HW_NOTIFY_JSON },
    { "slack", HW_NOTIFY_SLACK },
    { 0 },
};

#define OWNER hw_notify_config
static const hw_field notify_fields[] = {
    { FIELD("url", url, url), .required = true },
    { FIELD("secret", name, secret) },
    { FIELD("format", choice, format), .fallback = "json", .choices = notify_formats },
    { FIELD("page", url, page) },
    { FIELD("remind_before", duration, remind_before_ms), .fallback = "1h",
      RANGE(1, MAX_DURATION) },
    { FIELD("timeout", duration, timeout_ms), .fallback = "10s", RANGE(1, HW_HOUR_MS) },
    { 0 },
};
#undef OWNER

#define OWNER hw_redact_config
static const hw_field redact_fields[] = {
    { FIELD("names", texts, names) },
    { FIELD("patterns", texts, patterns) },
    { 0 },
};
#undef OWNER

#define OWNER hw_approval_config
static const hw_field approval_fields[] = {
    { FIELD("default", choice, default_action), .fallback = "auto", .choices = default_actions },
    { FIELD("tools", globs, tools) },
    { FIELD("future_tools", globs, future_tools) },
    { ENTRIES("rules", rules, rule_fields) },
    { ENTRIES("reviewers", reviewers, reviewers_fields) },
    { FIELD("policy", policy, policy), .fields = policy_fields },
    { FIELD("handler", handler, handler), .fallback = "auto", .choices = handlers,
      .fields = handler_fields },
    { FIELD("timeout", duration, timeout_ms), .fallback = "300s", RANGE(1, MAX_DURATION) },
    { FIELD("on_timeout", choice, on_timeout), .fallback = "deny", .choices = timeout_reactions },
    { FIELD("suspend_after", duration, suspend_after_ms), .fallback = "5m",
      RANGE(0, MAX_DURATION) },
    { FIELD("max_pending", count, max_pending), .fallback = "10", RANGE(1, 1000) },
    { FIELD("max_retries_after_deny", count, max_retries_after_deny), .fallback = "3",
      RANGE(0, MAX_COUNT) },
    { FIELD("redact", redact, redact), .fields = redact_fields },
    { FIELD("notify", notify, notify), .fields = notify_fields },
    { 0 },
};
#undef OWNER

#define OWNER hw_budget_config
static const hw_field budget_fields[] = {
    { FIELD("on_exceeded", choice, on_exceeded), .fallback = "deny", .choices = budget_reactions },
    { FIELD("max_tool_calls_per_run", limit, per_run[HW_METER_TOOL_CALLS]), RANGE(0, MAX_COUNT) },
    { FIELD("max_irreversible_per_run", limit, per_run[HW_METER_IRREVERSIBLE]),
      RANGE(0, MAX_COUNT) },
    { FIELD("max_cost_per_run", cost_limit, per_run[HW_METER_COST]), RANGE(0, MAX_COST) },
    { FIELD("max_llm_turns_per_run", limit, per_run[HW_METER_LLM_TURNS]), RANGE(0, MAX_COUNT) },
    { FIELD("max_tokens_per_run", limit, per_run[HW_METER_TOKENS]), RANGE(0, MAX_TOKENS) },
    { FIELD("max_tool_calls_per_day", limit, per_day[HW_METER_TOOL_CALLS]), RANGE(0, MAX_COUNT) },
    { FIELD("max_irreversible_per_day", limit, per_day[HW_METER_IRREVERSIBLE]),
      RANGE(0, MAX_COUNT) },
    { FIELD("max_cost_per_day", cost_limit, per_day[HW_METER_COST]), RANGE(0, MAX_COST) },
    { FIELD("max_llm_turns_per_day", limit, per_day[HW_METER_LLM_TURNS]), RANGE(0, MAX_COUNT) },
    { FIELD("max_tokens_per_day", limit, per_day[HW_METER_TOKENS]), RANGE(0, MAX_TOKENS) },
    { FIELD("max_runs_per_day", limit, per_day[HW_METER_RUNS]), RANGE(0, MAX_COUNT) },
    { FIELD("daily_reset_hour_utc", count, daily_reset_hour_utc), .fallback = "0", RANGE(0, 23) },
    { 0 },
};
#undef OWNER

#define OWNER hw_health_config
static const hw_field health_fields[] = {
    { FIELD("on_anomaly", choice, on_anomaly), .fallback = "log", .choices = health_reactions },
    { FIELD("stuck_threshold", count, stuck_threshold), .fallback = "3", RANGE(2, MAX_COUNT) },
    { FIELD("loop_window", count, loop_window), .fallback = "20", RANGE(4, 1000) },
    { FIELD("loop_min_repeats", count, loop_min_repeats), .fallback = "3", RANGE(2, 1000) },
    { FIELD("empty_threshold", count, empty_threshold), .fallback = "5", RANGE(1, MAX_COUNT) },
    { FIELD("error_window", count, error_window), .fallback = "10", RANGE(1, 1000) },
    { FIELD("error_rate", milli, error_rate_milli), .fallback = "0.5", RANGE(1, 1000) },
    { 0 },
};
#undef OWNER

const char *hw_action_name(hw_action action)
{
    return hw_choice_name(default_actions, (int)action);
}

/* ---- Guards and flow ---- */

static const hw_choice objections[] = {
    { "ask", HW_ACTION_ASK },
    { "deny", HW_ACTION_DENY },
    { 0 },
};

static const hw_choice modes[] = {
    { "enforce", HW_MODE_ENFORCE },
    { "log", HW_MODE_LOG },
    { 0 },
};

#define OWNER hw_lookup_config
static const hw_field lookup_fields[] = {
    { FIELD("tool", name, tool), .required = true },
    { FIELD("with", object, with) },
    { 0 },
};
#undef OWNER

#define OWNER hw_total_config
static const hw_field total_fields[] = {
    { FIELD("sum", name, sum) },
    { FIELD("per", texts, per) },
    { FIELD("max", name, max), .required = true },
    { FIELD("window", duration, window_ms), RANGE(1, MAX_DURATION) },
    { FIELD("else", choice, otherwise), .fallback = "ask", .choices = objections },
    { 0 },
};
#undef OWNER

#define OWNER hw_guard_config
static const hw_field guard_fields[] = {
    { FIELD("tool", name, tool), .required = true },
    { ENTRIES("lookup", lookups, lookup_fields) },
    { FIELD("require", object, require) },
    { FIELD("else", choice, otherwise), .fallback = "ask", .choices = objections },
    { FIELD("reason", text, reason) },
    { ENTRIES("totals", totals, total_fields) },
    { FIELD("mode", choice, mode), .fallback = "enforce", .choices = modes },
    { 0 },
};
#undef OWNER

#define OWNER hw_sink_config
static const hw_field sink_fields[] = {
    { FIELD("in", names, in) },
    { FIELD("free", texts, free) },
    { FIELD("not_after", texts, not_after) },
    { 0 },
};
#undef OWNER

#define OWNER hw_flow_config
static const hw_field flow_fields[] = {
    { FIELD("trusted", globs, trusted) },
    { FIELD("labels", names, labels) },
    { FIELD("sets", lists, sets) },
    { ENTRIES("sinks", sinks, sink_fields) },
    { FIELD("mode", choice, mode), .fallback = "enforce", .choices = modes },
    { 0 },
};
#undef OWNER

/* ---- The model and the agent ---- */

static const hw_choice patterns[] = {
    { "code-action", HW_PATTERN_CODE_ACTION },
    { "steps", HW_PATTERN_STEPS },
    { 0 },
};

#define OWNER hw_agent_config
static const hw_field agent_fields[] = {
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

#define MAX_PRICE (INT64_C(1000000) * 1000000)

#define OWNER hw_price_config
static const hw_field price_fields[] = {
    { FIELD("input", cost, input), .required = true, RANGE(0, MAX_PRICE) },
    { FIELD("output", cost, output), .required = true, RANGE(0, MAX_PRICE) },
    { FIELD("cached", cost_limit, cached), RANGE(0, MAX_PRICE) },
    { FIELD("cache_write", cost_limit, cache_write), RANGE(0, MAX_PRICE) },
    { 0 },
};
#undef OWNER

static const hw_choice apis[] = {
    { "auto", HW_API_AUTO },
    { "chat", HW_API_CHAT },
    { "responses", HW_API_RESPONSES },
    { 0 },
};

#define OWNER hw_model_config
static const hw_field model_fields[] = {
    { FIELD("name", name, name) },
    { FIELD("base_url", url, base_url) },
    { FIELD("api_key_env", name, api_key_env) },
    { FIELD("headers", server_headers, headers) },
    { FIELD("api", choice, api), .fallback = "auto", .choices = apis },
    { FIELD("stream", switch, stream) },
    { FIELD("cache", switch, cache) },
    { ENTRIES("prices", prices, price_fields) },
    { FIELD("max_tokens", limit, max_tokens), RANGE(1, MAX_COUNT) },
    { FIELD("context_window", count, context_window), .fallback = "128000",
      RANGE(1024, MAX_COUNT) },
    { FIELD("temperature", milli, temperature_milli), RANGE(0, 2000) },
    { FIELD("extra_body", object, extra_body) },
    { FIELD("timeout", duration, timeout_ms), .fallback = "1h", RANGE(1, MAX_DURATION) },
    { FIELD("idle_timeout", duration, idle_timeout_ms), .fallback = "10m", RANGE(1, MAX_DURATION) },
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

/* ---- The top level ---- */

#define OWNER hw_state_config
static const hw_field state_fields[] = {
    { FIELD("retention", duration, retention_ms), .fallback = "7d", RANGE(1, MAX_DURATION) },
    { FIELD("max_history", size, max_history_bytes), .fallback = "1GiB", RANGE(HW_MIB, HW_TIB) },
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
    { FIELD("sandbox", section, sandbox), .fields = sandbox_fields },
    { FIELD("sessions", section, sessions), .fields = sessions_fields },
    { FIELD("max_tool_calls", count, max_tool_calls), .fallback = "50", RANGE(0, MAX_COUNT) },
    { FIELD("max_memory", size, max_memory_bytes), RANGE(HW_MIB, MAX_SIZE) },
    { ENTRIES("tools", tools, tool_fields) },
    { FIELD("effects", effects, effects), .choices = hw_effect_choices },
    { FIELD("approval", section, approval), .fields = approval_fields },
    { ENTRIES("guards", guards, guard_fields) },
    { FIELD("flow", flow, flow), .fields = flow_fields },
    { FIELD("budget", section, budget), .fields = budget_fields },
    { FIELD("health", section, health), .fields = health_fields },
    { FIELD("agent", section, agent), .fields = agent_fields },
    { FIELD("state", section, state), .fields = state_fields },
    { FIELD("server", section, service), .fields = service_fields },
    { ENTRIES("mcpServers", servers, server_fields) },
    { ENTRIES("servers", servers, server_fields) },
    { FOREIGN("inputs") },
    { FIELD("model", model, model), .fields = model_fields },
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
