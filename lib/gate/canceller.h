/* For a thread that itself blocks in reviewers and tools: another passes a cancellation on. */
#pragma once

#include "gate/gate.h"

typedef struct hw_canceller {
    hw_gate *gate;
    int cancel_fd;
    int finished_fd;
    pthread_t thread;
} hw_canceller;

/* Aborts `gate` if `cancel_fd` is raised before the stop. `canceller` must not move until then. */
int hw_canceller_start(hw_canceller *canceller, hw_gate *gate, int cancel_fd, hw_error *err);
/* Only after a start that succeeded. */
void hw_canceller_stop(hw_canceller *canceller);
