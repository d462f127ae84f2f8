/*
 * ${VAR} and ${env:VAR}, and the editors' own, such as ${workspaceFolder}. What a variable holds is
 * never expanded or parsed again. `file` is the one that is being read, or NULL.
 */
#pragma once

#include "base/json.h"

/* Appends `text`, expanded. */
int hw_expand(const char *text, const char *file, hw_buf *out, hw_error *err);

/* Expands every string under `container`, but no key. The message starts with "line N". */
int hw_expand_tree(hw_json *container, const char *file, hw_error *err);
