/* One connection to a server, over either transport: a process, or a session. Thread-safe. */
#pragma once

#include <stdatomic.h>

#include "base/json/json.h"
#include "base/os/allowance.h"
#include "config/config.h"
#include "mcp/rpc.h"
#include "tools/tool.h"

/* One request and its response. */
typedef struct hw_mcp_exchange {
    const char *method;
    const hw_json *schema; /* of the tool that is called: it names the arguments for headers */
    hw_deadline deadline;

    int64_t id;
    hw_json *request;
    bool sent; /* the server may have acted on it */
    hw_json *response;
    size_t response_size;
    hw_share share; /* covers it */
    hw_rpc answer;  /* a view into `response`: a result or an error */
} hw_mcp_exchange;

void hw_mcp_exchange_clear(hw_mcp_exchange *exchange);
#define HW_AUTO_EXCHANGE __attribute__((cleanup(hw_mcp_exchange_clear)))

typedef struct hw_mcp_link hw_mcp_link;

typedef struct hw_mcp_link_ops {
    /* Sends `request` once, and sets `sent`, `response` and `response_size`. */
    int (*exchange)(hw_mcp_link *link, hw_mcp_exchange *exchange, hw_error *err);
    /* Sends a notification or a response. */
    int (*send)(hw_mcp_link *link, const hw_json *message, hw_deadline deadline, hw_error *err);
    /* Starts to listen for changes, unless it does. Takes `subscription`; NULL if not stateless. */
    void (*watch)(hw_mcp_link *link, hw_json *subscription);
    /* Begins to close, so that several links can do so at once. */
    void (*hang_up)(hw_mcp_link *link);
    void (*destroy)(hw_mcp_link *link);
    int64_t probe_ms; /* after which silence means that the server predates `server/discover` */
    bool cancels_by_closing; /* under a stateless revision */
} hw_mcp_link_ops;

/* The first member of each transport's own struct. */
struct hw_mcp_link {
    const hw_mcp_link_ops *ops;
    const hw_server_config *server;
    size_t limit; /* of one message from the server */

    /* Set by the handshake, before the link is shared. */
    _Atomic(const hw_mcp_revision *) revision;
    bool has_tools, announces_changes;

    atomic_int references;
    atomic_int_least64_t last_id;
    atomic_bool broken;   /* for good: later calls need a new link */
    atomic_bool watching; /* a change to the tools would be heard of */
    atomic_bool changed;  /* and has been */
};

void hw_mcp_link_init(hw_mcp_link *link, const hw_mcp_link_ops *ops, const hw_config *config,
                      const hw_server_config *server);
hw_mcp_link *hw_mcp_link_hold(hw_mcp_link *link);
void hw_mcp_link_release(hw_mcp_link *link);
HW_DEFINE_CLEANUP(hw_mcp_link, hw_mcp_link_release)

/* Takes `params`. An error response is a success. The request is not cancelled at the deadline. */
int hw_mcp_link_ask(hw_mcp_link *link, hw_json *params, hw_mcp_exchange *exchange, hw_error *err);
/* The same for a request that must succeed, and so has a result. */
int hw_mcp_link_fetch(hw_mcp_link *link, hw_json *params, hw_mcp_exchange *exchange, hw_error *err);
void hw_mcp_link_cancel(hw_mcp_link *link, const hw_mcp_exchange *exchange);
void hw_mcp_link_watch(hw_mcp_link *link);

/* For transports: deals with a request or a notification from the server. */
void hw_mcp_link_hear(hw_mcp_link *link, const hw_rpc *message, hw_deadline deadline);

/* The transports. */
typedef int hw_mcp_open_fn(const hw_config *config, const hw_server_config *server,
                           hw_mcp_link **out, hw_error *err);
hw_mcp_open_fn hw_mcp_stdio_open;
hw_mcp_open_fn hw_mcp_http_open;

/* ---- From the result of `tools/call` to what the program gets ---- */

/* Ends a call as its result says. See hw_invocation for `extras`. */
hw_tool_ending hw_mcp_content_read(const hw_json *result, hw_json **value, hw_json **extras,
                                   hw_error *why);
/* Describes an error response, or a result that is one. `data` may be NULL. */
void hw_mcp_content_fail(const char *message, const hw_json *data, hw_json **extras, hw_error *why);

/* The arguments that a tool's schema wants mirrored into HTTP headers, with `x-mcp-header`. */

/* -EINVAL if the annotations break the specification's rules. */
int hw_mcp_mirror_check(const hw_json *schema, hw_error *err);
/* Appends "Mcp-Param-Name: value" strings to the array `headers`. `schema` has been checked. */
void hw_mcp_mirror_add(hw_json *headers, const hw_json *schema, const hw_json *arguments);
