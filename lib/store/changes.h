/*
 * Wakes those who wait, in any process, for something in the database: a decision, a cancel, the
 * end of a run. It says only that something has changed. Thread-safe.
 */
#pragma once

#include <sys/queue.h>

#include "base/os/deadline.h"

typedef struct hw_changes hw_changes;

/* Touches no file yet. `dir` must outlive it. */
int hw_changes_new(const char *dir, hw_changes **out, hw_error *err);
/* No watch may be left. */
void hw_changes_free(hw_changes *changes);

/* After the commit. */
void hw_changes_announce(hw_changes *changes);

/* Start from { 0 }, or set the first two members. It must not move. */
typedef struct hw_watch {
    void (*on_change)(void *context); /* on another thread; NULL for hw_watch_wait() */
    void *context;
    hw_changes *changes;
    int flag_fd;
    LIST_ENTRY(hw_watch) link;
} hw_watch;

/* Before the first look at what is waited for, so that no change falls in between. */
int hw_watch_start(hw_watch *watch, hw_changes *changes, hw_error *err);
void hw_watch_stop(hw_watch *watch);
#define HW_AUTO_WATCH __attribute__((cleanup(hw_watch_stop)))

/*
 * Returns 0 when it is time to look again, 1 if `other_fd` is readable, -ETIMEDOUT or -ECANCELED.
 * A process that dies announces nothing, so it is time at least once a second.
 */
int hw_watch_wait(hw_watch *watch, int other_fd, hw_deadline deadline);
