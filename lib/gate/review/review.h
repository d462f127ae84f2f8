/* Putting one request to a reviewer. Whatever goes wrong on the way denies. */
#pragma once

#include "gate/stages.h"
#include "tools/tool.h"

struct hw_review {
    hw_gate *gate;
    const hw_handler_config *handler; /* the reviewer's, or that of approval.policy */
    const hw_json *request;
    const char *request_text;
    hw_deadline deadline;
    int64_t expires_ms;          /* the deadline, on the wall clock */
    hw_json *answer;             /* the handler's, not yet checked */
    bool timely;                 /* the queue took it before the deadline, however late it is now */
    hw_error *why;               /* for the lack of one */
    const hw_held_request *held; /* what would be kept of it, were its run suspended */
    bool is_queued;              /* and whoever is to decide it has been told */
};

/* Sets `review->answer`, or fails. */
typedef int hw_handler_fn(hw_review *review);

hw_handler_fn hw_handler_callback;
hw_handler_fn hw_handler_command;
hw_handler_fn hw_handler_queue;
hw_handler_fn hw_handler_terminal;
hw_handler_fn hw_handler_webhook;

/* Tells the embedder of a request that now waits in the queue, or for a command. */
void hw_review_announce(const hw_review *review);
/* The members that the events about a request share. */
hw_json *hw_review_event(const hw_json *request);

/* The steps of the queue handler, which the webhook shares. */
int hw_review_enqueue(hw_review *review);
/*
 * 0 once the request is decided, 1 if `other_fd` (or -1) is readable first, -ERESTART if the run is
 * being suspended, or another negative errno.
 */
int hw_review_await(hw_review *review, int other_fd);
/* Closes the request, unless it stays for a suspended run. A decision that came before that stands
 * in place of `rc` and any answer. */
int hw_review_dequeue(hw_review *review, int rc);

/*
 * For one that is in the queue from before a suspension. It stays there with its decision, which
 * thus outlives a crash, until its call is in the ledger or its run has moved on.
 */
hw_handler_fn hw_handler_held;

/* Whether this process is in the foreground of a terminal. */
bool hw_terminal_is_available(void);

/* What the terminal shows for a request, in lines of at most `columns`. */
void hw_prompt_describe(hw_buf *out, const hw_json *request, size_t columns);
void hw_prompt_show_program(hw_buf *out, const hw_json *request, size_t columns);
/* Whether that leaves a part of some argument out; and each such argument, whole. */
bool hw_prompt_is_summarised(const hw_json *request);
void hw_prompt_show_values(hw_buf *out, const hw_json *request, size_t columns);

typedef struct hw_decision {
    bool approved;
    const char *reviewer_id; /* these three may be NULL, and point into `source` */
    const char *reason;
    hw_json *modified_arguments;
    hw_json *source;
} hw_decision;

/* Why the answer was no. */
const char *hw_decision_refusal(const hw_decision *decision);

/* Takes `answer`. Fails unless it is a well-formed decision on `request`. */
int hw_decision_read(hw_decision *decision, hw_json *answer, const hw_json *request, hw_error *err);
/* Removes the members that only the queue may set. */
void hw_decision_drop_votes(hw_decision *decision);
void hw_decision_clear(hw_decision *decision);
#define HW_AUTO_DECISION __attribute__((cleanup(hw_decision_clear)))

typedef struct hw_topic {
    hw_gate_call *call; /* or NULL */
    hw_question question;
    int64_t detail; /* an earlier request stands for this one only if that is the same too */
} hw_topic;

/*
 * Asks the configured handler, and journals how that ended. Meanwhile the program's clock stands
 * still. `request` holds what is particular to its kind; the rest is added, and secrets are masked,
 * here. -ETIMEDOUT if no decision came in time, -ECANCELED if the run ended first, and -ERESTART if
 * it is being suspended. `decision` is the caller's to clear in every case.
 */
int hw_review_conduct(hw_gate *gate, hw_topic topic, hw_json *request, hw_decision *decision,
                      hw_error *why);

/* The start of a request. `call` may be NULL, and must outlive it. */
hw_json *hw_review_new_request(const char *kind, const char *reason, const hw_gate_call *call);

/*
 * Asks whether the run may go on in spite of `reason`. Returns 1 for a yes, -ERESTART as above, and
 * otherwise 0, with the answer in `why`.
 */
int hw_review_escalate(hw_gate *gate, hw_topic topic, const char *reason, hw_error *why);

/* Withdraws the requests from before a suspension, which nothing needs any more. */
void hw_review_void(hw_gate *gate, hw_holding *held);

/*
 * An early check of a reviewer's edit, for a process that has the queue but not the tools, so that
 * a slip does not use up the request. It only spares mistakes: the run still judges the edit.
 */

/* -EINVAL if the run is sure to find that `edit` does not fit the tool's schema. */
int hw_edit_check(const hw_json *form, const hw_json *edit, hw_error *err);
