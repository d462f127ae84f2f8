/* ${VAR} and ${env:VAR}. What a variable holds is never expanded or parsed again. */
#pragma once

#include "base/json.h"

/* Appends `text`, expanded. */
int hw_expand(const char *text, hw_buf *out, hw_error *err);

/* Expands every string under `container`, but no key. The message starts with "line N". */
int hw_expand_tree(hw_json *container, hw_error *err);
