/* What the model is told: at the start, and after each of its turns. */
#pragma once

#include "config/run_options.h"

/* What holds for a whole task. Each pointer but the first three may be NULL. */
typedef struct hw_brief {
    const hw_config *config;
    const char *task;
    const hw_json *tools; /* their descriptions */
    hw_pattern_kind pattern;
    bool plans;
    int64_t max_steps;
    hw_run_limits limits; /* of each program */
    const char *instructions;
    const hw_json *answer_schema;
    const hw_json *inputs; /* the files among them: [{"name", "bytes"}] */
    const hw_json *vars;
} hw_brief;

void hw_prompt_system(hw_buf *out, const hw_brief *brief);

/* The definitions of the tools that match. */
void hw_prompt_search(hw_buf *out, const hw_brief *brief, const char *query);

/* `fault` says why the reply held nothing to run. */
void hw_prompt_unusable(hw_buf *out, const char *fault);

typedef struct hw_observation {
    const hw_json *result; /* the run's */
    const char *rejection; /* why its answer was not accepted, or empty */
    bool lost;             /* a session's state */
    int64_t steps_left;
} hw_observation;

void hw_prompt_observation(hw_buf *out, const hw_brief *brief, const hw_observation *observation);
