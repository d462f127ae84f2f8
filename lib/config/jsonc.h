/* JSON as VS Code and Cursor write it: with comments, and commas before closing brackets. */
#pragma once

#include <stdbool.h>

/*
 * Overwrites both with spaces, so that lines keep their numbers. It does so for a whole JSON text,
 * or in YAML for each top-level key whose value is JSON. All else stays as it is. `is_json`
 * says that the text cannot be YAML.
 */
void hw_jsonc_blank(char *text, bool is_json);
