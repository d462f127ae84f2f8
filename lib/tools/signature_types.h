/* Python source text for JSON values and for schemas. Private. */
#pragma once

#include "schema/node.h"

/* Appends a literal, on one line. Returns false, and appends nothing, if it would be too long. */
bool hw_python_literal(hw_buf *out, const hw_json *value);

/* Appends `prefix` and the type of what fits any node of `set`; or nothing, if that is unknown. */
void hw_python_annotation(hw_buf *out, const char *prefix, const schema_set *set, bool or_none);
