/* The Kubernetes API, within one namespace. A client serves many threads. */
#pragma once

#include "backends/kubernetes/login.h"
#include "base/http/http.h"

typedef struct hw_kube {
    hw_kubeconfig kubeconfig;
    hw_kube_wallet wallet;
    char *pods; /* the path of the namespace's pods */
    int64_t timeout_ms;
} hw_kube;

/* Reads the kubeconfig, and contacts nothing. */
int hw_kube_new(const hw_sandbox_config *config, hw_kube **out, hw_error *err);
void hw_kube_free(hw_kube *kube);
HW_DEFINE_CLEANUP(hw_kube, hw_kube_free)

/* For an ordinary request: sandbox.engine_timeout from now. */
hw_deadline hw_kube_deadline(const hw_kube *kube, int cancel_fd);

typedef struct hw_kube_request {
    const char *method;
    const char *path; /* with its query; NULL means that memory ran out */
    const hw_json *body;
    const char *accept; /* the whole header, or NULL for plain JSON */
    bool *may_be_done;  /* set unless it is certain that the server did not carry it out */

    /* For a watch, as in hw_http_request. */
    int (*on_line)(void *context, const char *line, size_t size, hw_error *err);
    void *context;
} hw_kube_request;

/* `reply` may be NULL. A refusal gives the server's own words, and -ENXIO for "no such object". */
int hw_kube_call(hw_kube *kube, const hw_kube_request *request, hw_deadline deadline,
                 hw_json **reply, hw_error *err);

/* Sends a request once, in whatever way. It succeeds for any status. */
typedef int hw_kube_attempt_fn(void *context, const hw_http_route *route, const char *authorization,
                               hw_http_response *response, hw_error *err);
/*
 * Logs in and makes the attempt; again only after an answer which says that nothing was done.
 * `response` starts as { 0 }, and is the caller's to clear.
 */
int hw_kube_attempt(hw_kube *kube, hw_kube_attempt_fn *attempt, void *context, hw_deadline deadline,
                    hw_http_response *response, hw_error *err);

/* Turns an answer that is not a success into an error. */
int hw_kube_refusal(const hw_http_response *response, hw_error *err);
