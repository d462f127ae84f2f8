/* Judges the calls of a journal by other settings, with totals and labels that start from nothing.
 */
#pragma once

#include "run/runtime.h"

typedef struct hw_journal_rehearsal {
    const char *dir;
    const char *run_id; /* or NULL for all */
    bool makes_lookups;
    int cancel_fd;
} hw_journal_rehearsal;

/* The report is that of hw_runtime_check_against(). */
int hw_rehearse_journal(hw_runtime *runtime, const hw_journal_rehearsal *what, hw_json **report,
                        hw_error *err);
