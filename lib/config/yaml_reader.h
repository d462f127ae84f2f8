/* One YAML document, as a JSON tree with line numbers and with ${VAR} expanded. */
#pragma once

#include "base/json/json.h"

/*
 * `key` is the dotted key that the text is the value of, or "" for a whole `file`. A text without a
 * document gives null. -EINVAL comes with a message that starts with "line N".
 */
int hw_yaml_parse(const char *text, size_t size, const char *key, const char *file, hw_json **out,
                  hw_error *err);
/* For another program's file: nothing is expanded, and every scalar but null is a string. */
int hw_yaml_parse_foreign(const char *text, size_t size, hw_json **out, hw_error *err);
