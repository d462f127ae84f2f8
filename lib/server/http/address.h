/* Addresses: those that the service listens on, and those that requests say they are for. */
#pragma once

#include <netdb.h>

#include "base/json/json.h"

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
