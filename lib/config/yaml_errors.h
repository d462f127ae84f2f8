/* Turns libyaml's complaints into messages that name the cure. */
#pragma once

#include <yaml.h>

#include "base/error.h"

#define HW_YAML_COMMENT_CURE "a comment in YAML starts with #; change this one"

/* Describes why `parser` failed on `text`, starting with "line N". Returns a negative errno. */
int hw_yaml_explain(const yaml_parser_t *parser, const char *text, hw_error *err);

/* The line, from 1, that holds the byte at `offset`. */
int hw_line_at(const char *text, size_t offset);
