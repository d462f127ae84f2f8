/* What follows from one POST to /mcp, on its way from the server's threads to the response. */
#pragma once

#include "lib/server/http/request.h"
#include "lib/server/mcp/server.h"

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
