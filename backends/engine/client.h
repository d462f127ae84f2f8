/* The Engine API: where it is, and requests to it. */
#pragma once

#include "backends/backend.h"
#include "base/http/http.h"
#include "base/json/json.h"

/* ---- Where the engine is, found as the Docker CLI finds it ---- */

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
/* What shows that the user has an engine, whether or not it answers; else NULL. */
const char *hw_endpoint_evidence(void);
/* The socket of this user's rootless engine, for the caller to free; NULL if there is none. */
char *hw_endpoint_rootless_socket(void);

/* The Docker Engine API. Once connected, a client never changes and serves many threads. */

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

/* ---- The Docker CLI's own files, in $DOCKER_CONFIG or else ~/.docker ---- */

/* -ENOENT if there is none, or it is empty. No message quotes the file: it may hold passwords. */
int hw_cli_file_read(const char *name, hw_json **out, hw_error *err);

/* ---- A container's standard streams, over the engine's attach protocol ---- */

/* Splits the connection's bytes into stdout and stderr. Start from { 0 }. */
typedef struct hw_attach_splitter {
    unsigned char header[8];
    size_t header_size;
    size_t left; /* of the current frame */
} hw_attach_splitter;

/* Takes the bytes in any pieces. -EPROTO if they are not frames. */
int hw_attach_split(hw_attach_splitter *splitter, const char *data, size_t size, hw_output_fn *sink,
                    void *context);

/* What `docker login` has stored for a registry. No message ever holds any of it. */

/*
 * Writes the X-Registry-Auth header for pulling `image`, or nothing if the user has no login at
 * its registry. May run a credential helper. `header` is the caller's to clear in every case.
 */
int hw_credentials_header(const char *image, hw_deadline deadline, hw_buf *header, hw_error *err);

/* ---- Getting the sandbox image into the engine ---- */

/*
 * Pulls `sandbox.image` if the engine lacks it; with none, builds and imports the default one.
 * Gives the engine's description of it, with its name added under "Name".
 */
int hw_engine_image_ensure(const hw_engine *engine, const hw_sandbox_config *config,
                           hw_control control, hw_json **out, hw_error *err);
