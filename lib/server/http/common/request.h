/* One request, as its handler sees it, and the ways to answer it. */
#pragma once

#include "base/os/allowance.h"
#include "server/http/common/state.h"

typedef struct http_request {
    http_service *service;
    const http_socket *socket; /* that it came by */
    int fd;                    /* of its connection, for http_client_is_gone() */
    hw_identity who;           /* has no roles on a public route */
    const struct http_route *route;
    char *path;
    char *parameters[2]; /* for the route's placeholders, in order */
    hw_buf body;

    struct MHD_Connection *connection;
    struct MHD_Response *response;
    unsigned status;
    hw_share share; /* covers a large response, until it has been sent */
} http_request;

/*
 * Runs on the connection's own thread, and may block. It either calls one of the http_reply
 * functions, or fails, and then its errno chooses the problem document:
 *
 *   -EINVAL 400   -ENOKEY 401   -EPERM 403    -ENOENT 404      -EALREADY, -ESTALE, -EBUSY 409
 *   -EFBIG 413    -EEXIST 422   -EAGAIN 429   -ESHUTDOWN 503
 *
 * Any other gives 500, and its message goes only to the log.
 */
typedef int http_handler(http_request *request, hw_error *err);

/* NULL if absent. */
const char *http_request_header(const http_request *request, const char *name);
/* From its headers `traceparent` and `tracestate`. It may be unset. */
hw_trace_context http_request_trace(const http_request *request);
const char *http_request_query(const http_request *request, const char *name);
/* A header's or parameter's `text` as a number from `min` to `max`. NULL leaves `*out` alone. */
int http_number_read(const char *name, const char *text, int64_t min, int64_t max, int64_t *out,
                     hw_error *err);
/* The body, which must be a JSON object. An empty one counts as {}. */
int http_request_json(const http_request *request, hw_json **out, hw_error *err);

/* Before what a run has stored is read for the response. -EAGAIN if no room comes in time. */
int http_reply_make_room(http_request *request, hw_run *run, hw_error *err);
/* The same for any response that takes so much memory. */
int http_reply_reserve(http_request *request, size_t bytes, hw_error *err);

/* Each copies what it is given. `type` may be NULL if `size` is 0. */
int http_reply(http_request *request, unsigned status, const char *type, const char *data,
               size_t size, hw_error *err);
int http_reply_text(http_request *request, unsigned status, const char *json, hw_error *err);
int http_reply_json(http_request *request, unsigned status, const hw_json *json, hw_error *err);
/* The whole of a file, as bytes. Takes `fd`. */
int http_reply_file(http_request *request, int fd, hw_error *err);
/* After one of those. It replaces a default, such as the content security policy. */
int http_reply_header(http_request *request, const char *name, const char *value, hw_error *err);
/* Replaces any reply with the problem document for a handler's failure. */
int http_reply_problem(http_request *request, int rc, const hw_error *why);

/* Where a stream of server-sent events comes from. It runs on the connection's thread. */
typedef struct http_source {
    /* Appends whole events, waiting at most `wait_ms` for one. False once there will be no more. */
    bool (*next)(void *context, hw_buf *out, int64_t wait_ms);
    void (*close)(void *context); /* once, whatever happens */
    void *context;
} http_source;

/* Adds heartbeats, and ends the stream when its client, its token or the service is gone. */
int http_reply_stream(http_request *request, http_source source, hw_error *err);
/* `json` must be on one line. */
void http_event_write(hw_buf *out, const char *name, const char *json);

/* For the files that talk to libmicrohttpd: makes `response`, which may be NULL, the reply. */
int http_reply_with(http_request *request, unsigned status, const char *type,
                    struct MHD_Response *response, hw_error *err);

/* Whether a request may reach its handler. All of it is decided before the body is read. */

/* The Host and the Origin. */
int http_access_check_site(const http_request *request, hw_error *err);
/* The token and its role, for `request->route`. Sets `request->who`. */
int http_access_identify(http_request *request, hw_error *err);
/* -ENOKEY once the token has been revoked or rotated. */
int http_access_recheck(const http_service *service, const hw_identity *who, hw_error *err);

/* The submitter whose runs and sessions they may see and end; NULL for anyone's. */
const char *http_access_scope(const hw_identity *who);

/* What a request may say. Nothing of a body reaches the library unless the table here names it. */

typedef enum http_purpose {
    HTTP_FOR_RUN = 1 << 0,
    HTTP_FOR_STEP = 1 << 1,
    HTTP_FOR_ASK = 1 << 2,
    HTTP_FOR_PLAN = 1 << 3,
    HTTP_FOR_APPLY = 1 << 4,
    HTTP_FOR_SESSION = 1 << 5,
    HTTP_FOR_PAUSE = 1 << 12,
    HTTP_FOR_DECISION = 1 << 6,
    HTTP_FOR_ANSWER = 1 << 7,
} http_purpose;

/* Parses the body, and refuses any member that is unknown, mistyped, or beyond the token's role. */
int http_fields_read(const http_request *request, http_purpose purpose, hw_json **out,
                     hw_error *err);
/* Adds `submitter` to a run's options, and `caller`, or `delegated` if they name another. */
void http_fields_sign(hw_json *options, const hw_identity *who);

/* The header Idempotency-Key or NULL, and a digest of what it was used for. */
typedef struct http_key {
    const char *text;
    hw_digest fingerprint;
} http_key;

int http_key_read(const http_request *request, const hw_json *body, http_key *out, hw_error *err);

/* What the service makes of each run's events and result: addresses, log lines and metrics. */

/* For hw_serving. The context is the http_service. */
char *http_results_on_event(void *service, const hw_run *run, const char *type, const char *json);
void http_results_on_result(void *context, const hw_run *run, hw_json *result);

/* Conceals the state folder in it, and gives each file its `url`. */
void http_results_present(const http_service *service, hw_json *result);
