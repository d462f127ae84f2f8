/*
 * The checked, typed form of the settings. docs/configuration.md describes each one.
 *
 * A string or JSON pointer is NULL when its setting is absent, and belongs to the hw_config. Lists
 * of strings end with NULL, and are empty rather than NULL. Paths are absolute. A function
 * hw_..._name() gives the word that settings use for a value.
 */
#pragma once

#include "config/config_agent.h"
#include "config/config_gate.h"
#include "config/config_sandbox.h"
#include "config/config_tools.h"

#define HW_COST_SCALE 6
#define HW_NO_LIMIT INT64_C(-1)

typedef struct hw_state_config {
    int64_t retention_ms;
    int64_t plan_lifetime_ms;
    int64_t journal_file_bytes; /* past this, the journal moves on to a new file */
} hw_state_config;

/* The section `server`, which only a front end reads. */
typedef struct hw_service_config {
    const hw_json *listen;  /* a list of addresses */
    const hw_json *origins; /* a list */
    const char *tls_certificate;
    const char *tls_key;
    int64_t max_runs, max_runs_per_caller;
    int64_t max_queued, max_queued_per_caller, queue_timeout_ms;
    int64_t max_sessions_per_caller;
    int64_t max_connections, max_body_bytes, request_timeout_ms, heartbeat_ms;
    int64_t drain_timeout_ms, retention_ms, max_history_bytes;
} hw_service_config;

/* By their keys, with sizes in bytes and durations in milliseconds. */
hw_json *hw_service_config_describe(const hw_service_config *service);

typedef struct hw_config {
    const char *file;    /* as the user named it, or NULL */
    const char *folder;  /* the file's, else the working folder */
    const hw_json *tree; /* everything that was given, merged and expanded */
    hw_sandbox_config sandbox;
    hw_sessions_config sessions;
    int64_t max_tool_calls;
    int64_t max_memory_bytes; /* 0 unless it is set */
    const hw_tool_config *tools;
    size_t tool_count;
    const hw_server_config *servers; /* those that are not disabled */
    size_t server_count;
    const hw_json *effects; /* glob: effect */
    hw_approval_config approval;
    hw_budget_config budget;
    hw_health_config health;
    hw_agent_config agent;
    hw_state_config state;
    hw_service_config service;
    hw_model_config model;
} hw_config;

/* Fails with -EINVAL, and "file:line: key: cause" with the cure or the nearest valid key. */
int hw_config_new(const hw_settings *settings, hw_config **out, hw_error *err);
void hw_config_free(hw_config *config);
HW_DEFINE_CLEANUP(hw_config, hw_config_free)

/*
 * For faults that higher layers find: puts the place of `at`, a node of `tree`, before `err`, as
 * "file:line: approval.rules[0].when". A value that did not come from the file has only its key.
 */
void hw_config_locate(const hw_config *config, const hw_json *at, hw_error *err);

/* Applies `effects` to a tool's `effect`, and says whether any fits. `bare_name` may be NULL. */
bool hw_config_override_effect(const hw_config *config, const char *name, const char *bare_name,
                               hw_effect *effect);

/* For messages, as a user would write them: "16MiB", "90s". */
typedef struct hw_quantity {
    char text[32];
} hw_quantity;
hw_quantity hw_size_text(int64_t bytes);
hw_quantity hw_duration_text(int64_t ms);
hw_quantity hw_cost_text(int64_t millionths);
