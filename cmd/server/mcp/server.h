/*
 * The MCP server, apart from any transport: it takes a peer's message and a sink for whatever
 * follows from it. Runs and sessions belong to a caller, and outlive the peer that started them.
 */
#pragma once

#include "base/json.h"

/* A transport refuses a longer message before it gets here. */
#define MCP_MAX_MESSAGE ((size_t)16 << 20)

typedef struct mcp_server mcp_server;
typedef struct mcp_peer mcp_peer;

/* All that it points to must outlive the server. */
typedef struct mcp_host {
    hw_runtime *runtime;
    const char *command; /* how a reviewer's shell starts Hatchway on the same state folder */
    void (*warn)(void *context, const char *message); /* on any thread; `message` is not escaped */
    void *context;
} mcp_host;

int mcp_server_new(const mcp_host *host, mcp_server **out, hw_error *err);
/* Cancels the runs, and returns once they and the sessions are gone. Free its peers first. */
void mcp_server_free(mcp_server *server);
HW_DEFINE_CLEANUP(mcp_server, mcp_server_free)

/*
 * A connection, or under the stateless revision as little as one request. `options` is an object
 * with any of a run's `caller`, `context` and `tools`; it is copied.
 */
int mcp_peer_new(mcp_server *server, const hw_json *options, mcp_peer **out, hw_error *err);
/* Cancels the runs that its requests wait for, and returns once each of its sinks has ended. */
void mcp_peer_free(mcp_peer *peer);
HW_DEFINE_CLEANUP(mcp_peer, mcp_peer_free)

/* Both functions are called on any thread, with no lock held. */
typedef struct mcp_sink {
    void (*send)(void *context, const hw_json *message);
    void (*end)(void *context); /* once, when nothing more will be sent; may be NULL */
    void *context;
} mcp_sink;

/* Takes the text of one message or batch, and does not wait for a run. Thread-safe. */
void mcp_peer_receive(mcp_peer *peer, const char *text, size_t size, mcp_sink sink);
