/*
 * Holds a task's files until it ends. Written out at once, a failed program's would stand in the
 * way of its repair's, and an archive would hold only one step's.
 */
#pragma once

#include "files/sink.h"

/* A sink in anonymous memory, for at most `limit` bytes. A file replaces one of the same path. */
int hw_stash_new(int64_t limit, hw_sink **out, hw_error *err);
/* Accepts NULL. */
void hw_stash_empty(hw_sink *sink);
/* Passes on all that it can, and finishes `destination`. The first failure is the one reported. */
int hw_stash_unload(hw_sink *sink, hw_sink *destination, hw_error *err);
