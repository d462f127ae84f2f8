/* Each sandbox is a pod, and its streams are those of an exec session. */
#pragma once

#include "backends/backend.h"

int hw_kubernetes_new(const hw_sandbox_config *config, hw_backend **out, hw_error *err);
