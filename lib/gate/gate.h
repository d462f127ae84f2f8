/* The decision on each call of one run. Knows nothing of containers. Thread-safe. */
#pragma once

#include <stdatomic.h>

#include "base/os/events.h"
#include "config/settings.h"
#include "gate/policy/policy.h"
#include "redact/redact.h"
#include "store/labels.h"
#include "store/recording.h"
#include "store/store.h"
#include "store/transfers.h"
#include "trace/span.h"

/* Where a program finds the files that tools have given it, each as ID/NAME. */
#define HW_RESULTS_FOLDER ".tools"
#define HW_GUEST_RESULTS "/workspace/input/" HW_RESULTS_FOLDER

/* What all the runs of a runtime share. */
typedef struct hw_gate_shared {
    const hw_config *config;
    const hw_registry *registry;
    const hw_policy *policy;
    const hw_redactor *redactor;
    hw_store *store;
    hw_journal *journal;
    hw_long_lock *terminal; /* whoever holds it may prompt */
    /* Optional: the settings in force, which differ from `config` after a reload. */
    hw_config *(*hold_current_config)(void *runtime);
    void *runtime;
} hw_gate_shared;

/*
 * What the gates of a session's steps hand on, each to the next: the budget that is spent, the
 * calls that were denied, the credentials that were passed, and the labels. Together they count as
 * one run.
 */
typedef struct hw_gate_memory hw_gate_memory;

int hw_gate_memory_new(const hw_config *config, hw_gate_memory **out, hw_error *err);
void hw_gate_memory_free(hw_gate_memory *memory);
HW_DEFINE_CLEANUP(hw_gate_memory, hw_gate_memory_free)
hw_credentials *hw_gate_memory_credentials(const hw_gate_memory *memory);
/* Between runs: no call that has been denied so far is put to a reviewer again. */
void hw_gate_memory_uphold_denials(hw_gate_memory *memory);

/* Both between runs. What is saved has real values. */
hw_json *hw_gate_memory_save(const hw_gate_memory *memory);
int hw_gate_memory_restore(hw_gate_memory *memory, const hw_json *saved, hw_error *err);
/* What the next task of a conversation restores: no budget, denial or credential. */
hw_json *hw_gate_memory_hand_on(const hw_gate_memory *memory, const hw_redactor *redactor,
                                const char *task);
/* Names the lineage that `per: run` means, where nothing was handed on. */
void hw_gate_memory_count_with(hw_gate_memory *memory, hw_id lineage);

/* How a run that waits for a decision from the queue comes to be suspended. */
typedef struct hw_suspender {
    int64_t after_ms;
    const atomic_bool *is_urgent; /* it is to happen now; hw_changes_announce() follows */
    /* Says whether the run can be. It is called on a waiting thread, and not again after a no. */
    bool (*prepare)(void *context);
    void *context;
} hw_suspender;

/* What a program that was suspended is run against. */
typedef struct hw_continuation {
    hw_recorded_span calls;
    const hw_json *saved; /* from hw_gate_save(); NULL for a step that had ended */
    int64_t attempt;      /* how many earlier ones were cut short */
} hw_continuation;

/* For a gate that only advises, and runs no call. Its owner may change it between calls. */
typedef struct hw_rehearsal {
    bool makes_lookups;     /* else what needs one, and is not in `lookups`, stays undecided */
    const hw_json *lookups; /* the journal's records of those that were made for the call */
    int64_t at_ms;          /* when a recorded call was made, whose totals are then charged; or 0 */
    bool lacks_task;        /* it had one */
} hw_rehearsal;

/* What belongs to one run. All of it must outlive the gate. */
typedef struct hw_gate_scope {
    hw_principal principal;
    const char *submitter, *task_id; /* or NULL */
    const char *account;             /* whose daily budgets it spends; NULL for the caller's */
    const char *program;
    const char *task;     /* what the user asked for, or NULL */
    const hw_json *tools; /* the names that it may use, or NULL for all */
    hw_events *events;
    int cancel_fd;           /* the embedder's; once it is raised, no tool starts */
    int wake_fd;             /* a flag, raised whenever hw_gate_observe() would say something new */
    hw_journal_run *journal; /* NULL for a gate that only advises */
    const hw_run_limits *limits; /* NULL for those of the settings */
    hw_gate_memory *memory;      /* NULL for a run that stands alone */
    struct hw_ledger *ledger;    /* NULL if it plans, applies a plan, or only advises */
    struct hw_planner *planner;  /* NULL unless calls that write are only to be planned */
    /* While a plan is applied: this reviewer has seen every call, so none is asked or capped. */
    const char *plan_reviewer;

    /* Each of the rest may be 0. */
    hw_span *span; /* the parent of its calls' */
    hw_suspender suspender;
    hw_recording *recording; /* gets each response */
    hw_transfers *transfers; /* the files of calls; NULL for a gate that only advises */
    const hw_continuation *continuation;
    const hw_rehearsal *rehearsal;
    const hw_json *labels;  /* to start with: by label, words that complete "the run ..." */
    hw_label_owners owners; /* of its labels; the lineage also keys its totals */
    bool resumes;
    bool defers_review; /* its caller puts the queue's requests to a reviewer */
} hw_gate_scope;

/* Why a run is taken to be untrusted, if nobody has noted what it read. */
#define HW_BEFORE_FLOW "began before `flow` was in the settings"

typedef struct hw_gate hw_gate;

/* The type of a run's error when the journal or the database has failed. */
#define HW_STATE_ERROR "StateError"

