/*
 * The MCP server, apart from any transport: it takes a peer's message and a sink for whatever
 * follows from it. Runs and sessions belong to a caller, and outlive the peer that started them.
 */
#pragma once

#include "base/digest.h"
#include "base/json/json.h"
#include "lib/server/seats.h"

/* A transport refuses a longer message before it gets here. */
#define MCP_MAX_MESSAGE ((size_t)16 << 20)
/* A request is held, parsed, for as long as it is under way, and none needs more than a few. */
#define MCP_MAX_VALUES 65536
#define MCP_MESSAGE_LIMITS (&(const hw_json_limits){ HW_JSON_DOCUMENT_DEPTH, MCP_MAX_VALUES })

typedef struct mcp_server mcp_server;
typedef struct mcp_peer mcp_peer;

/* One run, as the server would carry it out by itself. */
typedef struct mcp_work {
    int (*perform)(void *context, const hw_hooks *hooks, char **result_json, hw_error *err);
    hw_event_fn *on_event;
    void *context; /* for both */
} mcp_work;

/* For a host that queues, records and cancels runs along with others of its own. */
typedef struct mcp_foreman {
    /* Never waits. `options` are the peer's. */
    int (*book)(void *context, const hw_json *options, const char *code, void **booking,
                hw_id *run_id, hw_error *err);
    /* At most once, on the run's thread. The result is released with hw_free(). */
    int (*carry_out)(void *booking, const mcp_work *work, char **result_json, hw_error *err);
    /* These two are called on any thread, perhaps with the server's lock held. */
    void (*cancel)(void *booking);
    void (*release)(void *booking);
} mcp_foreman;

/* All that it points to must outlive the server. */
typedef struct mcp_host {
    hw_runtime *runtime;
    /* How a reviewer's shell starts Hatchway on the same state folder; NULL if none can. */
    const char *command;
    void (*warn)(void *context, const char *message); /* on any thread; `message` is not escaped */
    void *context;
    const mcp_foreman *foreman; /* may be NULL */
    server_seats *seats;        /* NULL if a caller may have all the sessions */
    hw_cancel *stop;            /* ends a wait for a server that is starting; may be NULL */
} mcp_host;

int mcp_server_new(const mcp_host *host, mcp_server **out, hw_error *err);
/* Cancels the runs, and returns once they and the sessions are gone. Free its peers first. */
void mcp_server_free(mcp_server *server);
HW_DEFINE_CLEANUP(mcp_server, mcp_server_free)
/* Closes that submitter's sessions, and drops the runs that no request waits for. Thread-safe. */
void mcp_server_dismiss(mcp_server *server, const char *submitter);

/*
 * A connection, or under the stateless revision as little as one request. `options` is an object
 * with any of a run's `caller`, `submitter`, `context` and `tools`; it is copied.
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
} mcp_sink;

/* Takes the text of one message or batch, and does not wait for a run. Thread-safe. */
void mcp_peer_receive(mcp_peer *peer, const char *text, size_t size, mcp_sink sink);
