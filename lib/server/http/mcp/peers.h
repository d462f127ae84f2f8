/* The peers of /mcp, and the sessions that keep one between requests. Thread-safe. */
#pragma once

#include "lib/server/http/mcp/outbox.h"

typedef struct http_mcp http_mcp;

typedef struct http_mcp_session_id {
    char text[33];
} http_mcp_session_id;

int http_mcp_new(http_service *service, http_mcp **out, hw_error *err);
/* No request may still be under way. */
void http_mcp_free(http_mcp *mcp);

/* A peer for one request: releasing it cancels what that still waits for. */
int http_mcp_visit(http_mcp *mcp, const http_identity *who, http_mcp_hold *out, hw_error *err);

/* At its limit, the token loses the session that has been idle longest; -EAGAIN if none is. */
int http_mcp_session_open(http_mcp *mcp, const http_identity *who, http_mcp_session_id *id,
                          http_mcp_hold *out, hw_error *err);
/* For both, -ENOENT if it is unknown, over, or another token's. */
int http_mcp_session_find(http_mcp *mcp, const http_identity *who, const char *id,
                          http_mcp_hold *out, hw_error *err);
/* Cancels the runs that its requests wait for. */
int http_mcp_session_end(http_mcp *mcp, const http_identity *who, const char *id, hw_error *err);

/* Ends all that a revoked token had: its sessions of both kinds, and its uncollected results. */
void http_mcp_dismiss(http_mcp *mcp, const char *submitter);
