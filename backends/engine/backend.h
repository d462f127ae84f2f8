/* The backend that `docker` and `gvisor` share. A flavor holds what differs between them. */
#pragma once

#include "backends/common/hardening.h"
#include "backends/engine/client.h"

/* ---- What an engine says of itself, at GET /info ---- */

typedef hw_json hw_engine_info;

/* `name` as in SecurityOptions: "seccomp", "apparmor", "rootless", "userns". */
bool hw_engine_info_has_security(const hw_engine_info *info, const char *name);

bool hw_engine_info_has_runtime(const hw_engine_info *info, const char *runtime);
/* Judged by the program that is registered, since anything can be named "runsc". */
bool hw_engine_info_runtime_is_runsc(const hw_engine_info *info, const char *runtime);
/* Whether a boolean flag, named without dashes, ends up true in the runtime's arguments. */
bool hw_engine_info_runtime_has_flag(const hw_engine_info *info, const char *runtime,
                                     const char *flag);
/* Whether runsc is registered with --network=none, in any spelling. */
bool hw_engine_info_runtime_is_offline(const hw_engine_info *info, const char *runtime);
bool hw_engine_info_is_snap(const hw_engine_info *info);

/* Fails unless the engine can enforce limits on memory, swap, CPU and processes. */
int hw_engine_info_check_limits(const hw_engine_info *info, hw_error *err);

/* ---- Flavors ---- */

typedef enum hw_seccomp_applier {
    HW_SECCOMP_BY_ENGINE,
    HW_SECCOMP_BY_GUEST
} hw_seccomp_applier;

typedef struct hw_engine_flavor {
    const char *default_runtime; /* NULL: the engine's */
    const char *missing_runtime_cure;
    const char *seccomp_profile; /* the built-in one */
    /* Optional. Rewrites a copy of the profile, so that the runtime does what the original says. */
    void (*adapt_profile)(hw_json *profile);
    hw_task_counter task_counter;
    /* Refuses a runtime that would not give this flavor's protection. */
    int (*vet)(const hw_engine_info *info, const char *runtime, hw_seccomp_applier *out,
               hw_error *err);
} hw_engine_flavor;

int hw_engine_backend_new(const hw_engine_flavor *flavor, const hw_sandbox_config *config,
                          hw_backend **out, hw_error *err);
