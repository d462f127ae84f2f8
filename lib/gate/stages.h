/* Private to the gate: a call on its way through, and the stages that it meets. */
#pragma once

#include "base/digest.h"
#include "gate/gate.h"

typedef enum hw_outcome {
    HW_OUTCOME_OK,
    HW_OUTCOME_ERROR,
    HW_OUTCOME_UNKNOWN,
    /* From here on, refusals. */
    HW_OUTCOME_DENIED,
    HW_OUTCOME_OVER_BUDGET,
    HW_OUTCOME_INVALID,
} hw_outcome;

const char *hw_outcome_name(hw_outcome outcome);

typedef struct hw_gate_call {
    size_t index; /* among the run's requests */
    char id[48];
    int64_t started_ns;
    const char *tool_name;
    const char *fault;
    const hw_json *requested; /* as the program sent them */

    const hw_tool *tool;
    hw_json *modified;  /* the reviewer's, if any */
    hw_json *arguments; /* what the tool gets: either of those, plus the bound ones */
    hw_digest identity; /* of tool and requested arguments; empty until hw_history_recall() */
    hw_ruling ruling;
    char *reviewer_id;

    hw_outcome outcome;
    hw_json *value;
    hw_error reason;
} hw_gate_call;

struct hw_gate {
    const hw_gatehouse *house;
    hw_gate_scope scope;
    int closed_fd;
    int aborted_fd;

    pthread_mutex_t mutex; /* guards the rest; never held across a tool or an approval */
    pthread_cond_t turn;
    bool closed;
    bool halted;
    const char *stop;
    hw_error stop_message;

    char **records; /* one for each request, printed; NULL while it is under way */
    size_t requests, capacity, refused;
    size_t recorded_bytes;

    size_t waiting; /* calls that need a reviewer */
    size_t pending; /* those of them that have been put to one */
    int64_t waiting_since_ns, waited_ns;

    void *history; /* a tsearch() tree */
};

/* Returns true to pass the call on, or settles it and returns false. */
typedef bool hw_stage(hw_gate *gate, hw_gate_call *call);

hw_stage hw_stage_cap;
hw_stage hw_stage_known_tool;
hw_stage hw_stage_arguments;
hw_stage hw_stage_rules;
hw_stage hw_stage_approval;
hw_stage hw_stage_execute;

/* Sets the outcome and its reason, and yields false. */
#define hw_settle(call, how, ...)                                                                  \
    ((call)->outcome = (how), hw_fail(&(call)->reason, false, __VA_ARGS__))

/* Makes the run's status `stopped`; the first cause stands. `halt` also kills the program. */
void hw_gate_stop(hw_gate *gate, const char *type, const char *message, bool halt);
bool hw_gate_is_closed(hw_gate *gate);

/* Binds `given` and checks it against the schema, making it the call's `arguments`. */
bool hw_arguments_adopt(const hw_gate *gate, hw_gate_call *call, const hw_json *given);

/* What became of the same call, with the same arguments, earlier in this run. */
typedef struct hw_past {
    int64_t denials;
    bool unknown;
} hw_past;

int hw_history_recall(hw_gate *gate, hw_gate_call *call, hw_past *out);
/* Only after a recall for this call has succeeded. */
void hw_history_note_denial(hw_gate *gate, const hw_gate_call *call);
void hw_history_note_unknown(hw_gate *gate, const hw_gate_call *call);
void hw_history_clear(hw_gate *gate);

/* Gives the call its place in the record and its id. False once the gate has halted. */
bool hw_record_open(hw_gate *gate, hw_gate_call *call);
void hw_record_close(hw_gate *gate, const hw_gate_call *call);
