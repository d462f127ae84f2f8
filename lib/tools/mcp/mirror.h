/* The arguments that a tool's schema wants mirrored into HTTP headers, with `x-mcp-header`. */
#pragma once

#include "base/json/json.h"

/* -EINVAL if the annotations break the specification's rules. */
int hw_mcp_mirror_check(const hw_json *schema, hw_error *err);
/* Appends "Mcp-Param-Name: value" strings to the array `headers`. `schema` has been checked. */
void hw_mcp_mirror_add(hw_json *headers, const hw_json *schema, const hw_json *arguments);
