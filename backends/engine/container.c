/* One container, from start to removal. */
#include <endian.h>
#include <string.h>
#include <sys/param.h>

#include "backends/engine/client.h"
#include "backends/engine/internal.h"

#define READ_SIZE 65536

#define STATS_TIMEOUT_MS 3000

enum {
    FRAME_STDOUT = 1,
    FRAME_STDERR,
    FRAME_ENGINE_ERROR
};

/* libcurl cannot hand over a connection after an upgrade, so the request is written here. */
static char *upgrade_request(const hw_engine *engine, const char *container)
{
    const char *host = strstr(engine->endpoint.url, "//") + 2;
    const char *prefix = strchrnul(host, '/');
    return hw_format(
        "POST %s/v1.%d/containers/%s/attach?stream=1&stdin=1&stdout=1&stderr=1 HTTP/1.1\r\n"
        "Host: %.*s\r\nConnection: Upgrade\r\nUpgrade: tcp\r\nContent-Length: 0\r\n\r\n",
        prefix, engine->minor_version, container, (int)(prefix - host), host);
}

static int explain(const hw_engine *engine, int rc, hw_error *err)
{
    rc = hw_engine_explain_silence(engine, rc, err);
    return hw_wrap(err, rc, "attach to the container");
}

/* Attach before the container starts, or its first output is lost. */
static int hw_attach_open(const hw_engine *engine, const char *container, hw_deadline deadline,
                          hw_connection **out, hw_error *err)
{
    HW_AUTO_FREE char *request = upgrade_request(engine, container);
    if (!request)
        return hw_fail_memory(err);
    HW_AUTO(hw_connection) *connection = NULL;
    const hw_endpoint *endpoint = &engine->endpoint;
    int rc = hw_connection_open(endpoint->url, &endpoint->route, deadline, &connection, err);
    if (rc < 0)
        return explain(engine, rc, err);

    HW_AUTO_BUF hw_buf head = { 0 };
    rc = hw_connection_write(connection, request, strlen(request), deadline);
    if (rc == 0)
        rc = hw_connection_read_head(connection, deadline, &head);
    if (rc < 0) {
        hw_error_set(err, "%s", strerrordesc_np(-rc));
        return explain(engine, rc, err);
    }
    const char *text = hw_buf_text(&head);
    if (strncmp(text, "HTTP/1.1 101", 12) != 0 && strncmp(text, "HTTP/1.1 200", 12) != 0)
        return hw_fail(err, -EPROTO, "attach to the container: the engine answered %.*s",
                       (int)strcspn(text, "\r"), text);
    *out = HW_TAKE(connection);
    return 0;
}

int hw_attach_split(hw_attach_splitter *splitter, const char *data, size_t size, hw_output_fn *sink,
                    void *context)
{
    for (size_t used = 0; size > 0; data += used, size -= used) {
        if (splitter->left > 0) {
            used = MIN(size, splitter->left);
            splitter->left -= used;
            sink(context, splitter->header[0] == FRAME_STDOUT ? HW_STDOUT : HW_STDERR, data, used);
            continue;
        }
        used = MIN(size, sizeof splitter->header - splitter->header_size);
        memcpy(splitter->header + splitter->header_size, data, used);
        splitter->header_size += used;
        if (splitter->header_size < sizeof splitter->header)
            break;
        if (splitter->header[0] < FRAME_STDOUT || splitter->header[0] > FRAME_ENGINE_ERROR)
            return -EPROTO;
        uint32_t length;
        memcpy(&length, splitter->header + 4, sizeof length);
        splitter->left = be32toh(length);
        splitter->header_size = 0;
    }
    return 0;
}

typedef struct engine_container {
    hw_container base;
    hw_engine_backend *backend;
    char *name;
    bool may_exist;
    unsigned needs;   /* that it was created for */
    bool is_outdated; /* the engine turned out to have others */
    bool watched;
    hw_oom_watch oom;
    hw_oom_counter *oom_counter;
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
    rc = hw_engine_create(backend, spec, *image, self->needs, err);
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
    self->needs = self->backend->needs;
    int rc = hw_thread_start(vet, &v, &thread, err);
    if (rc < 0)
        return rc;
    rc = create_and_attach(self, spec, control, image, err);
    pthread_join(thread, NULL);
    if (v.rc < 0)
        return hw_fail(err, v.rc, "%s", v.why.message);
    self->is_outdated = rc == 0 && self->needs != self->backend->needs;
    return self->is_outdated
               ? hw_fail(
                     err, -ESTALE,
                     "the container could not be created anew for the engine's settings; try again")
               : rc;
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
    hw_error_set(err, "start the container: %s", why.message);
    const char *obstacle = self->base.likely_obstacle;
    return rc == -EREMOTEIO && obstacle ? hw_wrap(err, rc, "%s", obstacle) : rc;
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
    self->oom_counter = hw_oom_counter_new(self->backend->engine, &self->oom);
    self->base.fd = hw_connection_fd(self->streams);
    hw_json_put_text(self->base.protections, "image", hw_json_get_text(image, "Id", NULL));
    return 0;
}

static int try_to_start(hw_backend *backend, const hw_container_spec *spec, hw_control control,
                        hw_container **out, bool *try_again, hw_error *err)
{
    engine_container *self = calloc(1, sizeof *self);
    if (!self)
        return hw_fail_memory(err);
    self->base.ops = backend->ops;
    self->backend = (hw_engine_backend *)backend;

    int rc = start(self, spec, control, err);
    if (rc < 0) {
        /* If this fails too, the next sweep gets it; the first failure is the one to report. */
        *try_again = hw_engine_container_remove(&self->base, NULL) == 0 && self->is_outdated;
        hw_engine_container_release(&self->base);
        return rc;
    }
    *out = &self->base;
    return 0;
}

/* On an engine that has needs, a backend's first container is created before they are known. */
int hw_engine_container_start(hw_backend *backend, const hw_container_spec *spec,
                              hw_control control, hw_container **out, hw_error *err)
{
    bool try_again = false;
    int rc = try_to_start(backend, spec, control, out, &try_again, err);
    return try_again ? try_to_start(backend, spec, control, out, &try_again, err) : rc;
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
    engine_container *self = (engine_container *)container;
    hw_oom_counter_check(self->oom_counter);
    return self->oom.killed;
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
    hw_oom_counter_free(self->oom_counter);
    if (self->watched)
        hw_oom_watch_stop(self->backend->oom, &self->oom);
    hw_connection_free(self->streams);
    hw_json_free(container->protections);
    hw_buf_clear(&container->guest_filter);
    free(self->name);
    free(self);
}
