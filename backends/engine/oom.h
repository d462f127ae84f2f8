/*
 * Hears of out-of-memory kills. Only the engine's event stream, subscribed before the container
 * starts, tells of them reliably. One subscription serves all of a backend's containers.
 */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "backends/engine/client.h"

typedef struct hw_oom_monitor hw_oom_monitor;

typedef struct hw_oom_watch {
    LIST_ENTRY(hw_oom_watch) link;
    const char *container;
    int wake_fd;
    atomic_bool killed;
} hw_oom_watch;

int hw_oom_monitor_new(const hw_engine *engine, hw_oom_monitor **out, hw_error *err);
void hw_oom_monitor_free(hw_oom_monitor *monitor);

/* Returns once the subscription stands; renews it if the engine has dropped it. */
int hw_oom_watch_start(hw_oom_monitor *monitor, hw_oom_watch *watch, hw_deadline deadline,
                       hw_error *err);
/* Only after a start that succeeded. */
void hw_oom_watch_stop(hw_oom_monitor *monitor, hw_oom_watch *watch);
