/* The `docker` backend: a Docker-compatible engine with its ordinary runtime. */
#pragma once

#include "backends/backend.h"

int hw_docker_new(const hw_sandbox_config *config, hw_backend **out, hw_error *err);
