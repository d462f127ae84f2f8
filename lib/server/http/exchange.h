/* A request from its headers to its line in the log: libmicrohttpd's two callbacks for it. */
#pragma once

#include <microhttpd.h>

/* `listener` is an http_listener. Called for the headers, each piece of the body, and its end. */
enum MHD_Result http_exchange_advance(void *listener, struct MHD_Connection *connection,
                                      const char *path, const char *method, const char *version,
                                      const char *data, size_t *size, void **state);
void http_exchange_end(void *listener, struct MHD_Connection *connection, void **state,
                       enum MHD_RequestTerminationCode code);
