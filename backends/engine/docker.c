/* The `docker` backend: a Docker-compatible engine with its ordinary runtime. */
#include "backends/engine/backend.h"

static void limit_processes(int64_t pids, hw_json *host_config)
{
    /* Not RLIMIT_NPROC, which on a shared kernel counts a uid across all containers. */
    hw_json_put_int(host_config, "PidsLimit", pids);
}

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
    .limit_processes = limit_processes,
    .vet = vet,
};

int hw_docker_new(const hw_sandbox_config *config, hw_backend **out, hw_error *err)
{
    return hw_engine_backend_new(&flavor, config, out, err);
}
