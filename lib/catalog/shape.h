/* A JSON Schema, in the short form that a Python programmer reads at a glance. */
#pragma once

#include "base/json/json.h"

/* Appends the likes of `list[{"id": str, "note"?: str}]`. A `$ref` is looked up in `root`. */
void hw_shape_write(hw_buf *out, const hw_json *schema, const hw_json *root);
