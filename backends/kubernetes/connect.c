#include "backends/kubernetes/internal.h"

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
