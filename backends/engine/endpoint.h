/* Where the engine is, found as the Docker CLI finds it. */
#pragma once

#include "base/http/http.h"

typedef struct hw_endpoint {
    char *address;    /* for messages: "unix:///var/run/docker.sock", "tcp://build:2376 (TLS)" */
    char *url;        /* scheme, authority and any path before the API's own */
    char *tls_folder; /* where the certificates were looked for; NULL without TLS */
    char *ca_file, *cert_file, *key_file; /* those that are there */
    hw_http_route route;                  /* borrows from the above */
} hw_endpoint;

/* `endpoint` starts as { 0 } and is the caller's to clear in every case. */
int hw_endpoint_find(hw_endpoint *endpoint, hw_error *err);
void hw_endpoint_clear(hw_endpoint *endpoint);
