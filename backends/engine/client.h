/* The Docker Engine API. Once connected, a client never changes and serves many threads. */
#pragma once

#include "backends/engine/endpoint.h"
#include "base/json/json.h"

typedef struct hw_engine {
    hw_endpoint endpoint;
    int minor_version;  /* of API 1.x, as negotiated */
    int64_t timeout_ms; /* for an ordinary request, even when the engine is busy */
} hw_engine;

int hw_engine_connect(int64_t timeout_ms, int cancel_fd, hw_engine **out, hw_error *err);
void hw_engine_free(hw_engine *engine);
HW_DEFINE_CLEANUP(hw_engine, hw_engine_free)

/* Fails, with the cause, unless the engine still answers. */
int hw_engine_ping(const hw_engine *engine, int cancel_fd, hw_error *err);

/* For an ordinary request. */
hw_deadline hw_engine_deadline(const hw_engine *engine, int cancel_fd);
/* Says what it means that such a request got no answer. Returns `rc`, or one like it. */
int hw_engine_explain_silence(const hw_engine *engine, int rc, hw_error *err);

typedef struct hw_engine_request {
    const char *method;
    const char *path; /* after the version, with its query; NULL means that memory ran out */
    const hw_json *body;
    const int *tar_fd;
    const char *header; /* one more */
    bool wants_list;

    /* For a reply that is a stream of JSON objects. An error inside it fails the request. */
    void (*on_open)(void *context);
    void (*on_message)(void *context, const hw_json *message);
    void *context;
} hw_engine_request;

/*
 * `reply` may be NULL; it is an object, or else a list. A refusal gives the engine's own words,
 * with -ENXIO for "no such object", -EBUSY for a conflict, and -EREMOTEIO for the rest.
 */
int hw_engine_call(const hw_engine *engine, const hw_engine_request *request, hw_deadline deadline,
                   hw_json **reply, hw_error *err);

/* prefix + escaped value + suffix, or NULL. */
char *hw_engine_path(const char *prefix, const char *value, const char *suffix);
