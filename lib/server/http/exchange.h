/* A request from its headers to its line in the log: libmicrohttpd's two callbacks for it. */
#pragma once

#include <microhttpd.h>

#include "server/http/common/request.h"

/* `listener` is an http_listener. Called for the headers, each piece of the body, and its end. */
enum MHD_Result http_exchange_advance(void *listener, struct MHD_Connection *connection,
                                      const char *path, const char *method, const char *version,
                                      const char *data, size_t *size, void **state);
void http_exchange_end(void *listener, struct MHD_Connection *connection, void **state,
                       enum MHD_RequestTerminationCode code);

/* The memory that requests' bodies take, from their first byte until they are answered. */
typedef struct http_bodies http_bodies;

int http_bodies_new(const hw_service_config *settings, http_bodies **out, hw_error *err);
void http_bodies_free(http_bodies *all);

/* One listening socket, with libmicrohttpd on it and a thread for each connection. */
typedef struct http_listener {
    http_service *service;
    http_socket socket;
    char *url; /* "unix:PATH", "http://HOST:PORT" or "https://HOST:PORT" */
    struct MHD_Daemon *daemon;
} http_listener;
