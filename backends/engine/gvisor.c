/* The `gvisor` backend: a Docker-compatible engine with runsc, and never anything else. */
#include "backends/engine/backend.h"

static int vet(const hw_engine_info *info, const char *runtime, hw_seccomp_applier *out,
               hw_error *err)
{
    if (!hw_engine_info_runtime_is_runsc(info, runtime))
        return hw_fail(err, -ENOTSUP,
                       "the runtime '%s' is not gVisor's runsc, and the gvisor backend never falls "
                       "back; point sandbox.runtime at a runsc, or use --backend docker",
                       runtime);
    if (hw_engine_info_runtime_has_flag(info, runtime, "ignore-cgroups"))
        return hw_fail(err, -ENOTSUP,
                       "the runtime '%s' has --ignore-cgroups, so no limit on memory, CPU or "
                       "processes would hold; register it without that flag",
                       runtime);
    /* Without this flag runsc accepts the profile, and silently ignores it. */
    bool applied = hw_engine_info_runtime_has_flag(info, runtime, "oci-seccomp") &&
                   hw_engine_info_has_security(info, "seccomp");
    *out = applied ? HW_SECCOMP_BY_ENGINE : HW_SECCOMP_BY_GUEST;
    return 0;
}

static const hw_engine_flavor flavor = {
    .default_runtime = "runsc",
    .missing_runtime_cure = "install gVisor (apt install runsc), register it (sudo runsc install "
                            "-- --network=none) and restart the engine",
    .seccomp_profile = "gvisor",
    .task_counter = HW_TASKS_BY_GVISOR,
    .vet = vet,
};

int hw_gvisor_new(const hw_sandbox_config *config, hw_backend **out, hw_error *err)
{
    return hw_engine_backend_new(&flavor, config, out, err);
}
