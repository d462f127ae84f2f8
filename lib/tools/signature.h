/* How tools look from Python. */
#pragma once

#include "config/config.h"

/*
 * Describes each tool, in order, as an array of objects with these members:
 *
 *   name        the tool's exact name
 *   function    a distinct Python identifier that is no keyword, builtin or runner global
 *   signature   "(order_id: str, from_: float | None = None) -> dict"; it compiles on Python 3.9
 *               under `from __future__ import annotations`, and its defaults are literals
 *   doc         the docstring: the description, then those of the parameters and of the result
 *   arguments   [{"name": identifier, "key": name in the schema, "omit_none": bool}], in positional
 *               order; omit_none is true for an optional argument that does not admit null
 *   effect      "read", "write" or "irreversible"
 *   description, parameters, returns    as configured, or null
 *
 * Bound arguments appear nowhere, not even in `parameters`. -EINVAL if a schema is malformed.
 */
int hw_signatures_describe(const hw_tool_config *tools, size_t count, hw_json **out, hw_error *err);
