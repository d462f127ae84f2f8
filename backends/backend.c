#include "backends/backend.h"

static hw_backend_new_fn *const constructors[] = {
#define ROW(kind, name) [HW_BACKEND_##kind] = hw_##name##_new,
    HW_BACKENDS(ROW)
#undef ROW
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
