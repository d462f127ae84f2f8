/* One container, from start to removal. */
#include <string.h>

#include "backends/engine/attach.h"
#include "backends/engine/internal.h"

#define READ_SIZE 65536

#define STATS_TIMEOUT_MS 3000

typedef struct engine_container {
    hw_container base;
    hw_engine_backend *backend;
    char *name;
    bool may_exist;
    bool watched;
    hw_oom_watch oom;
    hw_connection *streams;
    hw_attach_splitter splitter;
} engine_container;

typedef struct vetting {
    engine_container *container;
    const hw_container_spec *spec;
    int cancel_fd;
    int rc;
    hw_error why;
} vetting;

static void *vet(void *argument)
{
    vetting *v = argument;
    v->rc = hw_engine_backend_vet(v->container->backend, v->spec, v->cancel_fd, &v->container->base,
                                  &v->why);
    return NULL;
}

static int create_and_attach(engine_container *self, const hw_container_spec *spec,
                             hw_control control, hw_json **image, hw_error *err)
{
    hw_engine_backend *backend = self->backend;
    int rc = hw_engine_backend_image(backend, control, image, err);
    if (rc == 0)
        rc = hw_engine_backend_provide_for_removal(backend, err);
    if (rc < 0)
        return rc;
    self->may_exist = true;
    rc = hw_engine_create(backend, spec, *image, err);
    if (rc < 0)
        return rc;

    hw_deadline deadline = hw_engine_deadline(backend->engine, control.cancel_fd);
    self->oom.container = self->name;
    self->oom.wake_fd = spec->wake_fd;
    rc = hw_oom_watch_start(backend->oom, &self->oom, deadline, err);
    self->watched = rc == 0;
    return rc < 0 ? rc : hw_attach_open(backend->engine, self->name, deadline, &self->streams, err);
}

/* The engine takes as long to describe itself as to create a container, so it does both at once. */
static int prepare(engine_container *self, const hw_container_spec *spec, hw_control control,
                   hw_json **image, hw_error *err)
{
    vetting v = { .container = self, .spec = spec, .cancel_fd = control.cancel_fd };
    pthread_t thread;
    int rc = hw_thread_start(vet, &v, &thread, err);
    if (rc < 0)
        return rc;
    rc = create_and_attach(self, spec, control, image, err);
    pthread_join(thread, NULL);
    return v.rc < 0 ? hw_fail(err, v.rc, "%s", v.why.message) : rc;
}

static int launch(const engine_container *self, const hw_json *image, hw_control control,
                  hw_error *err)
{
    HW_AUTO_FREE char *path = hw_engine_path("/containers/", self->name, "/start");
    hw_error why;
    int rc = hw_engine_call(
        self->backend->engine, &(hw_engine_request){ .method = "POST", .path = path },
        hw_engine_deadline(self->backend->engine, control.cancel_fd), NULL, &why);
    if (rc == 0)
        return 0;
    if (strstr(why.message, "python3") && strstr(why.message, "executable"))
        return hw_fail(err, -ENOEXEC,
                       "the image '%s' has no python3 on its PATH; name one that has in "
                       "sandbox.image, or leave that out to use this machine's Python",
                       hw_json_get_text(image, "Name", ""));
    if (strstr(why.message, "root network namespace"))
        return hw_fail(err, rc,
                       "this runsc cannot set up a network on this kernel; register it with "
                       "\"runtimeArgs\": [\"--network=none\"] and restart the engine");
    return hw_fail(err, rc, "start the container: %s", why.message);
}

static int start(engine_container *self, const hw_container_spec *spec, hw_control control,
                 hw_error *err)
{
    HW_AUTO(hw_json) *image = NULL;
    self->name = strdup(spec->name);
    int rc = self->name ? hw_engine_backend_connect(self->backend, control.cancel_fd, err)
                        : hw_fail_memory(err);
    if (rc == 0)
        rc = prepare(self, spec, control, &image, err);
    if (rc == 0)
        rc = launch(self, image, control, err);
    if (rc < 0)
        return rc;
    self->base.fd = hw_connection_fd(self->streams);
    hw_json_put_text(self->base.protections, "image", hw_json_get_text(image, "Id", NULL));
    return 0;
}

int hw_engine_container_start(hw_backend *backend, const hw_container_spec *spec,
                              hw_control control, hw_container **out, hw_error *err)
{
    engine_container *self = calloc(1, sizeof *self);
    if (!self)
        return hw_fail_memory(err);
    self->base.ops = backend->ops;
    self->backend = (hw_engine_backend *)backend;

    int rc = start(self, spec, control, err);
    if (rc < 0) {
        /* If this fails too, the next sweep gets it; the first failure is the one to report. */
        (void)hw_engine_container_remove(&self->base, NULL);
        hw_engine_container_release(&self->base);
        return rc;
    }
    *out = &self->base;
    return 0;
}

int hw_engine_container_read(hw_container *container, hw_output_fn *sink, void *context)
{
    engine_container *self = (engine_container *)container;
    char data[READ_SIZE];
    ssize_t got = hw_connection_read(self->streams, data, sizeof data);
    if (got <= 0)
        return got == -EAGAIN ? -EAGAIN : -EPIPE;
    return hw_attach_split(&self->splitter, data, (size_t)got, sink, context) < 0 ? -EPIPE : 0;
}

int hw_engine_container_write(hw_container *container, const void *data, size_t size,
                              hw_deadline deadline)
{
    return hw_connection_write(((engine_container *)container)->streams, data, size, deadline);
}

bool hw_engine_container_out_of_memory(hw_container *container)
{
    return ((engine_container *)container)->oom.killed;
}

int hw_engine_container_cpu_time(hw_container *container, int cancel_fd, int64_t *out_ns)
{
    const engine_container *self = (engine_container *)container;
    hw_engine *engine = self->backend->engine;
    HW_AUTO(hw_json) *stats = NULL;
    HW_AUTO_FREE char *path =
        hw_format("/containers/%s/stats?stream=false&one-shot=true", self->name);
    int rc = path ? hw_engine_call(engine, &(hw_engine_request){ .method = "GET", .path = path },
                                   hw_deadline_in(STATS_TIMEOUT_MS, cancel_fd), &stats, NULL)
                  : -ENOMEM;
    int64_t used_ns = hw_json_int(hw_json_get_path(stats, "cpu_stats.cpu_usage.total_usage"), 0);
    if (rc < 0 || used_ns <= 0)
        return rc < 0 ? rc : -ENODATA;
    *out_ns = used_ns;
    return 0;
}

int hw_engine_container_ping(hw_container *container, int cancel_fd, hw_error *err)
{
    return hw_engine_ping(((engine_container *)container)->backend->engine, cancel_fd, err);
}

int hw_engine_container_remove(hw_container *container, hw_error *err)
{
    engine_container *self = (engine_container *)container;
    if (!self->may_exist)
        return 0;
    /* Unread output would delay the removal, and a thread may be stuck writing input. */
    if (self->streams)
        hw_connection_hang_up(self->streams);
    self->may_exist = false; /* or it is the sweep's, and a hung engine is waited for only once */
    return hw_engine_backend_remove(self->backend, self->name, -1, err);
}

void hw_engine_container_release(hw_container *container)
{
    engine_container *self = (engine_container *)container;
    if (self->watched)
        hw_oom_watch_stop(self->backend->oom, &self->oom);
    hw_connection_free(self->streams);
    hw_json_free(container->protections);
    hw_buf_clear(&container->guest_filter);
    free(self->name);
    free(self);
}
