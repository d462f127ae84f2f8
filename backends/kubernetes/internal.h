/* What the files of this backend share. */
#pragma once

#include "backends/backend.h"
#include "backends/kubernetes/client.h"

typedef struct hw_kube_backend {
    hw_backend base;
    const hw_sandbox_config *config;
    hw_json *filters;
    pthread_mutex_t connecting;
    hw_kube *kube; /* once hw_kube_backend_connect() has succeeded */
} hw_kube_backend;

/* connect.c */
int hw_kube_backend_connect(hw_kube_backend *self, hw_error *err);
int hw_kube_backend_check_image(const hw_kube_backend *self, hw_error *err);

/* sweep.c */
int hw_kube_sweep(hw_backend *backend, hw_control control, int64_t *removed, hw_error *err);
/* Does not wait for the kubelet to finish. A pod that is not there is a success. */
int hw_pod_delete(hw_kube *kube, const char *name, hw_deadline deadline, hw_error *err);

/* pod.c */
int hw_pod_start(hw_backend *backend, const hw_container_spec *spec, hw_control control,
                 hw_container **out, hw_error *err);
int hw_pod_read(hw_container *container, hw_output_fn *sink, void *context);
int hw_pod_write(hw_container *container, const void *data, size_t size, hw_deadline deadline);
bool hw_pod_out_of_memory(hw_container *container);
int hw_pod_explain_end(hw_container *container, int cancel_fd, hw_error *why);
int hw_pod_remove(hw_container *container, hw_error *err);
void hw_pod_release(hw_container *container);
