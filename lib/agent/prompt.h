/* What the model is told, and what it is understood to ask for. */
#pragma once

#include "config/settings.h"
#include "redact/redact.h"

/* ---- What the model is told: at the start, and after each of its turns ---- */

/* What holds for a whole task. Each pointer but the first four may be NULL. */
typedef struct hw_task_spec {
    const hw_config *config;
    const hw_redactor *redactor;
    const char *task;
    const hw_json *tools; /* their descriptions */
    hw_pattern_kind pattern;
    bool plans;
    bool is_chat; /* the model may reply in words, and variables stay from task to task */
    int64_t max_steps;
    hw_run_limits limits; /* of each program */
    const char *instructions;
    const hw_json *answer_schema;
    const hw_json *inputs; /* the files among them: [{"name", "bytes"}] */
    const hw_json *vars, *var_types;
} hw_task_spec;

/* It has nothing of the task, so that providers can cache it. */
void hw_prompt_system(hw_buf *out, const hw_task_spec *spec);

/* What a rebuilt sandbox lacks. */
typedef struct hw_variables_loss {
    int64_t programs; /* all that these latest ones had left in it */
    bool has_data;    /* some of the variables and inputs that it was given */
} hw_variables_loss;

typedef struct hw_opening {
    hw_variables_loss loss;
    bool follows_gap;     /* earlier tasks have ended without leaving their messages */
    const hw_json *calls; /* of those */
    bool was_masked;      /* the history */
} hw_opening;

/* The user's words, after whatever comes with them. */
void hw_prompt_task(hw_buf *out, const hw_task_spec *spec, const hw_opening *opening);

/* The definitions of the tools that match. */
void hw_prompt_search(hw_buf *out, const hw_task_spec *spec, const char *query);

/* `fault` says why the reply held nothing to run. */
void hw_prompt_unusable(hw_buf *out, const hw_task_spec *spec, const char *fault);

typedef struct hw_observation {
    const hw_json *result; /* the run's */
    const char *rejection; /* why its answer was not accepted, or empty */
    const char *charts;    /* the names of the images that go with it, or empty */
    bool is_capped;
    bool has_ended;         /* the task, so this is for a later one */
    bool lost;              /* all the state of its sandbox */
    hw_variables_loss loss; /* or else a part */
    int64_t steps_left;
} hw_observation;

void hw_prompt_observation(hw_buf *out, const hw_task_spec *spec,
                           const hw_observation *observation);

/* ---- The words that the model reads: the files in prompts/, filled in ---- */

/*
 * `{{name}}` stands for that member of `values`. A line that starts with `{{?name}}` is kept only
 * if the member is there, and neither null, false nor empty; with `{{!name}}`, only otherwise.
 * What is filled in is never looked at again.
 */
void hw_template_expand(hw_buf *out, const char *text, const hw_json *values);

/* Puts text into `values`, with its middle left out, and said to be, if it is over `limit`. */
void hw_template_put(hw_json *values, const char *name, const char *text, size_t limit);

/* What a model's reply asks for. Whatever is in doubt is not run. */

typedef enum hw_intent {
    HW_INTENT_PROGRAM,
    HW_INTENT_SEARCH,   /* for tools */
    HW_INTENT_NONE,     /* it is only prose */
    HW_INTENT_UNCLOSED, /* a block has no end, so the program may not be whole */
    HW_INTENT_SEVERAL,  /* blocks, and it is not clear which of them are the program */
} hw_intent;

/*
 * Looks, outside reasoning, for a Python fence, else <code>, else a fence without a language, else
 * <search>, else bare code. `out`, which starts empty, gets the program, the query or the prose.
 * `tools` are their descriptions. In a chat, a program is a Python fence, or bare code that calls
 * final_answer.
 */
hw_intent hw_intent_read(const char *reply, const hw_json *tools, bool is_chat, hw_buf *out);
