#include "backends/backend.h"

static hw_backend_new_fn *const constructors[] = {
    [HW_BACKEND_DOCKER] = hw_docker_new,
    [HW_BACKEND_GVISOR] = hw_gvisor_new,
    [HW_BACKEND_KUBERNETES] = hw_kubernetes_new,
};

int hw_backend_new(const hw_sandbox_config *config, hw_backend **out, hw_error *err)
{
    return constructors[config->backend](config, out, err);
}

void hw_backend_free(hw_backend *backend)
{
    if (backend)
        backend->ops->destroy(backend);
}
