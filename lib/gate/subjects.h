/*
 * What a call is about, as far as the gate can tell: the texts in its arguments, and their numeric
 * ids. Two calls that share one, such as an order's id, may be the same request in another form.
 *
 * Subjects are kept as a string of short hashes. The empty string shares one with any other.
 */
#pragma once

#include "base/json.h"

/* `out` is left empty if there are more than it has room for. */
void hw_subjects_of(const hw_json *arguments, char *out, size_t size);
bool hw_subjects_overlap(const char *a, const char *b);
