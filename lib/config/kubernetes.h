/* `sandbox.backend: kubernetes`, and what it means for the other settings. */
#pragma once

#include "config/fields.h"

/* Once `sandbox` is read. */
int hw_kubernetes_settle(const hw_reading *r, hw_sandbox_config *sandbox);
