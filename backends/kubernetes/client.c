#include "backends/kubernetes/client.h"

#include <string.h>
#include <sys/param.h>

#define MAX_REPLY ((size_t)32 << 20)
#define LONGEST_PAUSE_S 8

enum {
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_TOO_MANY_REQUESTS = 429,
    STATUS_SERVER_ERROR = 500,
};

int hw_kube_new(const hw_sandbox_config *config, hw_kube **out, hw_error *err)
{
    int rc = hw_http_start(err);
    if (rc < 0)
        return rc;
    HW_AUTO(hw_kube) *kube = calloc(1, sizeof *kube);
    if (!kube) {
        hw_http_stop();
        return hw_fail_memory(err);
    }
    kube->timeout_ms = config->engine_timeout_ms;
    rc = hw_kubeconfig_find(&config->kubernetes, HW_SERVICE_ACCOUNT_FOLDER, &kube->kubeconfig, err);
    if (rc < 0)
        return rc;
    kube->pods = hw_format("/api/v1/namespaces/%s/pods", kube->kubeconfig.namespace_name);
    if (!kube->pods)
        return hw_fail_memory(err);
    *out = HW_TAKE(kube);
    return 0;
}

void hw_kube_free(hw_kube *kube)
{
    if (!kube)
        return;
    hw_kubeconfig_clear(&kube->kubeconfig);
    hw_kube_login_clear(&kube->cache.login);
    free(kube->pods);
    free(kube);
    hw_http_stop();
}

hw_deadline hw_kube_deadline(const hw_kube *kube, int cancel_fd)
{
    return hw_deadline_in(kube->timeout_ms, cancel_fd);
}

static const char *cure_for(long status, const char *message)
{
    if (status == STATUS_UNAUTHORIZED)
        return "; renew the credentials";
    if (status == STATUS_FORBIDDEN && strstr(message, " cannot "))
        return "; grant that permission, as deploy/sandboxes does";
    if (strstr(message, "RuntimeClass"))
        return "; check sandbox.kubernetes.runtime_class";
    if (status == STATUS_NOT_FOUND && strstr(message, "namespaces"))
        return "; create it, or correct sandbox.kubernetes.namespace";
    return "";
}

int hw_kube_refusal(const hw_http_response *response, hw_error *err)
{
    HW_AUTO(hw_json) *status = NULL;
    (void)hw_json_parse(hw_buf_text(&response->body), response->body.size, NULL, &status, NULL);
    const char *message = hw_json_get_text(status, "message", hw_buf_text(&response->body));
    return hw_fail(err, response->status == STATUS_NOT_FOUND ? -ENXIO : -EREMOTEIO,
                   "the API server answered %ld: %.340s%s", response->status, message,
                   cure_for(response->status, message));
}

static const char *pem_of(const hw_buf *pem)
{
    return pem->size > 0 ? pem->data : NULL;
}

static int attempt_once(hw_kube *kube, hw_kube_attempt_fn *attempt, void *context,
                        hw_deadline deadline, hw_http_response *response, hw_error *err)
{
    HW_AUTO_LOGIN hw_kube_login login = { 0 };
    int rc = hw_kube_login_get(&kube->kubeconfig, &kube->cache, deadline, &login, err);
    if (rc < 0)
        return rc;
    hw_http_route route = {
        .ca_pem = pem_of(&kube->kubeconfig.authority),
        .cert_pem = pem_of(&login.certificate),
        .key_pem = pem_of(&login.key),
    };
    hw_error why;
    rc = attempt(context, &route, login.header.size > 0 ? login.header.data : NULL, response, &why);
    if (rc == -ETIMEDOUT)
        return hw_fail(err, rc,
                       "the API server at %s did not answer in time; check %s, or if it is only "
                       "slow raise sandbox.engine_timeout",
                       kube->kubeconfig.server, kube->kubeconfig.source);
    if (rc < 0)
        return hw_fail(err, rc, "cannot reach the API server at %s: %s; check %s",
                       kube->kubeconfig.server, why.message, kube->kubeconfig.source);
    if (response->status == STATUS_UNAUTHORIZED)
        hw_kube_login_cache_discard(&kube->cache, &login, deadline);
    return 0;
}

/* Returns whether there is time left for another attempt. */
static bool pause_as_told(const hw_http_response *response, hw_deadline deadline)
{
    char text[16] = "";
    (void)hw_http_header(response, "Retry-After", text, sizeof text);
    int64_t seconds = MIN(MAX(strtol(text, NULL, 10), 1), LONGEST_PAUSE_S);
    (void)hw_poll(NULL, 0, hw_deadline_within(deadline, seconds * 1000));
    return hw_deadline_check(deadline) == 0;
}

int hw_kube_attempt(hw_kube *kube, hw_kube_attempt_fn *attempt, void *context, hw_deadline deadline,
                    hw_http_response *response, hw_error *err)
{
    for (bool renewed = false;;) {
        int rc = attempt_once(kube, attempt, context, deadline, response, err);
        if (rc < 0)
            return rc;
        if (response->status == STATUS_UNAUTHORIZED && !renewed)
            renewed = true;
        else if (response->status != STATUS_TOO_MANY_REQUESTS || !pause_as_told(response, deadline))
            return 0;
        hw_http_response_clear(response);
        *response = (hw_http_response){ 0 };
    }
}

typedef struct call {
    const hw_kube_request *request;
    const char *url, *body;
    hw_deadline deadline;
} call;

static int send_call(void *context, const hw_http_route *route, const char *authorization,
                     hw_http_response *response, hw_error *err)
{
    const call *c = context;
    const char *accept = c->request->accept ? c->request->accept : "Accept: application/json";
    const char *headers[] = { accept, "Content-Type: application/json", authorization, NULL };
    hw_http_request request = {
        .method = c->request->method,
        .url = c->url,
        .route = *route,
        .headers = headers,
        .body = c->body,
        .body_size = c->body ? strlen(c->body) : 0,
        .max_body = MAX_REPLY,
        .on_line = c->request->on_line,
        .context = c->request->context,
    };
    return hw_http_send(&request, c->deadline, response, err);
}

int hw_kube_call(hw_kube *kube, const hw_kube_request *request, hw_deadline deadline,
                 hw_json **reply, hw_error *err)
{
    HW_AUTO_FREE char *url =
        request->path ? hw_format("%s%s", kube->kubeconfig.server, request->path) : NULL;
    HW_AUTO_FREE char *body = request->body ? hw_json_print(request->body) : NULL;
    if (!url || (request->body && !body))
        return hw_fail_memory(err);
    HW_AUTO_RESPONSE hw_http_response response = { 0 };
    call c = { request, url, body, deadline };
    int rc = hw_kube_attempt(kube, send_call, &c, deadline, &response, err);
    bool succeeded = response.status / 100 == 2;
    if (request->may_be_done)
        *request->may_be_done =
            rc < 0 ? response.sent : succeeded || response.status >= STATUS_SERVER_ERROR;
    if (rc < 0)
        return rc;
    if (!succeeded)
        return hw_kube_refusal(&response, err);
    rc = reply ? hw_json_parse(hw_buf_text(&response.body), response.body.size, NULL, reply, err)
               : 0;
    return rc < 0 ? hw_wrap(err, rc, "the API server's answer is not JSON") : 0;
}
