/*
 * ${VAR} and ${env:VAR}, and the editors' own, such as ${workspaceFolder}. What a variable holds is
 * never expanded or parsed again. `file` is the one that is being read, or NULL.
 */
#pragma once

#include "base/json/json.h"

/* Of one source, once it is expanded. */
#define HW_MAX_EXPANDED ((size_t)32 << 20)
#define HW_TOO_LARGE_EXPANDED "the settings are too large once aliases and variables are expanded"

/*
 * `text`, the value of the dotted `key`, as a string. A disabled MCP server needs none of its
 * variables, and a later line or source may disable it. So there a fault gives a stand-in, which
 * hw_expand_find_fault() reports once all is read.
 */
int hw_expand(const char *text, const char *key, const char *file, hw_json **out, hw_error *err);

/* Expands every string under `container`, but no key. The message starts with "line N". */
int hw_expand_tree(hw_json *container, const char *key, const char *file, hw_error *err);

/* The first stand-in outside a disabled server, with its cause in `why`; or NULL. */
const hw_json *hw_expand_find_fault(const hw_json *settings, hw_error *why);
