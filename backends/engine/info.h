/* What an engine says of itself, at GET /info. */
#pragma once

#include "backends/engine/client.h"

typedef hw_json hw_engine_info;

/* `name` as in SecurityOptions: "seccomp", "apparmor", "rootless", "userns". */
bool hw_engine_info_has_security(const hw_engine_info *info, const char *name);

bool hw_engine_info_has_runtime(const hw_engine_info *info, const char *runtime);
/* Judged by the program that is registered, since anything can be named "runsc". */
bool hw_engine_info_runtime_is_runsc(const hw_engine_info *info, const char *runtime);
/* Whether a boolean flag, named without dashes, ends up true in the runtime's arguments. */
bool hw_engine_info_runtime_has_flag(const hw_engine_info *info, const char *runtime,
                                     const char *flag);

/* Fails unless the engine can enforce limits on memory, swap, CPU and processes. */
int hw_engine_info_check_limits(const hw_engine_info *info, hw_error *err);
