/* The `gvisor` backend: a Docker-compatible engine with runsc, and never anything else. */
#pragma once

#include "backends/backend.h"

int hw_gvisor_new(const hw_sandbox_config *config, hw_backend **out, hw_error *err);
