/* The settings of config_gate.h. */
#include "config/table_rows.h"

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

#define OWNER hw_handler_config
static const hw_field handler_fields[] = {
    { FIELD("command", command, command) },
    { FIELD("webhook", url, webhook) },
    { FIELD("secret", name, secret) },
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
const hw_field hw_approval_fields[] = {
    { FIELD("default", choice, default_action), .fallback = "auto", .choices = default_actions },
    { FIELD("tools", globs, tools) },
    { FIELD("future_tools", globs, future_tools) },
    { ENTRIES("rules", rules, rule_fields) },
    { FIELD("handler", handler, handler), .fallback = "auto", .choices = handlers,
      .fields = handler_fields },
    { FIELD("timeout", duration, timeout_ms), .fallback = "300s", RANGE(1, MAX_DURATION) },
    { FIELD("on_timeout", choice, on_timeout), .fallback = "deny", .choices = timeout_reactions },
    { FIELD("max_pending", count, max_pending), .fallback = "10", RANGE(1, 1000) },
    { FIELD("max_retries_after_deny", count, max_retries_after_deny), .fallback = "3",
      RANGE(0, MAX_COUNT) },
    { FIELD("redact", redact, redact), .fields = redact_fields },
    { 0 },
};
#undef OWNER

#define OWNER hw_budget_config
const hw_field hw_budget_fields[] = {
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
const hw_field hw_health_fields[] = {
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
