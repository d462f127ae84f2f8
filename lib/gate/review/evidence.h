/* What a request tells its reviewer beyond the call itself. */
#pragma once

#include "gate/gate.h"

/*
 * Adds `reviewers` and the evidence to a request that has its id, and masks all of it. `masks` is
 * as for hw_request_mask().
 */
int hw_request_finish(hw_gate *gate, hw_json *request, hw_json *masks, hw_error *err);
