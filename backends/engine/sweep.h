/* Removing containers: our own, and those that others left behind. */
#pragma once

#include "backends/engine/client.h"

/* Returns once the container is gone, whoever removed it. */
int hw_engine_remove(const hw_engine *engine, const char *name, hw_deadline deadline,
                     hw_error *err);

/* Removes those of dead owners, and any other that is past its deadline. */
int hw_engine_sweep(const hw_engine *engine, int cancel_fd, int64_t *removed, hw_error *err);
