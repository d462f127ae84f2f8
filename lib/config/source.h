/* The three places that settings come from. Only a file's values carry line numbers. */
#pragma once

#include "base/json/json.h"

/* A YAML or JSON file, expanded: an object. */
int hw_source_file(const char *path, hw_json **out, hw_error *err);
/* The value of the dotted `key`, written as in a file, and expanded. */
int hw_source_value(const char *key, const char *text, hw_json **out, hw_error *err);
/* A JSON object, as it is. */
int hw_source_json(const char *text, hw_json **out, hw_error *err);
