/* One container, from its bundle to its removal. */
#pragma once

#include "backends/oci/runtime.h"

/* What one start takes from its backend. All of it outlives the container. */
typedef struct hw_oci_setting {
    const hw_backend_ops *ops;
    const hw_sandbox_config *config;
    const hw_oci_runtime *runtime;
    const hw_cgroup_parent *parent;
    const hw_json *seccomp_profile;
} hw_oci_setting;

/* Returns while the runtime is still at work: hw_oci_container_confirm() ends the start. */
int hw_oci_container_start(const hw_oci_setting *setting, const hw_container_spec *spec,
                           const hw_rootfs *rootfs, hw_container **out, hw_error *err);

/* The operations of hw_backend_ops. */
int hw_oci_container_open_call_pipes(hw_container *container, hw_deadline deadline,
                                     hw_call_pipes *out, hw_error *err);
int hw_oci_container_confirm(hw_container *container, bool is_gvisor, hw_deadline deadline,
                             hw_error *err);
int hw_oci_container_read(hw_container *container, hw_output_fn *sink, void *context);
int hw_oci_container_write(hw_container *container, const void *data, size_t size,
                           hw_deadline deadline);
bool hw_oci_container_out_of_memory(hw_container *container);
int hw_oci_container_cpu_time(hw_container *container, int cancel_fd, int64_t *out_ns);
int hw_oci_container_remove(hw_container *container, hw_error *err);
void hw_oci_container_release(hw_container *container);

/* Removes the containers and bundles of dead owners, and counts them. */
int hw_oci_container_sweep(int64_t *removed, hw_error *err);
