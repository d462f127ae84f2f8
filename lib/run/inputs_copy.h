/* A copy of a run's inputs, which may be gone or changed by the time it continues. */
#pragma once

#include "run/run.h"

/* A sink that sums up which files it is given, and when each was last changed. */
typedef struct hw_stamper {
    hw_sink sink;
    hw_sink *next; /* or NULL */
    uint64_t stamp;
} hw_stamper;

hw_stamper hw_stamper_of(hw_sink *next);

/* -ESTALE if they are no longer as they were given. */
int hw_inputs_copy_to(const hw_run *run, const char *path, int cancel_fd, hw_error *err);
/* Such a folder, as the option `inputs`. */
int hw_inputs_copy_list(const char *folder, hw_json **out, hw_error *err);

/* The copy for its suspension. */
int hw_inputs_copy_make(hw_run *run, hw_error *err);
/* From now on, the run's inputs are the copy. */
int hw_inputs_copy_use(hw_run *run, hw_error *err);
