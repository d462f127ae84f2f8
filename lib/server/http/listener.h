/* One listening socket, with libmicrohttpd on it and a thread for each connection. */
#pragma once

#include "lib/server/http/address.h"
#include "lib/server/http/state.h"

typedef struct http_listener {
    http_service *service;
    http_socket socket;
    char *url; /* "unix:PATH", "http://HOST:PORT" or "https://HOST:PORT" */
    struct MHD_Daemon *daemon;
} http_listener;

/* Starts serving. Stop it even after a failure. */
int http_listener_start(http_listener *listener, http_service *service, const char *address,
                        hw_error *err);
/* Closes its connections, and returns once their handlers have. */
void http_listener_stop(http_listener *listener);
