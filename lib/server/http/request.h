/* One request, as its handler sees it, and the ways to answer it. */
#pragma once

#include "base/allowance.h"
#include "lib/server/http/address.h"
#include "lib/server/http/state.h"

typedef struct http_request {
    http_service *service;
    const http_socket *socket; /* that it came by */
    int fd;                    /* of its connection, for http_client_is_gone() */
    http_identity who;         /* has no roles on a public route */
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
 *   -EINVAL 400   -ENOKEY 401   -EPERM 403    -ENOENT 404      -EALREADY, -EBUSY 409
 *   -EFBIG 413    -EEXIST 422   -EAGAIN 429   -ESHUTDOWN 503
 *
 * Any other gives 500, and its message goes only to the log.
 */
typedef int http_handler(http_request *request, hw_error *err);

/* NULL if absent. */
const char *http_request_header(const http_request *request, const char *name);
const char *http_request_query(const http_request *request, const char *name);
/* A header's or parameter's `text` as a number from `min` to `max`. NULL leaves `*out` alone. */
int http_number_read(const char *name, const char *text, int64_t min, int64_t max, int64_t *out,
                     hw_error *err);
/* The body, which must be a JSON object. An empty one counts as {}. */
int http_request_json(const http_request *request, hw_json **out, hw_error *err);

/* Before what a run has stored is read for the response. -EAGAIN if no room comes in time. */
int http_reply_make_room(http_request *request, const char *run_id, hw_error *err);

/* Each copies what it is given. `type` may be NULL if `size` is 0. */
int http_reply(http_request *request, unsigned status, const char *type, const char *data,
               size_t size, hw_error *err);
int http_reply_text(http_request *request, unsigned status, const char *json, hw_error *err);
int http_reply_json(http_request *request, unsigned status, const hw_json *json, hw_error *err);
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
