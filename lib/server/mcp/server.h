/*
 * The MCP server, apart from any transport: it takes a peer's message and a sink for whatever
 * follows from it. Runs and sessions belong to a caller, and outlive the peer that started them.
 */
#pragma once

#include "base/http/trace_context.h"
#include "base/json/json.h"

/* A transport refuses a longer message before it gets here. */
#define MCP_MAX_MESSAGE ((size_t)16 << 20)
/* A request is held, parsed, for as long as it is under way, and none needs more than a few. */
#define MCP_MAX_VALUES 65536
#define MCP_MESSAGE_LIMITS (&(const hw_json_limits){ HW_JSON_DOCUMENT_DEPTH, MCP_MAX_VALUES })
/* Of a file, in one answer. That then stays below the 10 MiB that the TypeScript SDK reads. */
#define MCP_MAX_READ ((int64_t)4 << 20)

typedef struct mcp_server mcp_server;
typedef struct mcp_peer mcp_peer;

/* All that it points to must outlive the server. */
typedef struct mcp_host {
    hw_runtime *runtime;
    /* How a reviewer's shell starts Hatchway on the same state folder; NULL if none can. */
    const char *command;
    void (*warn)(void *context, const char *message); /* on any thread; `message` is not escaped */
    void *context;
    hw_cancel *stop;        /* ends a wait for a server that is starting; may be NULL */
    size_t max_result_size; /* in bytes, of the message with a run's result; 0 for no limit */
} mcp_host;

int mcp_server_new(const mcp_host *host, mcp_server **out, hw_error *err);
/* Cancels the runtime's runs, and returns once they have ended. Free its peers first. */
void mcp_server_free(mcp_server *server);
HW_DEFINE_CLEANUP(mcp_server, mcp_server_free)
/*
 * A connection, or under the stateless revision as little as one request. `options` is an object
 * with any of a run's `caller`, `submitter`, `context` and `tools`; it is copied. All of the
 * peer's programs start with the label `untrusted`.
 */
int mcp_peer_new(mcp_server *server, const hw_json *options, mcp_peer **out, hw_error *err);
/* Before its first message: its user is no reviewer, whatever its client offers. */
void mcp_peer_never_ask(mcp_peer *peer);
/* Cancels the runs that its requests wait for, now and from now on. Thread-safe. */
void mcp_peer_leave(mcp_peer *peer);
/* Leaves, and returns once each of its sinks has ended. */
void mcp_peer_free(mcp_peer *peer);
HW_DEFINE_CLEANUP(mcp_peer, mcp_peer_free)

/* Both functions are called on any thread, with no lock held. */
typedef struct mcp_sink {
    void (*send)(void *context, const hw_json *message);
    void (*end)(void *context); /* once, when nothing more will be sent; may be NULL */
    void *context;
    const hw_trace_context *trace; /* the transport's, until mcp_peer_receive() returns; or NULL */
} mcp_sink;

/* Takes the text of one message or batch, and does not wait for a run. Thread-safe. */
void mcp_peer_receive(mcp_peer *peer, const char *text, size_t size, mcp_sink sink);

/* ---- The stdio transport: one peer, and one message a line ---- */

/*
 * Serves standard input and output until the input ends or `stop_fd` becomes readable. It fails if
 * the client stops reading. `options` are those of mcp_peer_new().
 */
int mcp_stdio_serve(mcp_server *server, const hw_json *options, int stop_fd, hw_error *err);
