/* Each sandbox is a pod, and its streams are those of an exec session. */
#include "backends/kubernetes/internal.h"
#include "backends/kubernetes/manifest.h"
#include "base/check.h"

/* ---- What `doctor` says of the cluster ---- */

#define POLICY_CURE                                                                                \
    "apply deploy/sandboxes; until then only seccomp keeps a program off the network"

static const struct permission {
    const char *verb, *subresource;
} permissions[] = {
    { "create", "" },
    { "list", "" },
    { "watch", "" },
    { "delete", "" },
    /* A WebSocket starts as a GET, and newer servers ask for `create` as well. */
    { "get", "exec" },
    { "create", "exec" },
};

static int get(hw_kube *kube, const char *path, int cancel_fd, hw_json **out, hw_error *err)
{
    return hw_kube_call(kube, &(hw_kube_request){ .method = "GET", .path = path },
                        hw_kube_deadline(kube, cancel_fd), out, err);
}

static int check_server(hw_kube *kube, int cancel_fd, hw_json *checks, hw_error *err)
{
    HW_AUTO(hw_json) *version = NULL;
    int rc = get(kube, "/version", cancel_fd, &version, err);
    if (rc < 0)
        return rc;
    const hw_kubeconfig *kubeconfig = &kube->kubeconfig;
    HW_AUTO_FREE char *detail =
        hw_format("Kubernetes %s at %s, namespace %s, from %s",
                  hw_json_get_text(version, "gitVersion", "of unknown version"), kubeconfig->server,
                  kubeconfig->namespace_name, kubeconfig->source);
    hw_check_add(checks, "engine", "ok", detail, NULL);
    return 0;
}

static int ask_permission(hw_kube *kube, const struct permission *permission, int cancel_fd,
                          hw_buf *missing, hw_error *err)
{
    HW_AUTO(hw_json) *review = hw_json_new_object();
    hw_json *spec = hw_json_put(review, "spec", hw_json_new_object());
    hw_json *wanted = hw_json_put(spec, "resourceAttributes", hw_json_new_object());
    hw_json_put_text(wanted, "namespace", kube->kubeconfig.namespace_name);
    hw_json_put_text(wanted, "verb", permission->verb);
    hw_json_put_text(wanted, "resource", "pods");
    hw_json_put_text(wanted, "subresource", permission->subresource);
    hw_kube_request request = {
        .method = "POST",
        .path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
        .body = review,
    };
    HW_AUTO(hw_json) *answer = NULL;
    int rc = hw_kube_call(kube, &request, hw_kube_deadline(kube, cancel_fd), &answer, err);
    if (rc == 0 && !hw_json_is_true(hw_json_get_path(answer, "status.allowed")))
        hw_buf_printf(missing, "%s%s pods%s%s", missing->size ? ", " : "", permission->verb,
                      *permission->subresource ? "/" : "", permission->subresource);
    return rc;
}

static int check_permissions(hw_kube *kube, int cancel_fd, hw_json *checks, hw_error *err)
{
    HW_AUTO_BUF hw_buf missing = { 0 };
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < HW_COUNT(permissions); i++)
        rc = ask_permission(kube, &permissions[i], cancel_fd, &missing, err);
    if (rc == 0 && missing.size > 0)
        return hw_fail(
            err, -EACCES,
            "in the namespace %s this user may not %s; grant that, as deploy/sandboxes does",
            kube->kubeconfig.namespace_name, missing.data);
    if (rc == 0)
        hw_check_add(checks, "permissions", "ok",
                     "may create, list, watch, delete and exec in pods", NULL);
    return rc;
}

static bool denies_all(const hw_json *spec)
{
    const hw_json *types = hw_json_get(spec, "policyTypes");
    return hw_json_count(hw_json_get(spec, "podSelector")) == 0 &&
           hw_json_has_text(types, "Ingress") && hw_json_has_text(types, "Egress");
}

