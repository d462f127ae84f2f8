/* A command in a pod, and its streams. Attach would copy all of the output into the node's logs. */
#pragma once

#include "backends/kubernetes/client.h"
#include "backends/kubernetes/frames.h"

/* Start from { .sending = PTHREAD_MUTEX_INITIALIZER }. One reader, and any writers. */
typedef struct hw_exec {
    hw_connection *connection;
    hw_frames frames;
    pthread_mutex_t sending;
    bool ended;
} hw_exec;

int hw_exec_open(hw_exec *exec, hw_kube *kube, const char *pod, const char *const *argv,
                 hw_deadline deadline, hw_error *err);
/* As `read` and `write` of a backend. */
int hw_exec_read(hw_exec *exec, hw_output_fn *sink, void *context);
int hw_exec_write(hw_exec *exec, const void *data, size_t size, hw_deadline deadline);
void hw_exec_clear(hw_exec *exec);
