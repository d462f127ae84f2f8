/* The backend that `docker` and `gvisor` share. A flavor holds what differs between them. */
#pragma once

#include "backends/backend.h"
#include "backends/engine/info.h"

typedef enum hw_seccomp_applier {
    HW_SECCOMP_BY_ENGINE,
    HW_SECCOMP_BY_GUEST
} hw_seccomp_applier;

typedef struct hw_engine_flavor {
    const char *default_runtime; /* NULL: the engine's */
    const char *missing_runtime_cure;
    const char *seccomp_profile; /* the built-in one */
    void (*limit_processes)(int64_t pids, hw_json *host_config);
    /* Refuses a runtime that would not give this flavor's protection. */
    int (*vet)(const hw_engine_info *info, const char *runtime, hw_seccomp_applier *out,
               hw_error *err);
} hw_engine_flavor;

int hw_engine_backend_new(const hw_engine_flavor *flavor, const hw_sandbox_config *config,
                          hw_backend **out, hw_error *err);

/* For `limit_processes`: sets both the soft and the hard limit. */
void hw_engine_add_ulimit(hw_json *host_config, const char *name, int64_t value);
