/* The options of one run that are written like settings. Their author may be less trusted. */
#pragma once

#include "config/config.h"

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
