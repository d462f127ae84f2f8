/* Where the engine is. */
#pragma once

#include "base/http.h"

typedef struct hw_endpoint {
    char *address; /* for messages: "unix:///var/run/docker.sock" */
    char *url;     /* scheme and authority */
    hw_http_route route;
} hw_endpoint;

/* `endpoint` starts as { 0 } and is the caller's to clear in every case. */
int hw_endpoint_find(hw_endpoint *endpoint, hw_error *err);
void hw_endpoint_clear(hw_endpoint *endpoint);
