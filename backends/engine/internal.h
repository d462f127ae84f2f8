/* Shared by the files that make up the engine backend. */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "backends/engine/backend.h"
#include "base/os/spares.h"

/*
 * Hears of out-of-memory kills. Only the engine's event stream, subscribed before the container
 * starts, tells of them reliably. One subscription serves all of a backend's containers.
 * The reply to `wait` does not say, and `OOMKilled` misses a killed child.
 */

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

/*
 * Reads a local container's count of kills from its cgroup, since containerd can lose the event.
 * Where the cgroup is out of sight it finds nothing, and the event is all that there is.
 */

typedef struct hw_oom_counter hw_oom_counter;

/* Once the container has started. It reports into `watch`. NULL if it cannot be set up. */
hw_oom_counter *hw_oom_counter_new(const hw_engine *engine, hw_oom_watch *watch);
/* Looks now. Thread-safe. Both accept NULL. */
void hw_oom_counter_check(hw_oom_counter *counter);
void hw_oom_counter_free(hw_oom_counter *counter);

/* The folder of the memory cgroup in a /proc/PID/cgroup, or NULL unless it is named after `id`. */
char *hw_memory_cgroup_folder(const char *listing, const char *id);

/* ---- The backend and its containers ---- */

/* What some engines need in the request that creates a container. */
typedef enum hw_engine_need {
    HW_NEEDS_NETWORK_SETUP = 1 << 0,
    HW_NEEDS_NO_SELINUX_LABEL = 1 << 1,
} hw_engine_need;

typedef struct hw_engine_backend {
    hw_backend base;
    const hw_engine_flavor *flavor;
    const hw_sandbox_config *config;
    const char *runtime; /* NULL: the engine's default */
    hw_json *seccomp_profile;

    pthread_mutex_t connecting; /* guards the next two until they are set, which is for good */
    hw_engine *engine;
    hw_oom_monitor *oom;

    atomic_uint needs; /* of hw_engine_need, as last found */

    hw_long_lock fetching_image; /* so that many first runs build one image */

    pthread_mutex_t removing; /* guards the rest */
    hw_spares spares;
    int64_t stalled_until_ns;
    /* Names of containers that would not go. Their owner lives, so no other process sweeps them. */
    hw_json *stranded;
} hw_engine_backend;

int hw_engine_backend_connect(hw_engine_backend *self, int cancel_fd, hw_error *err);
int hw_engine_backend_image(hw_engine_backend *self, hw_control control, hw_json **out,
                            hw_error *err);
int hw_engine_backend_inspect(hw_backend *backend, hw_control control, hw_json *checks,
                              hw_error *err);

/* Before a container is created. */
int hw_engine_backend_provide_for_removal(hw_engine_backend *self, hw_error *err);
/* If it fails, the backend's later sweeps try again. */
int hw_engine_backend_remove(hw_engine_backend *self, const char *name, int cancel_fd,
                             hw_error *err);
int hw_engine_backend_sweep(hw_backend *backend, hw_control control, int64_t *removed,
                            hw_error *err);

/*
 * Asks the engine whether it can give every protection. Fills in `container`'s account of them, and
 * updates `self->needs`.
 */
int hw_engine_backend_vet(hw_engine_backend *self, const hw_container_spec *spec, int cancel_fd,
                          hw_container *container, hw_error *err);

/* Creates the container, hardened, without starting it. After a failure it may still exist. */
int hw_engine_create(const hw_engine_backend *self, const hw_container_spec *spec,
                     const hw_json *image, unsigned needs, hw_error *err);

int hw_engine_container_start(hw_backend *backend, const hw_container_spec *spec,
                              hw_control control, hw_container **out, hw_error *err);
int hw_engine_container_read(hw_container *container, hw_output_fn *sink, void *context);
int hw_engine_container_write(hw_container *container, const void *data, size_t size,
                              hw_deadline deadline);
bool hw_engine_container_out_of_memory(hw_container *container);
int hw_engine_container_cpu_time(hw_container *container, int cancel_fd, int64_t *out_ns);
int hw_engine_container_ping(hw_container *container, int cancel_fd, hw_error *err);
int hw_engine_container_remove(hw_container *container, hw_error *err);
void hw_engine_container_release(hw_container *container);

/* ---- Removing containers: our own, and those that others left behind ---- */

/* Returns once the container is gone, whoever removed it. */
int hw_engine_remove(const hw_engine *engine, const char *name, hw_deadline deadline,
                     hw_error *err);

/* Removes those of dead owners, and any other that is past its deadline. */
int hw_engine_sweep(const hw_engine *engine, int cancel_fd, int64_t *removed, hw_error *err);
