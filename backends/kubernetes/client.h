/* The cluster's API: where it is, who we are, and requests to it. */
#pragma once

#include "base/http/http.h"
#include "config/config.h"

/* ---- Which cluster, and as whom: from kubeconfig files, or from the pod that we run in ---- */

#define HW_SERVICE_ACCOUNT_FOLDER "/var/run/secrets/kubernetes.io/serviceaccount"
#define HW_KUBE_MAX_FILE ((size_t)16 << 20)

typedef struct hw_kubeconfig {
    char *source; /* for messages */
    char *server; /* "https://HOST[/PREFIX]", with no slash at its end */
    char *namespace_name;
    hw_buf authority;        /* PEM; empty for the system's */
    hw_json *cluster, *user; /* as in a kubeconfig, with absolute paths */
} hw_kubeconfig;

/*
 * Looks at the setting, $KUBECONFIG, ~/.kube/config, and then the service account in
 * `account_folder`. Contacts nothing. `out` starts as { 0 }, and is the caller's to clear.
 */
int hw_kubeconfig_find(const hw_kubernetes_config *settings, const char *account_folder,
                       hw_kubeconfig *out, hw_error *err);
void hw_kubeconfig_clear(hw_kubeconfig *kubeconfig);

/* A member's text, or NULL if it is absent or empty, which a kubeconfig does not tell apart. */
const char *hw_kubeconfig_text(const hw_json *entry, const char *key);
bool hw_kubeconfig_is_on(const hw_json *entry, const char *key);
/* Appends the PEM that `KEY-data` holds, else that of the file that `KEY` names, else nothing. */
int hw_kubeconfig_pem(const hw_json *entry, const char *key, hw_buf *out, hw_error *err);

/* What proves who we are to the API server. No message ever holds any of it. */

/* Each part may be empty. */
typedef struct hw_kube_login {
    hw_buf header;           /* "Authorization: Bearer ..." */
    hw_buf certificate, key; /* PEM */
} hw_kube_login;

void hw_kube_login_clear(hw_kube_login *login);
#define HW_AUTO_LOGIN __attribute__((cleanup(hw_kube_login_clear)))

/* Keeps what an exec plugin last gave. Start from { 0 }. */
typedef struct hw_kube_login_cache {
    hw_long_lock lock;
    hw_kube_login login;
    int64_t good_until_ms; /* since the epoch */
} hw_kube_login_cache;

/*
 * Files are read anew each time, as the kubelet replaces a pod's token before it expires. `out`
 * starts as { 0 }, and is the caller's to clear in every case. Thread-safe.
 */
int hw_kube_login_get(const hw_kubeconfig *kubeconfig, hw_kube_login_cache *cache,
                      hw_deadline deadline, hw_kube_login *out, hw_error *err);
/* The server has refused this login, so the plugin is to be asked again. Thread-safe. */
void hw_kube_login_cache_discard(hw_kube_login_cache *cache, const hw_kube_login *refused,
                                 hw_deadline deadline);

/* The Kubernetes API, within one namespace. A client serves many threads. */

typedef struct hw_kube {
    hw_kubeconfig kubeconfig;
    hw_kube_login_cache cache;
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
