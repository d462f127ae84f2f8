/* What an hw_settings holds: everything that was given, not yet checked. */
#pragma once

#include "config/config.h"

typedef struct hw_added_tool {
    struct hw_added_tool *next;
    char *name;
    hw_json *definition;
    hw_tool_fn *callback;
    void *user_data;
    hw_handler_config policy;
} hw_added_tool;

struct hw_settings {
    hw_json *tree;
    char *file;           /* as the user named it, or NULL */
    char *folder;         /* absolute; NULL stands for the working folder */
    hw_added_tool *tools; /* in the order they were added */
    hw_review_fn *reviewer;
    void *reviewer_data;
    hw_review_fn *policy;
    void *policy_data;
    hw_model_fn *model;
    void *model_data;
    bool exports_spans;
    hw_warning_fn *export_warning;
    void *export_data;
    bool pool_disabled;
    bool terminal_disabled;
};

/* NULL if no callback tool has this name. */
const hw_added_tool *hw_settings_find_tool(const hw_settings *settings, const char *name);

/* Whether `name` may name a tool. */
int hw_tool_name_check(const char *name, hw_error *err);

/* The options of one run that are written like settings. Their author may be less trusted. */

typedef struct hw_run_limits {
    int64_t timeout_ms;
    int64_t max_tool_calls;
    int64_t max_output_bytes;
} hw_run_limits;

/* The settings' limits, tightened by `limits`, which may be NULL. -EINVAL if it loosens one. */
int hw_run_limits_read(const hw_config *config, const hw_json *limits, hw_run_limits *out,
                       hw_error *err);

/* The tools that a caller brings along, as a config that holds nothing else. */
int hw_own_tools_read(const hw_config *config, const hw_json *definitions, hw_config **out,
                      hw_error *err);
