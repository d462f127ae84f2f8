/*
 * A job is a run, step, task, plan or apply, from its admission until its result is in the history.
 * job.c carries one out, feed.c has its events, own_calls.c its caller's tools, and jobs.c the set.
 */
#pragma once

#include "base/allowance.h"
#include "lib/server/http/sessions.h"

typedef struct http_job http_job;
typedef struct http_jobs http_jobs;

typedef struct http_job_kind {
    const char *name;
    http_purpose purpose;
    const char *subject; /* the member of the body that is not an option */
    int (*perform)(http_job *job, const hw_hooks *hooks, char **result, hw_error *err);
} http_job_kind;

struct http_job {
    /* These never change. */
    http_service *service;
    const http_job_kind *kind;
    hw_id id;
    char *subject, *options, *caller, *submitter;
    char *account; /* see account.h */
    int64_t began_ns;
    hw_cancel *cancel;
    hw_share request_share,
        result_share; /* cover its request, and its result until that is stored */

    void *context; /* for its kind's `perform` */
    http_ticket ticket;
    atomic_int references;

    /* Guarded by the mutex of the set. */
    LIST_ENTRY(http_job) link;
    http_session *session; /* held while it is listed */
    int client_fd;         /* if this client goes, so does the job; or -1 */

    /* Guarded by `mutex`. */
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    hw_buf events; /* as they are sent */
    int64_t event_count;
    hw_buf held[2]; /* of stdout and stderr: the start of a character */
    hw_json *redacted_calls;
    LIST_HEAD(, http_own_call) own_calls;
    bool promised; /* a client has its id, so it must have a result, whatever happens */
    bool refused;  /* with `rc` and `why`, before anything ran and before any promise */
    bool ended;
    int rc;
    hw_error why;
    char *result;
};

/* ---- job.c ---- */

/* `fields` is a checked and signed body, which this takes apart. `session` may be NULL. */
int http_job_new(http_service *service, const http_job_kind *kind, hw_json *fields,
                 http_session *session, http_job **out, hw_error *err);
void http_job_release(http_job *job);
HW_DEFINE_CLEANUP(http_job, http_job_release)

/* Gives it a place in the queue, the set and the history. One of the next two must follow. */
int http_job_admit(http_job *job, const http_key *key, hw_error *err);
void http_job_carry_out(http_job *job);
void http_job_carry_out_apart(http_job *job); /* on a thread of its own */

void http_job_cancel(http_job *job);
/* Waits at most that long for its end, and says whether it came. */
bool http_job_await(http_job *job, int64_t ms);
/* Waits briefly for the library to accept it, and fails if it was refused. Else it is promised. */
int http_job_promise(http_job *job, hw_error *err);
/* "queued" or "running". */
const char *http_job_status(http_job *job);

/* ---- feed.c ---- */

hw_event_fn http_feed_on_event;
/* With the job's mutex held. False if the job's events have no room left for it. */
bool http_feed_add(http_job *job, const char *name, const char *json);
/* Sends what was held back of the output. */
void http_feed_finish(http_job *job);

/* ---- own_calls.c ---- */

hw_tool_fn http_own_call_relay;
/* `answer` has `result` or `error`. -EALREADY unless that call is waiting. */
int http_own_call_answer(http_job *job, const char *call_id, const hw_json *answer, hw_error *err);

/* ---- jobs.c ---- */

int http_jobs_new(http_jobs **out, hw_error *err);
/* Waits for the threads of http_job_carry_out_apart(). */
void http_jobs_free(http_jobs *all);

/* -EBUSY if its session has another. */
int http_jobs_add(http_jobs *all, http_job *job, hw_error *err);
/* Also lets go of its session. */
void http_jobs_remove(http_jobs *all, http_job *job);
/* A reference, or NULL if it has ended. */
http_job *http_jobs_find(http_jobs *all, const char *id);
int http_jobs_spawn(http_jobs *all, http_job *job, hw_error *err);

/* Those of one session, or with NULL all. */
void http_jobs_cancel(http_jobs *all, const http_session *session);
void http_jobs_cancel_sent_by(http_jobs *all, const char *submitter);
void http_jobs_cancel_deserted(http_jobs *all);

/* Held from looking an Idempotency-Key up until its job is admitted. */
pthread_mutex_t *http_jobs_key_mutex(http_jobs *all);

/* A job has asked for a decision, or got one. */
void http_jobs_note_review(http_jobs *all);
/* Waits at most that long for the count of those notes to differ from `*seen`, and updates it. */
bool http_jobs_await_review(http_jobs *all, uint64_t *seen, int64_t ms);
