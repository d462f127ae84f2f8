/* The decision on each call of one run. Knows nothing of containers. Thread-safe. */
#pragma once

#include "base/events.h"
#include "gate/policy.h"

/* What all the runs of a runtime share. */
typedef struct hw_gatehouse {
    const hw_config *config;
    const hw_registry *registry;
    const hw_policy *policy;
    pthread_mutex_t *terminal; /* whoever holds it may prompt */
} hw_gatehouse;

/* What belongs to one run. All of it must outlive the gate. */
typedef struct hw_gate_scope {
    hw_principal principal;
    const char *program;
    const hw_json *tools; /* the names that it may use, or NULL for all */
    hw_events *events;
    int cancel_fd; /* the embedder's; once it is raised, no tool starts */
    int wake_fd;   /* a flag, raised whenever hw_gate_observe() would say something new */
} hw_gate_scope;

typedef struct hw_gate hw_gate;

int hw_gate_new(const hw_gatehouse *house, const hw_gate_scope *scope, hw_gate **out,
                hw_error *err);
/* No call may be under way. */
void hw_gate_free(hw_gate *gate);
HW_DEFINE_CLEANUP(hw_gate, hw_gate_free)

/*
 * Takes one request through every stage, and returns {"outcome", "value" or "reason"}; NULL once
 * the run must be killed. `fault` says why a request is malformed, and is otherwise NULL.
 */
hw_json *hw_gate_answer(hw_gate *gate, const char *tool, const hw_json *arguments,
                        const char *fault);

/* The program has ended: pending approvals are void, and no further tool starts. */
void hw_gate_close(hw_gate *gate);
/* The same, and tools that are running are killed. */
void hw_gate_abort(hw_gate *gate);

typedef struct hw_gate_state {
    bool waiting;       /* for an approval, which stops the program's clock */
    int64_t waiting_ns; /* in all */
    const char *stop;   /* the error's type, if the run's status is to be `stopped` */
    const char *stop_message;
    bool halted; /* the program must be killed now */
} hw_gate_state;

hw_gate_state hw_gate_observe(hw_gate *gate);

/* Puts "calls" and "refused_calls" into a run's result. No call may be under way. */
void hw_gate_report(hw_gate *gate, hw_json *result);