int hw_gate_new(const hw_gate_shared *shared, const hw_gate_scope *scope, hw_gate **out,
                hw_error *err);
/* No call may be under way. */
void hw_gate_free(hw_gate *gate);
HW_DEFINE_CLEANUP(hw_gate, hw_gate_free)

typedef struct hw_gate_request {
    const char *tool;
    const hw_json *arguments;
    const char *fault;     /* why it is malformed, or NULL */
    hw_call_shares shares; /* that of the result grows to cover the response */

    /* By the program's own account. Each may be 0. */
    int64_t line;
    bool is_alone;        /* it has no other thread or process */
    const char *clock;    /* what it has read from its clocks since its last request */
    const hw_json *types; /* of the arguments */
    bool accepts_arrow;
} hw_gate_request;

/*
 * Takes one request through every stage, and returns {"outcome", "value" or "reason"}; NULL once
 * the run must be killed.
 */
hw_json *hw_gate_answer(hw_gate *gate, const hw_gate_request *request);

typedef enum hw_outcome {
    HW_OUTCOME_OK,
    HW_OUTCOME_ERROR,
    HW_OUTCOME_UNKNOWN,
    HW_OUTCOME_REPLAYED,
    HW_OUTCOME_PLANNED,
    /* From here on, refusals. */
    HW_OUTCOME_DENIED,
    HW_OUTCOME_OVER_BUDGET,
    HW_OUTCOME_INVALID,
} hw_outcome;

const char *hw_outcome_name(hw_outcome outcome);

typedef struct hw_applied_call {
    hw_outcome outcome;   /* unknown too if the gate halted, and so gave no response */
    bool failed_in_doubt; /* an irreversible tool ran, and reported a failure */
} hw_applied_call;

typedef struct hw_planned_call {
    const char *tool;
    const hw_json *arguments;
    const hw_json *types; /* of those, or NULL */
    bool accepts_arrow;
    const char *plan_id;  /* whose files it takes */
    char key[48];         /* the id that its tool gets, unless it is empty */
    bool was_tried;       /* by an earlier apply, and may have had its effect */
    const hw_json *shown; /* the "objections" to it that the plan's reviewer saw, or NULL */
} hw_planned_call;

/* As hw_gate_answer(), for a call of a plan. */
hw_json *hw_gate_answer_planned(hw_gate *gate, const hw_planned_call *planned,
                                hw_applied_call *out);

/* Counts the run itself against its caller's day. If it may not run, the gate stops or closes. */
bool hw_gate_admit_run(hw_gate *gate);

typedef struct hw_gate_turn {
    unsigned waived;     /* the limits that a reviewer has let it exceed */
    int64_t tokens_left; /* INT64_MAX if there is no limit, or if a reviewer could waive it */
} hw_gate_turn;

/* Counts a model's turn, if a token is left too. If it may not be taken, likewise. */
bool hw_gate_begin_turn(hw_gate *gate, hw_gate_turn *turn);
/* Counts its tokens in every case, since they are spent. If they were over budget, likewise. */
bool hw_gate_end_turn(hw_gate *gate, const hw_gate_turn *turn, int64_t tokens);

/* As the ledger keeps them, for people: short, and without secrets. NULL when out of memory. */
hw_json *hw_gate_show_arguments(const hw_gate *gate, const hw_json *arguments);

/* Masks a member of what is about to be journalled of the run. */
void hw_gate_mask_credentials(hw_gate *gate, hw_json *object, const char *key);

/* The program has ended: pending approvals are void, and no further tool starts. */
void hw_gate_close(hw_gate *gate);
/* The same, and tools that are running are killed. */
void hw_gate_abort(hw_gate *gate);
/* A flag that either raises. */
int hw_gate_closed_fd(const hw_gate *gate);

typedef struct hw_gate_state {
    bool waiting;       /* for an approval, which stops the program's clock */
    int64_t waiting_ns; /* in all */
    const char *stop;   /* the error's type, if the run's status is to be `stopped` */
    const char *stop_message;
    bool is_capped; /* the cap on a program's calls is its only cause */
    bool halted;    /* the program must be killed now */
    bool suspended; /* and that is why; no call is under way */
} hw_gate_state;

hw_gate_state hw_gate_observe(hw_gate *gate);

/* No call may be under way for the next three. */

/* Fills in a result's "calls", their counts, "unknown_calls", "labels" and any "diverged". */
void hw_gate_report(hw_gate *gate, hw_json *result);
/* Of a suspended run. It has "awaited" and "kept", as hw_suspensions_add() takes them. */
hw_json *hw_gate_save(hw_gate *gate);
/*
 * Of any other, before its report: voids the requests that are left from a suspension. Says why, if
 * the program has left out a change or a request that it had made before.
 */
bool hw_gate_conclude(hw_gate *gate, hw_error *divergence);

/* The type of a run's error in that case. */
#define HW_DIVERGED "Diverged"

/* For a thread that itself blocks in reviewers and tools: another passes a cancellation on. */

typedef struct hw_canceller {
    hw_gate *gate;
    int cancel_fd;
    int finished_fd;
    pthread_t thread;
} hw_canceller;

/* Aborts `gate` if `cancel_fd` is raised before the stop. `canceller` must not move until then. */
int hw_canceller_start(hw_canceller *canceller, hw_gate *gate, int cancel_fd, hw_error *err);
/* Only after a start that succeeded. */
void hw_canceller_stop(hw_canceller *canceller);
