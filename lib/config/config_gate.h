/* Part of config.h: the sections `approval`, `budget` and `health`. */
#pragma once

#include "base/json/json.h"

/* From ALLOW on, in order of strength. AUTO occurs only in `approval.default`. */
typedef enum hw_action {
    HW_ACTION_AUTO,
    HW_ACTION_ALLOW,
    HW_ACTION_ASK,
    HW_ACTION_DENY
} hw_action;

const char *hw_action_name(hw_action action);

/* What happens at a timeout, a limit or an anomaly. Each setting admits some of these. */
typedef enum hw_reaction {
    HW_REACTION_LOG,
    HW_REACTION_DENY,
    HW_REACTION_STOP,
    HW_REACTION_ESCALATE,
} hw_reaction;

typedef enum hw_handler_kind {
    HW_HANDLER_AUTO,
    HW_HANDLER_TERMINAL,
    HW_HANDLER_QUEUE,
    HW_HANDLER_COMMAND,
    HW_HANDLER_WEBHOOK,
    HW_HANDLER_CALLBACK,
} hw_handler_kind;

typedef struct hw_rule_config {
    const hw_json *definition; /* as written */
    const char *tool;          /* a glob */
    const hw_json *when;       /* an object, not yet checked against the tools */
    hw_action action;
    const char *reason;
} hw_rule_config;

typedef struct hw_handler_config {
    hw_handler_kind kind;
    bool terminal_disabled; /* `auto` is the queue, even at a terminal */
    const char *const *command;
    const char *webhook; /* a URL */
    const char *secret;
    hw_review_fn *callback;
    void *callback_data;
} hw_handler_config;

typedef struct hw_redact_config {
    const hw_json *names;    /* a list of globs */
    const hw_json *patterns; /* a list of regular expressions, not yet compiled */
} hw_redact_config;

typedef struct hw_approval_config {
    hw_action default_action;
    const hw_json *tools;        /* a list of globs */
    const hw_json *future_tools; /* the globs that need match no tool yet */
    const hw_rule_config *rules;
    size_t rule_count;
    hw_handler_config handler;
    int64_t timeout_ms;
    hw_reaction on_timeout;
    int64_t max_pending;
    int64_t max_retries_after_deny;
    hw_redact_config redact;
} hw_approval_config;

/* What a budget counts. */
typedef enum hw_meter {
    HW_METER_TOOL_CALLS,
    HW_METER_IRREVERSIBLE,
    HW_METER_COST, /* in millionths */
    HW_METER_LLM_TURNS,
    HW_METER_TOKENS,
    HW_METER_RUNS, /* per day only */
    HW_METER_COUNT,
} hw_meter;

typedef struct hw_budget_config {
    hw_reaction on_exceeded;
    int64_t per_run[HW_METER_COUNT]; /* or HW_NO_LIMIT */
    int64_t per_day[HW_METER_COUNT]; /* for each caller; or HW_NO_LIMIT */
    int64_t daily_reset_hour_utc;
} hw_budget_config;

typedef struct hw_health_config {
    hw_reaction on_anomaly;
    int64_t stuck_threshold;
    int64_t loop_window;
    int64_t loop_min_repeats;
    int64_t empty_threshold;
    int64_t error_window;
    int64_t error_rate_milli;
} hw_health_config;
