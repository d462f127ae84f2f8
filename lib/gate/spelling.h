/* Finds a secret in text that may have escaped some of its characters, for JSON, Python or a URL.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* How many bytes at the start of `text` spell `secret`; 0 if they do not. */
size_t hw_spelling_at(const char *text, const char *secret);

/* The first place that spells it, and its size; or NULL. */
const char *hw_spelling_find(const char *text, const char *secret, size_t *size);
