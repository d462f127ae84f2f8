/* The account of one sweep for abandoned containers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Start from { 0 }. */
typedef struct hw_sweep_count {
    int64_t removed;
    int rc; /* the first failure */
    hw_error why;
    bool over; /* no more should be tried */
} hw_sweep_count;

/*
 * Notes how one removal went. One that is refused must not shield the others, but an engine that
 * hangs must not be waited for once for each.
 */
void hw_sweep_count_add(hw_sweep_count *count, int rc, const hw_error *why);
/* Adds to `removed`, and gives the first failure. */
int hw_sweep_count_report(const hw_sweep_count *count, int64_t *removed, hw_error *err);
