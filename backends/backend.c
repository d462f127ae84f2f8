#include "backends/backend.h"

#include <string.h>

#include "backends/engine/client.h"
#include "backends/oci/runtime.h"

static hw_backend_new_fn *const constructors[] = {
#define ROW(kind, name) [HW_BACKEND_##kind] = hw_##name##_new,
    HW_BACKENDS(ROW)
#undef ROW
};

static hw_backend_kind choose(const hw_sandbox_config *config, const char **why)
{
    *why =
        config->backend_is_from_variable ? "HATCHWAY_BACKEND says so" : "sandbox.backend says so";
    if (config->backend != HW_BACKEND_AUTO)
        return config->backend;
    const char *sign = hw_endpoint_evidence();
    *why = sign ?: "no container engine is configured, and none has a socket here";
    return sign ? HW_BACKEND_DOCKER : HW_BACKEND_OCI;
}

int hw_backend_new(const hw_sandbox_config *config, hw_backend **out, hw_error *err)
{
    const char *why;
    hw_backend_kind kind = choose(config, &why);
    hw_backend *backend = NULL;
    int rc = constructors[kind](config, &backend, err);
    if (rc < 0)
        return rc;
    backend->kind = kind;
    backend->why_chosen = why;
    if (config->transport == HW_TRANSPORT_SOCKET && !backend->ops->open_call_pipes) {
        hw_backend_free(backend);
        return hw_fail(
            err, -EINVAL,
            "sandbox.transport: the %s backend cannot pass a descriptor to a sandbox; use "
            "auto, or set sandbox.backend: oci",
            hw_backend_kind_name(kind));
    }
    *out = backend;
    return 0;
}

static bool is_installed(const char *program)
{
    HW_AUTO_FREE char *path = NULL;
    return hw_oci_find_program(program, NULL, &path, NULL) == 0;
}

const char *hw_backend_suggest_faster(const hw_backend *backend, const char *runtime,
                                      bool is_gvisor)
{
    if (backend->kind == HW_BACKEND_KUBERNETES)
        return NULL;
    if (backend->kind == HW_BACKEND_OCI)
        return is_gvisor || strstr(runtime, "crun")
                   ? NULL
                   : "crun starts a sandbox sooner than runc, where it works";
    hw_cgroup_parent parent;
    if (hw_cgroup_find_parent(&parent, NULL) < 0)
        return NULL;
    free(parent.path);
    if (is_gvisor)
        return "sandbox.backend: oci with sandbox.runtime: runsc starts gVisor sooner, with no "
               "daemon";
    return is_installed("crun")
               ? "sandbox.backend: oci starts a sandbox several times sooner, with no daemon"
               : "with crun installed, sandbox.backend: oci starts a sandbox several times sooner";
}

void hw_backend_free(hw_backend *backend)
{
    if (backend)
        backend->ops->destroy(backend);
}
