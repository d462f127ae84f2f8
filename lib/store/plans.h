/* Which plans were made here, and how far each has been applied. It holds no arguments. */
#pragma once

#include "store/store.h"

typedef enum hw_progress {
    HW_PROGRESS_PENDING,
    HW_PROGRESS_FAILED,  /* its irreversible tool said so, and may be wrong */
    HW_PROGRESS_UNKNOWN, /* started, and its end was not seen */
    HW_PROGRESS_DONE,
} hw_progress;

const char *hw_progress_name(hw_progress progress);

/* Also forgets the plans that expired before `forget_before_ms`. */
int hw_plans_add(hw_store *store, const char *id, int64_t expires_ms, int64_t forget_before_ms,
                 hw_error *err);

/* Fills in the progress of each of the plan's `count` calls. -ENOENT if it is not on record. */
int hw_plans_load(hw_store *store, const char *id, size_t count, hw_progress *progress,
                  int64_t *expires_ms, hw_error *err);

/* On disk when it returns. */
int hw_plans_mark(hw_store *store, const char *id, size_t position, hw_progress progress,
                  hw_error *err);
