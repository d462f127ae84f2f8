/* What the parts of the server share. One mutex guards all that changes. */
#pragma once

#include <sys/queue.h>

#include "api/submit.h"
#include "base/os/threads.h"
#include "mcp/rpc.h"
#include "server/mcp/server.h"

typedef struct mcp_request mcp_request;

struct mcp_server {
    mcp_host host;
    hw_id id; /* marks the runs that it has started */
    hw_threads threads;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    LIST_HEAD(, mcp_pending) pending_runs; /* newest first */
};

struct mcp_peer {
    mcp_server *server;
    hw_json *options;
    const char *owner; /* of its runs and sessions: its submitter, or else its caller */
    bool is_never_asked;

    /* Guarded. */
    const hw_mcp_revision *revision; /* from `initialize`; NULL before it */
    bool elicits;
    bool leaving;
    LIST_HEAD(, mcp_request) requests;
    size_t request_count;
    hw_json *questions; /* for each open elicitation's id, the approval that it asks about */
    int64_t last_question;
};

/* Gives the result; or NULL, after mcp_request_refuse() or when there must be no answer. */
typedef hw_json *mcp_method_fn(mcp_request *request);

struct mcp_request {
    mcp_server *server;
    mcp_peer *peer;
    mcp_sink sink;
    mcp_method_fn *method;
    hw_json *id, *params;
    hw_trace_context trace;
    const hw_mcp_revision *revision;
    bool elicits;
    bool is_in_batch;
    hw_json *refusal;

    /* Guarded. */
    LIST_ENTRY(mcp_request) link;
    bool cancelled;
    int unwanted_fd; /* a flag: it was cancelled, or its peer is leaving */
};

/* ---- request.c ---- */

/* Sends `message`, and frees it. */
void mcp_sink_send(mcp_sink sink, hw_json *message);
void mcp_sink_end(mcp_sink sink);

/* Runs the method, answers, and ends the sink. `request` has copies of its `id` and `params`. */
void mcp_request_serve(mcp_request *request);
/* The same on a thread of its own, during which the request can be cancelled. */
void mcp_request_start(mcp_request *request);
void mcp_request_cancel(mcp_peer *peer, const hw_json *id);
/* Sets the protocol error that answers the request, and gives NULL. */
HW_PRINTF(3, 4)
hw_json *mcp_request_refuse(mcp_request *request, int code, const char *format, ...);

/* ---- dispatch.c ---- */

void mcp_dispatch(mcp_peer *peer, const hw_json *message, mcp_sink sink);

/* ---- tools.c ---- */

mcp_method_fn mcp_tools_list, mcp_tools_call;