/* Policies only add up, so any rule in the namespace may open a way. */
static void judge_policies(const hw_json *list, hw_json *checks)
{
    bool closed = false;
    const char *opener = NULL;
    HW_JSON_EACH (policy, hw_json_get(list, "items")) {
        const hw_json *spec = hw_json_get(policy, "spec");
        closed |= denies_all(spec);
        if (hw_json_first(hw_json_get(spec, "ingress")) ||
            hw_json_first(hw_json_get(spec, "egress")))
            opener = hw_json_get_text(hw_json_get(policy, "metadata"), "name", "");
    }
    if (!closed) {
        hw_check_add(checks, "NetworkPolicy", "warning", "none denies all traffic", POLICY_CURE);
    } else if (opener) {
        HW_AUTO_FREE char *detail = hw_format("'%s' allows some traffic", opener);
        hw_check_add(checks, "NetworkPolicy", "warning", detail, "check which pods it selects");
    } else {
        hw_check_add(checks, "NetworkPolicy", "ok",
                     "one denies all traffic; whether the cluster enforces it cannot be seen",
                     NULL);
    }
}

static void check_policies(hw_kube *kube, int cancel_fd, hw_json *checks)
{
    HW_AUTO_FREE char *path = hw_format("/apis/networking.k8s.io/v1/namespaces/%s/networkpolicies",
                                        kube->kubeconfig.namespace_name);
    HW_AUTO(hw_json) *list = NULL;
    hw_error why;
    if (get(kube, path, cancel_fd, &list, &why) < 0)
        hw_check_add(checks, "NetworkPolicy", "warning", why.message, NULL);
    else
        judge_policies(list, checks);
}

static int hw_kube_inspect(hw_backend *backend, hw_control control, hw_json *checks, hw_error *err)
{
    hw_kube_backend *self = (hw_kube_backend *)backend;
    int rc = hw_kube_backend_connect(self, err);
    if (rc == 0)
        rc = check_server(self->kube, control.cancel_fd, checks, err);
    if (rc == 0)
        rc = check_permissions(self->kube, control.cancel_fd, checks, err);
    if (rc == 0)
        check_policies(self->kube, control.cancel_fd, checks);
    return rc;
}

/* ---- The backend ---- */

/* Each node pulls for itself. */
static int prepare_image(hw_backend *backend, hw_control control, hw_json *report, hw_error *err)
{
    (void)control;
    const hw_kube_backend *self = (hw_kube_backend *)backend;
    hw_json_put_text(report, "image", self->config->image);
    hw_json_put_text(report, "id", NULL);
    return hw_kube_backend_check_image(self, err);
}

static void destroy(hw_backend *backend)
{
    hw_kube_backend *self = (hw_kube_backend *)backend;
    hw_kube_free(self->kube);
    hw_json_free(self->filters);
    free(self);
}

static const hw_backend_ops ops = {
    .inspect = hw_kube_inspect,
    .prepare_image = prepare_image,
    .sweep = hw_kube_sweep,
    .start = hw_pod_start,
    .read = hw_pod_read,
    .write = hw_pod_write,
    .out_of_memory = hw_pod_out_of_memory,
    .explain_end = hw_pod_explain_end,
    .remove = hw_pod_remove,
    .release = hw_pod_release,
    .destroy = destroy,
};

int hw_kubernetes_new(const hw_sandbox_config *config, hw_backend **out, hw_error *err)
{
    HW_AUTO_FREE hw_kube_backend *self = malloc(sizeof *self);
    if (!self)
        return hw_fail_memory(err);
    *self = (hw_kube_backend){
        .base = { .ops = &ops, .parallel_starts = (size_t)config->kubernetes.parallel_starts },
        .config = config,
        .connecting = PTHREAD_MUTEX_INITIALIZER,
    };
    int rc = hw_order_compile_filters(config, &self->filters, err);
    if (rc < 0)
        return rc;
    *out = &HW_TAKE(self)->base;
    return 0;
}
