/* A large value by its shape, a sample and a digest, for whoever must decide on it. */
#pragma once

#include "base/json/json.h"

/* An argument with more JSON than this gets a summary. */
#define HW_LARGE_ARGUMENT ((size_t)8 << 10)

/* Appends words such as "a table of 100,000 rows and 2 columns (id, name)". `json` is checked. */
void hw_summary_add_shape(hw_buf *out, const char *json);
/* Such as "7.9 MiB". */
void hw_summary_add_size(hw_buf *out, size_t bytes);

/*
 * A list of {"argument", "shape", "sha256", "lines"}, in the order of `arguments`, which may be
 * printed. An argument that has no entry is to be shown whole, so this is NULL if there is none,
 * and also if memory ran out.
 *
 * "sha256" is of the masked JSON, without spaces. A list or object of up to 32 items shows each
 * small one whole, to a depth of 8; a longer one its first three and last two; text its two ends.
 */
hw_json *hw_summaries_of(const hw_json *arguments);
/* Sets or removes the "summaries" of a request or a planned call, to match its "arguments". */
void hw_summaries_update(hw_json *call);
/* For each argument in turn: its entry, or NULL. `*next` starts as the first entry. */
const hw_json *hw_summaries_take(const hw_json **next, const hw_json *argument);

/* One of an entry's lines, in words that no argument and its value can spell. Not escaped. */
void hw_summary_add_line(hw_buf *out, const hw_json *line);
