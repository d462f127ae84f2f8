/* Each sandbox is a pod, and its streams are those of an exec session. */
#include "backends/kubernetes/internal.h"
#include "backends/kubernetes/order.h"

int hw_kube_backend_connect(hw_kube_backend *self, hw_error *err)
{
    HW_LOCK(&self->connecting);
    return self->kube ? 0 : hw_kube_new(self->config, &self->kube, err);
}

/* Not with the other settings, as the configuration must still serve to export an image. */
int hw_kube_backend_check_image(const hw_kube_backend *self, hw_error *err)
{
    if (self->config->image)
        return 0;
    return hw_fail(err, -ENOENT,
                   "a cluster cannot use this machine's Python; set sandbox.image to an image with "
                   "python3, such as one that `hatchway image build --export FILE` made and you "
                   "have pushed");
}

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
