/* Removes what dead Hatchway processes left behind. */
#pragma once

#include "run/runtime.h"

typedef struct hw_gc_counts {
    int64_t containers;
    int64_t workspaces;
} hw_gc_counts;

/* Does all that it can even when part of it fails. */
int hw_sandbox_gc(hw_runtime *runtime, hw_control control, hw_gc_counts *counts, hw_error *err);

/* The same beside a run, at most once a minute, and without a word. Start from { 0 }. */
typedef struct hw_reaping {
    hw_runtime *runtime; /* NULL unless a thread is at it */
    int cancel_fd;
    pthread_t thread;
} hw_reaping;

void hw_reaping_start(hw_reaping *reaping, hw_runtime *runtime, int cancel_fd);
void hw_reaping_join(hw_reaping *reaping);
