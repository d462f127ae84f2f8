/*
 * Tells of files renamed into folders. A runtime has one for all its sandboxes, because a user
 * commonly gets only 128 inotify instances. Thread-safe.
 */
#pragma once

#include <sys/queue.h>

#include "base/error.h"

typedef struct hw_watcher hw_watcher;

typedef struct hw_watch {
    /* Runs on the watcher's thread and must not wait. `name` is NULL if events were lost. */
    void (*on_arrival)(void *context, const char *name);
    void *context;
    int descriptor;
    LIST_ENTRY(hw_watch) link;
} hw_watch;

/* Takes no inotify instance until the first watch. */
int hw_watcher_new(hw_watcher **out, hw_error *err);
void hw_watcher_free(hw_watcher *watcher);

int hw_watcher_add(hw_watcher *watcher, const char *folder, hw_watch *watch, hw_error *err);
/* No callback runs after this returns. */
void hw_watcher_remove(hw_watcher *watcher, hw_watch *watch);
