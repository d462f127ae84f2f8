/*
 * The open connections. libmicrohttpd's own timeout restarts with every byte, so it cannot stop a
 * client that trickles, nor one that takes every connection. This can. Thread-safe.
 */
#pragma once

#include "lib/server/http/settings.h"

typedef struct http_connections http_connections;
typedef struct http_connection http_connection;

int http_connections_new(const http_settings *settings, http_connections **out, hw_error *err);
void http_connections_free(http_connections *all);

/* At the limit, this cuts the connection that has owed a request for longest. NULL: no memory. */
http_connection *http_connections_add(http_connections *all, int fd);
void http_connections_remove(http_connections *all, http_connection *connection);

/* Its request has arrived. -EDQUOT if `token`, which is borrowed and may be NULL, has its share. */
int http_connections_serve(http_connections *all, http_connection *connection, const char *token,
                           hw_error *err);
/* It owes a request, or the body of one, and its clock starts afresh. */
void http_connections_rest(http_connections *all, http_connection *connection);

/* Cuts those whose request is overdue. */
void http_connections_cut_late(http_connections *all);

typedef struct http_traffic {
    int64_t open, served;
} http_traffic;
http_traffic http_connections_count(http_connections *all);

/* Whether the peer of a socket has closed it, or only its own direction. */
bool http_client_is_gone(int fd);
