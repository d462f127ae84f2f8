/* What a journal says has happened since one of its records: what a restore to there forgets. */
#pragma once

#include "journal/record.h"

typedef struct hw_aftermath {
    bool is_whole;   /* the journal verifies, and has every record since */
    char until[40];  /* the time up to which all is known; empty if nothing is */
    hw_link last;    /* of the journal, if it is whole */
    hw_json *calls;  /* those that are not reads, and may have had their effect */
    hw_json *erased; /* the callers who were erased */
} hw_aftermath;

void hw_aftermath_clear(hw_aftermath *aftermath);
#define HW_AUTO_AFTERMATH __attribute__((cleanup(hw_aftermath_clear)))

/*
 * A call that was under way at `since` counts too. A journal that is missing, damaged or another
 * one is no failure: it tells less, or nothing.
 */
int hw_aftermath_read(const char *dir, const hw_link *since, const char *since_time,
                      hw_aftermath *out, hw_error *err);
