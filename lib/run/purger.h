/* Deletes expired lineages in batches, so that no run waits for it. */
#pragma once

#include "store/store.h"

typedef struct hw_purger hw_purger;

int hw_purger_new(hw_store *store, hw_purger **out, hw_error *err);
/* Waits for at most one batch. */
void hw_purger_free(hw_purger *purger);

/* Sets it going on a thread of its own, at most once a minute. It reports no failure. */
void hw_purger_start(hw_purger *purger);

/* The same on this thread, until none is left or `cancel_fd` is raised. */
int hw_purge_all(hw_store *store, int cancel_fd, hw_error *err);
