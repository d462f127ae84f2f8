/* Private to the agent: a task under way, and the parts that work on it. */
#pragma once

#include "agent/agent.h"
#include "agent/model/model.h"
#include "agent/prompt.h"
#include "run/gating.h"
#include "sandbox/files/sink.h"

typedef struct hw_usage {
    int64_t turns, input_tokens, output_tokens, model_ns;
    bool estimated;
} hw_usage;

/* One turn of the model, and what came of it. */
typedef struct hw_agent_turn {
    int64_t number;
    int64_t began_ns;
    hw_model_reply reply;
    hw_usage usage;
    hw_buf text;        /* the program, or else the search or the prose */
    const char *member; /* which of those it is, as the result calls it; or NULL */
    hw_json *result;    /* of the program */
    hw_error rejection; /* of its answer; or empty */
    hw_buf feedback;    /* what the model is told next; empty if the task has ended */
} hw_agent_turn;

typedef struct hw_agent {
    hw_runtime *runtime;
    hw_run *run; /* whose request its programs have in common */
    hw_control control;
    hw_task_spec spec;
    hw_model *model;
    hw_schema *answer_schema;
    hw_json *tools, *inputs; /* the spec's */
    int64_t tries_left, searches_left;

    /* The task's own gate spends turns and tokens. */
    hw_run_request own_request;
    hw_gating gating;

    hw_ending ending;         /* as it would be, if the task ended now */
    const hw_json *continues; /* what its next program had saved, if that was suspended */
    int refusal;              /* nonzero if that one cannot be continued now */

    hw_buf system;
    hw_json *messages;

    hw_sandbox_slot slot;
    int64_t programs;
    bool has_inputs;      /* the session's sandbox has the variables and the inputs */
    hw_sink *destination; /* NULL without the option `output` */

    int64_t began_ns;
    hw_usage usage;
    hw_json *steps;
    hw_json *last;             /* the latest program's result, less what has gone into `steps` */
    hw_json *files, *left_out; /* by path */
} hw_agent;

static inline bool hw_agent_takes_steps(const hw_agent *a)
{
    return a->spec.pattern == HW_PATTERN_STEPS;
}

static inline bool hw_agent_has_answer(const hw_agent *a)
{
    return a->ending.status == HW_STATUS_OK && a->ending.value;
}

/* setup.c: all that can be found wrong before a token is paid for. -EINVAL if the request is. */
int hw_agent_init(hw_agent *a, hw_error *err);
/* Waits for the servers that offer them. */
int hw_agent_list_tools(hw_agent *a, hw_error *err);
void hw_agent_clear(hw_agent *a);

/* saved.c: the task, with the turn whose program is suspended. */
void hw_agent_save(hw_agent *a, hw_agent_turn *turn);
int hw_agent_restore(hw_agent *a, hw_agent_turn *turn, hw_error *err);

/* monitor.c: the events, and the result. */
void hw_agent_announce(hw_agent *a, const char *type, const hw_agent_turn *turn);
void hw_agent_record(hw_agent *a, hw_agent_turn *turn);
void hw_agent_forget_files(hw_agent *a);
hw_json *hw_agent_finish(hw_agent *a);
