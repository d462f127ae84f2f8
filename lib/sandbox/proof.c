#include "sandbox/proof.h"

/* A kernel rounds a limit to its pages, which are at most this large. */
#define PAGE_SLACK 65536

static int check_kernel(hw_backend_kind backend, bool is_gvisor, hw_error *err)
{
    if (backend == HW_BACKEND_DOCKER && is_gvisor)
        return hw_fail(err, -ENOTSUP,
                       "the runtime is gVisor, which needs other limits and may ignore the seccomp "
                       "profile; set sandbox.runtime: runc, or register runsc by its path and use "
                       "--backend gvisor");
    if (backend == HW_BACKEND_GVISOR && !is_gvisor)
        return hw_fail(err, -ENOTSUP,
                       "the runtime is named runsc, but the sandbox is not under gVisor; point "
                       "sandbox.runtime at a real runsc, or use --backend docker");
    return 0;
}

int hw_proof_check(const hw_sandbox_config *config, const hw_json *seen, hw_error *err)
{
    int rc = check_kernel(config->backend, hw_json_is_true(hw_json_get(seen, "gvisor")), err);
    if (rc < 0)
        return rc;
    if (!hw_json_is_true(hw_json_get(seen, "seccomp")))
        return hw_fail(err, -ENOTSUP,
                       "the sandbox has no seccomp filter, though its runtime accepted one; use a "
                       "runtime that applies it, such as runc");
    /* A pod's limit is on the pod, whose gVisor may see the node's memory. */
    if (config->backend != HW_BACKEND_KUBERNETES &&
        hw_json_int(hw_json_get(seen, "memory"), 0) > config->memory_bytes + PAGE_SLACK)
        return hw_fail(err, -ENOTSUP,
                       "the runtime has not limited the sandbox's memory to %s; register it "
                       "without --ignore-cgroups, on a host with the memory cgroup",
                       hw_size_text(config->memory_bytes).text);
    return 0;
}
