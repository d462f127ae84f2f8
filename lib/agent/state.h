/* Private to the agent: a task under way, and the parts that work on it. */
#pragma once

#include "agent/agent.h"
#include "agent/model/model.h"
#include "agent/prompt.h"
#include "agent/transcript.h"
#include "agent/usage.h"
#include "run/gating.h"
#include "sandbox/files/sink.h"
#include "store/conversations.h"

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
    hw_buf feedback;    /* what the model is told next, in this task or a later one; or empty */
    hw_json *charts;    /* and shown; or NULL */
    bool goes_on;       /* the task, if it has tries left */
} hw_agent_turn;

/* What it takes to bring a new sandbox to the state of the conversation's. */
typedef struct hw_variables {
    hw_buf steps;           /* see store/recording.h */
    hw_variables_loss loss; /* what those lack */
    bool has_own_data;      /* they deliver this task's variables and inputs */
} hw_variables;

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
    hw_transcript transcript;
    hw_transcript with_images; /* as it was, while a request without them is being tried */
    hw_json *images;           /* that come with the task */
    bool shows_charts;
    char *reply; /* the model's words, if they have ended the task */

    hw_conversation_place place;
    bool was_masked; /* its history, when the last task stored it */
    bool has_begun;  /* the task is in the transcript */
    hw_variables variables;

    hw_sandbox_slot *slot; /* its session's, or else its own */
    hw_sandbox_slot own_slot;
    int64_t programs;     /* of the whole conversation */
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

/* Whether its programs share one. */
static inline bool hw_agent_keeps_sandbox(const hw_agent *a)
{
    return hw_agent_takes_steps(a) || a->spec.is_chat;
}

static inline bool hw_agent_has_answer(const hw_agent *a)
{
    return a->ending.status == HW_STATUS_OK && (a->ending.value || a->reply);
}

/* setup.c: all that can be found wrong before a token is paid for. -EINVAL if the request is. */
int hw_agent_init(hw_agent *a, hw_error *err);
/* Waits for the servers that offer them. */
int hw_agent_list_tools(hw_agent *a, hw_error *err);
void hw_agent_clear(hw_agent *a);

/* conversation.c, in the order of their use. -EINVAL if the earlier task cannot be continued. */
int hw_agent_open_conversation(hw_agent *a, hw_error *err);
/* Restores the variables, and puts the task to the model. If false, `ending` says why. */
bool hw_agent_open_task(hw_agent *a);
/* Stores what the next task starts from. */
void hw_agent_close_task(hw_agent *a, const hw_json *result);
void hw_agent_leave_conversation(hw_agent *a);

/* variables.c: the next program starts from nothing. */
void hw_variables_forget(hw_agent *a);
/* After a suspension. */
void hw_variables_resume(hw_agent *a);
/* After each program. */
void hw_variables_follow(hw_agent *a);
/* Unless the sandbox is still there, makes another like it. If false, `ending` says why. */
bool hw_variables_restore(hw_agent *a, hw_variables_loss *loss);
/* Leaves only what may be stored. Returns whether the session keeps a sandbox that has all. */
bool hw_variables_settle(hw_agent *a);

/* saved.c: the task, with the turn whose program is suspended. */
void hw_agent_save(hw_agent *a, hw_agent_turn *turn);
int hw_agent_restore(hw_agent *a, hw_agent_turn *turn, hw_error *err);

/* monitor.c: the events, and the result. */
void hw_agent_announce(hw_agent *a, const char *type, const hw_agent_turn *turn);
/* Takes the agent, and a piece of a reply as hw_model_request gives it. */
void hw_agent_announce_text(void *context, const char *text, size_t size);
void hw_agent_record(hw_agent *a, hw_agent_turn *turn);
void hw_agent_forget_files(hw_agent *a);
hw_json *hw_agent_finish(hw_agent *a);
