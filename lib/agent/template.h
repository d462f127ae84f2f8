/* The words that the model reads: the files in prompts/, filled in. */
#pragma once

#include "base/json/json.h"

/*
 * `{{name}}` stands for that member of `values`. A line that starts with `{{?name}}` is kept only
 * if the member is there, and neither null, false nor empty; with `{{!name}}`, only otherwise.
 * What is filled in is never looked at again.
 */
void hw_template_expand(hw_buf *out, const char *text, const hw_json *values);

/* Appends a file of prompts/, filled in. */
void hw_template_render(hw_buf *out, const char *file, const hw_json *values);

/* Puts text into `values`, with its middle left out, and said to be, if it is over `limit`. */
void hw_template_put(hw_json *values, const char *name, const char *text, size_t limit);
/* The same for the text in a buffer. */
void hw_template_put_buf(hw_json *values, const char *name, const hw_buf *text, size_t limit);
