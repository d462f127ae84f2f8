/* What a YAML scalar means: the YAML 1.2 core schema, and ${VAR}. */
#pragma once

#include "base/json/json.h"

/* `plain` if it has neither quotes nor a tag. `key` is its dotted key, without list positions. */
int hw_yaml_scalar(const char *data, size_t size, bool plain, const char *key, const char *file,
                   hw_json **out, hw_error *err);
