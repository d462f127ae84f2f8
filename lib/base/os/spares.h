/* Descriptors held back, so that cleaning up is still possible when the process has run out. */
#pragma once

#include "base/os/deadline.h"

/* Enough for an HTTP request, or to empty a folder. */
#define HW_SPARE_COUNT 3

/* Start from { 0 }. */
typedef struct hw_spares {
    size_t count;
    int fds[HW_SPARE_COUNT];
} hw_spares;

/* Takes those that are missing. */
int hw_spares_fill(hw_spares *spares, hw_error *err);
void hw_spares_release(hw_spares *spares);
#define HW_AUTO_SPARES __attribute__((cleanup(hw_spares_release)))

/*
 * Another thread may get to released ones first. If `rc` says that descriptors ran out, this pauses
 * and says to try again, for a second or two in all. `tries` starts at 0.
 */
bool hw_spares_should_retry(int rc, int *tries);
