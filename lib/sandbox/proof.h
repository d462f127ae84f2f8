/* What an engine says of a runtime can be wrong, so each sandbox is asked what it really got. */
#pragma once

#include "config/config.h"

/* `seen` is from the runner's `ready`, which no program has yet had the chance to forge. */
int hw_proof_check(const hw_sandbox_config *config, const hw_json *seen, hw_error *err);
