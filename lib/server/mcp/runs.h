/* Runs as an MCP client sees them. */
#pragma once

#include "server/mcp/internal.h"

/*
 * What the server remembers of a run between the requests that wait for it. At most one request
 * holds it at a time, and only that request touches it.
 */

/* For each owner. */
#define MCP_MAX_RUNS 16

typedef struct mcp_pending {
    LIST_ENTRY(mcp_pending) link;
    char *owner;
    hw_id run_id;
    bool is_held;

    hw_digest state;   /* the `requestState` that leads back here, or "" */
    hw_digest binding; /* of the call that it was given for */
    int rounds;        /* how many of those the client has had in a row */
    bool is_known;     /* the model was told the run's id */
    /* Ids of approvals, as keys: sent with `state`; answered; told of. */
    hw_json *asked, *answered, *told;
} mcp_pending;

/* -EAGAIN if the owner has as many paused runs as may run at all. */
int mcp_pending_check_room(const mcp_request *request, hw_error *err);
/* These two make `request` its holder. The first makes one if need be; -EBUSY if it is held. */
int mcp_pending_take(const mcp_request *request, const hw_run *run, mcp_pending **out,
                     hw_error *err);
/* Uses up `state`. */
int mcp_pending_resume(const mcp_request *request, const char *state, const hw_digest *binding,
                       mcp_pending **out, hw_error *err);
/* `keeps` it for a later request, or else frees it. */
void mcp_pending_release(mcp_server *server, mcp_pending *pending, bool keeps);
void mcp_pending_clear(mcp_server *server);

/* ---- Starting a run and waiting for it, with progress and questions ---- */

/* Clients commonly give up on a call after 60 s. */
#define MCP_PATIENCE_MS INT64_C(20000)

/*
 * Each gives the call's result, once the run ends or pauses. An approval that the model need not
 * hear of, or has heard of, gets some patience to be decided. `session` is a name, or NULL.
 * `inputs` are as the client gave them, or NULL.
 */
hw_json *mcp_run_start(mcp_request *request, const char *code, const char *session,
                       const hw_json *inputs);
hw_json *mcp_run_get(mcp_request *request, const char *run_id, int64_t patience_ms);
/* For the retry that answers a question. It never starts a run, whatever is wrong with it. */
hw_json *mcp_run_retry(mcp_request *request);

/* ---- What a model reads as the result of a call ---- */

hw_json *mcp_report_text(const char *text, bool is_error);

/* Takes a run's result. It leaves out what would pass `max_size` bytes, unless that is 0. */
hw_json *mcp_report_result(const hw_mcp_revision *revision, hw_json *result, size_t max_size);

/* Of a run that goes on. `will_ask`: the next call puts its approvals to the client's user. */
hw_json *mcp_report_pause(const mcp_request *request, const char *run_id, const hw_json *approvals,
                          bool will_ask);

/* Whether an approval waits for a person at the queue, and not for the operator's handler. */
bool mcp_report_is_queued(const hw_json *approval);

/*
 * Puts approvals to the client's user, by elicitation. Each also waits in the queue, and the answer
 * is a decision there, so the first decision wins from either side.
 */

/* Whether this request's client can be asked about an approval. */
bool mcp_question_is_possible(const mcp_request *request, const hw_json *approval);

/* The decision that an elicitation's result stands for. Anything but a plain yes denies. */
hw_json *mcp_question_decision(const hw_json *answer);

/* ---- Under the stateless revision: the result asks, and the retry answers ---- */

/* Sets the pending for the retry. NULL on failure. */
hw_json *mcp_question_result(mcp_request *request, mcp_pending *pending, const hw_json *approvals);
/* Finds the pending that a retry is for, and passes on its answers. */
int mcp_question_resume(mcp_request *request, mcp_pending **out, hw_error *err);

/* ---- Under the earlier ones: a request of the server's own ---- */

/*
 * Asks about each of `approvals` that is not yet in the object `asked`, and withdraws the questions
 * about those that are gone. `approvals` may be NULL.
 */
void mcp_question_update(mcp_request *request, hw_json *asked, const hw_json *approvals);
/* `answer` is NULL if the response was an error, or malformed. */
void mcp_question_answer(mcp_peer *peer, const hw_json *id, const hw_json *answer);
