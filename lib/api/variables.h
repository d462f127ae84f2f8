/* The `vars` option. */
#pragma once

#include "run/runtime.h"

/* An object within sandbox.max_message, whose keys can be globals and hide none of Hatchway's. */
int hw_variables_check(const hw_runtime *runtime, const hw_json *vars, hw_error *err);
