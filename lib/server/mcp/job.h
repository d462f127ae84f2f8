/*
 * A run on a thread of its own, so that it can outlast the request that started it. At most one
 * request attends it at a time. With none it is parked: paused, or ended and not yet collected.
 */
#pragma once

#include "base/digest.h"
#include "lib/server/mcp/internal.h"

/* What attendants leave for the next. Only the attendant touches it, or anyone while parked. */
typedef struct mcp_notes {
    hw_digest state;   /* the `requestState` that leads back here, or "" */
    hw_digest binding; /* of the call that it was given for */
    hw_json *asked;    /* the approvals that went out with it: an object keyed by their ids */
    int rounds;        /* how many the client has had in a row */
    bool has_ticket;   /* the model was told the run's id */
} mcp_notes;

typedef struct mcp_view {
    hw_id run_id;
    int64_t calls;
    hw_json *approvals; /* by id, each waiting request's event, with `since_ms` and `told` */
    bool ended;
    bool unwanted; /* the request was cancelled, or its peer is leaving */
} mcp_view;

/* These three make `request` the attendant. `session` may be NULL. */
int mcp_job_start(mcp_request *request, const char *code, const char *session, mcp_job **out,
                  hw_error *err);
int mcp_job_claim(mcp_request *request, const char *run_id, mcp_job **out, hw_error *err);
/* Uses up `state`. */
int mcp_job_redeem(mcp_request *request, const char *state, const hw_digest *binding, mcp_job **out,
                   hw_error *err);

mcp_notes *mcp_job_notes(mcp_job *job);
/* Waits up to `ms` for news, and updates `view`. Start from { 0 }; free its `approvals`. */
void mcp_job_watch(mcp_job *job, const mcp_request *request, int64_t ms, mcp_view *view);
/* Takes an approval off the list, ahead of the run's own word that it is decided. */
void mcp_job_settle(mcp_job *job, const char *request_id);
/* Marks the approvals in `view` as `told`. */
void mcp_job_mark_told(mcp_job *job, const mcp_view *view);

/* Each of these ends the attendance. */
void mcp_job_park(mcp_job *job);
/* Cancels the run. Its result is kept only if the model has a ticket for it. */
void mcp_job_abandon(mcp_job *job);
/* Of a job that has ended: the run's result, or why there was none. */
int mcp_job_collect(mcp_job *job, hw_json **result, hw_error *err);

/* Cancels and forgets every job. None may have an attendant. */
void mcp_jobs_drop(mcp_server *server);
void mcp_jobs_drop_unattended(mcp_server *server, const char *owner);
