/* The `docker` backend: a Docker-compatible engine with its ordinary runtime. */
#include "backends/engine/backend.h"

static int vet(const hw_engine_info *info, const char *runtime, hw_seccomp_applier *out,
               hw_error *err)
{
    if (hw_engine_info_runtime_is_runsc(info, runtime))
        return hw_fail(err, -ENOTSUP,
                       "the runtime '%s' is gVisor, which needs other limits and may ignore the "
                       "seccomp profile; use --backend gvisor, or set sandbox.runtime: runc",
                       runtime);
    if (!hw_engine_info_has_security(info, "seccomp"))
        return hw_fail(err, -ENOTSUP,
                       "the engine does not support seccomp; use an engine and kernel that do");
    *out = HW_SECCOMP_BY_ENGINE;
    return 0;
}

static const hw_engine_flavor flavor = {
    .seccomp_profile = "docker",
    .task_counter = HW_TASKS_BY_CGROUP,
    .vet = vet,
};

int hw_docker_new(const hw_sandbox_config *config, hw_backend **out, hw_error *err)
{
    return hw_engine_backend_new(&flavor, config, out, err);
}
