/* The Docker Engine API. Once connected, a client never changes and serves many threads. */
#pragma once

#include "backends/engine/endpoint.h"
#include "base/json.h"

/* How long the engine may take over an ordinary request, even a busy one. */
#define HW_ENGINE_TIMEOUT_MS 60000

typedef struct hw_engine {
    hw_endpoint endpoint;
    int minor_version; /* of API 1.x, as negotiated */
} hw_engine;

int hw_engine_connect(int cancel_fd, hw_engine **out, hw_error *err);
void hw_engine_free(hw_engine *engine);
HW_DEFINE_CLEANUP(hw_engine, hw_engine_free)

typedef struct hw_engine_request {
    const char *method;
    const char *path; /* after the version, with its query; NULL means that memory ran out */
    const hw_json *body;
    const int *tar_fd;
    const char *header; /* one more */

    /* For a reply that is a stream of JSON objects. An error inside it fails the request. */
    void (*on_open)(void *context);
    void (*on_message)(void *context, const hw_json *message);
    void *context;
} hw_engine_request;

/*
 * `reply` may be NULL. A refusal gives the engine's own words, with -ENXIO for "no such object",
 * -EBUSY for a conflict, and -EREMOTEIO for the rest.
 */
int hw_engine_call(const hw_engine *engine, const hw_engine_request *request, hw_deadline deadline,
                   hw_json **reply, hw_error *err);

/* prefix + escaped value + suffix, or NULL. */
char *hw_engine_path(const char *prefix, const char *value, const char *suffix);
