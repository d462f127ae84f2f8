/*
 * Holds a task's files until it ends. Written out at once, a failed program's would stand in the
 * way of its repair's, and an archive would hold only one step's.
 */
#pragma once

#include "base/json/json.h"
#include "sandbox/files/sink.h"

/* A sink in a temporary file, for at most `limit` bytes. A file replaces one of the same path. */
int hw_spool_new(int64_t limit, hw_sink **out, hw_error *err);
/* Accepts NULL. */
void hw_spool_empty(hw_sink *sink);
/* Likewise. */
void hw_spool_drop(hw_sink *sink, const char *path);
/*
 * Passes on all that it can, and finishes `destination`. The first failure is the one reported.
 * The array `left_out` gets {"path", "reason"} for each entry that did not arrive.
 */
int hw_spool_unload(hw_sink *sink, hw_sink *destination, hw_json *left_out, hw_error *err);
