/* What the two halves of a job share: job.c runs it, and job_list.c keeps it for its attendants. */
#pragma once

#include "lib/server/mcp/job.h"

struct mcp_job {
    mcp_server *server;
    char *owner, *code, *session, *session_options, *options;
    void *booking;     /* the foreman's; or without one, */
    hw_cancel *cancel; /* our own switch */
    mcp_notes notes;

    /* Guarded. */
    TAILQ_ENTRY(mcp_job) link;
    bool attended;
    bool forgotten; /* it goes as soon as it ends */
    bool has_news;
    mcp_view now;

    /* Set once it has ended. */
    int rc;
    char *result;
    size_t result_size;
    hw_error err;
};

/* ---- job.c ---- */

void mcp_job_free(mcp_job *job);
HW_DEFINE_CLEANUP(mcp_job, mcp_job_free)
void mcp_job_cancel(mcp_job *job);

/* ---- job_list.c ---- */

/* Waits for the caller's turn. */
int mcp_job_enlist(const mcp_request *request, mcp_job *job, hw_error *err);
/* For one whose thread did not start. */
void mcp_job_unlist(mcp_job *job);
/* With the mutex held: wakes its attendant. */
void mcp_job_announce(mcp_job *job);
/* Its thread's last act, since this may free it. */
void mcp_job_end(mcp_job *job);
