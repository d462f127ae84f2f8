/*
 * What a call is about, as far as the gate can tell: the texts in its arguments, and their numeric
 * ids. Two calls that share one, such as an order's id, may be the same request in another form.
 *
 * Subjects are kept as a string of short hashes. The empty string shares one with any other.
 */
#pragma once

#include "base/json/json.h"

/* Of a call on record. `edited` may be NULL. `out` is left empty if it has no room for them all. */
void hw_subjects_of(const hw_json *requested, const hw_json *edited, char *out, size_t size);
/* Of a new call: all that an earlier one could share with it. */
void hw_subjects_to_seek(const hw_json *arguments, char *out, size_t size);
bool hw_subjects_overlap(const char *a, const char *b);
