/* What the service's threads share. Each part has its own lock. */
#pragma once

#include <netdb.h>

#include "api/submit.h"
#include "config/config.h"
#include "run/ending.h"
#include "store/tokens.h"

/*
 * The open connections. libmicrohttpd's own timeout restarts with every byte, so it cannot stop a
 * client that trickles, nor one that takes every connection. This can. Thread-safe.
 */

typedef struct http_connections http_connections;
typedef struct http_connection http_connection;

int http_connections_new(const hw_service_config *settings, http_connections **out, hw_error *err);
void http_connections_free(http_connections *all);

/* At the limit, this cuts the oldest idle connection. NULL: no memory. */
http_connection *http_connections_add(http_connections *all, int fd);
void http_connections_remove(http_connections *all, http_connection *connection);

/* Its request has arrived. -EDQUOT if `token`, which is borrowed and may be NULL, has its share. */
int http_connections_serve(http_connections *all, http_connection *connection, const char *token,
                           hw_error *err);
/* It waits for a request, or for the body of one, and its clock starts afresh. */
void http_connections_rest(http_connections *all, http_connection *connection);

/* Cuts those whose request is overdue. */
void http_connections_cut_late(http_connections *all);

/* Waits at most that long for no request to be under way. */
void http_connections_await_responses(http_connections *all, int64_t ms);

typedef struct http_traffic {
    int64_t open, served;
} http_traffic;
http_traffic http_connections_count(http_connections *all);

/* Whether the peer of a socket has closed it, or only its own direction. */
bool http_client_is_gone(int fd);

typedef struct http_service {
    hw_runtime *runtime; /* the handle: hw_runtime_current() has the settings in force */
    const char *folder;  /* the state folder */
    const hw_service_config *settings;
    hw_digest page_hash;  /* of the sign-in link's token; empty if there is none */
    atomic_bool stopping; /* every run has ended, and streams are to end too */

    hw_store *tokens; /* its own connection, so that nobody's token waits behind a sync */
    http_connections *connections;
    struct http_bodies *bodies;
    struct http_mcp *mcp;
    struct http_audit *audit;
    struct http_metrics *metrics;
} http_service;

/* Addresses: those that the service listens on, and those that requests say they are for. */

typedef struct http_socket {
    int fd;
    char *path;            /* of a Unix socket; NULL for TCP */
    char host[NI_MAXHOST]; /* as it was given; an IPv6 address keeps its brackets */
    unsigned port;
    bool is_loopback;
} http_socket;

/* `address` is "unix:PATH" or "HOST:PORT". Start from { .fd = -1 }; clear it even on failure. */
int http_socket_listen(http_socket *socket, const char *address, hw_error *err);
/* Also removes a Unix socket's file. */
void http_socket_clear(http_socket *socket);

/* What follows "http://" or "https://", else NULL. */
const char *http_origin_authority(const char *origin);

/*
 * Whether a Host header names this service. The check is against DNS rebinding, so an IP address
 * passes, as do localhost, `own_host` and the host of any of `origins`.
 */
bool http_host_is_ours(const char *header, const char *own_host, const hw_json *origins);
/* Whether a page from `origin` is one of `origins`, or of `host`, which may be NULL. */
bool http_origin_is_ours(const char *origin, const char *host, const hw_json *origins);
