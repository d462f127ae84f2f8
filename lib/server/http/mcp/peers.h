/* The peers of /mcp, and the sessions that keep one between requests. Thread-safe. */
#pragma once

#include "server/http/common/request.h"
#include "server/mcp/server.h"

/* What follows from one POST to /mcp, on its way from the server's threads to the response. */

/* The peer that a POST is for, and how to let go of it. */
typedef struct http_mcp_hold {
    mcp_peer *peer;
    bool is_stateless;
    void (*release)(void *context); /* once, when the response has ended or its client has gone */
    void *context;
} http_mcp_hold;

/*
 * Hands the request's body to the peer. Replies with 202 or JSON if the peer is done with it at
 * once, else with a stream. `*refused` tells whether the reply is a JSON-RPC error.
 */
int http_mcp_relay(http_request *request, http_mcp_hold hold, bool *refused, hw_error *err);

/* ---- Peers ---- */

typedef struct http_mcp http_mcp;

typedef struct http_mcp_session_id {
    char text[33];
} http_mcp_session_id;

int http_mcp_new(http_service *service, http_mcp **out, hw_error *err);
/* No request may still be under way. */
void http_mcp_free(http_mcp *mcp);

/* A peer for one request: releasing it cancels what that still waits for. */
int http_mcp_open_stateless(http_mcp *mcp, const hw_identity *who, http_mcp_hold *out,
                            hw_error *err);

/* At its limit, the token loses the session that has been idle longest; -EAGAIN if none is. */
int http_mcp_session_open(http_mcp *mcp, const hw_identity *who, http_mcp_session_id *id,
                          http_mcp_hold *out, hw_error *err);
/* For both, -ENOENT if it is unknown, over, or another token's. */
int http_mcp_session_find(http_mcp *mcp, const hw_identity *who, const char *id, http_mcp_hold *out,
                          hw_error *err);
/* Cancels the runs that its requests wait for. */
int http_mcp_session_end(http_mcp *mcp, const hw_identity *who, const char *id, hw_error *err);

/* Ends the MCP sessions of a revoked token. */
void http_mcp_dismiss(http_mcp *mcp, const char *submitter);
