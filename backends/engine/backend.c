
#include "backends/engine/client.h"
#include "backends/engine/internal.h"
#include "backends/seccomp/profile.h"

static int locate(hw_backend *backend, hw_buf *out, hw_error *err)
{
    /* Not by connecting, which an engine that hangs would make a run wait for twice. */
    const char *runtime = ((hw_engine_backend *)backend)->runtime;
    hw_endpoint endpoint = { 0 };
    int rc = hw_endpoint_find(&endpoint, err);
    if (rc == 0) /* a runtime's flags also decide whether folders can be shared */
        hw_buf_printf(out, "%s %s", endpoint.address, runtime ? runtime : "");
    hw_endpoint_clear(&endpoint);
    return rc;
}

static int prepare_image(hw_backend *backend, hw_control control, hw_json *report, hw_error *err)
{
    hw_engine_backend *self = (hw_engine_backend *)backend;
    HW_AUTO(hw_json) *image = NULL;
    int rc = hw_engine_backend_connect(self, control.cancel_fd, err);
    if (rc == 0)
        rc = hw_engine_backend_image(self, control, &image, err);
    if (rc < 0)
        return rc;
    hw_json_put_text(report, "image", hw_json_get_text(image, "Name", NULL));
    hw_json_put_text(report, "id", hw_json_get_text(image, "Id", NULL));
    return 0;
}

static void destroy(hw_backend *backend)
{
    hw_engine_backend *self = (hw_engine_backend *)backend;
    hw_oom_monitor_free(self->oom);
    hw_engine_free(self->engine);
    hw_json_free(self->seccomp_profile);
    hw_json_free(self->stranded);
    hw_spares_release(&self->spares);
    free(self);
}

static const hw_backend_ops ops = {
    .inspect = hw_engine_backend_inspect,
    .locate = locate,
    .prepare_image = prepare_image,
    .sweep = hw_engine_backend_sweep,
    .start = hw_engine_container_start,
    .read = hw_engine_container_read,
    .write = hw_engine_container_write,
    .out_of_memory = hw_engine_container_out_of_memory,
    .cpu_time = hw_engine_container_cpu_time,
    .ping = hw_engine_container_ping,
    .remove = hw_engine_container_remove,
    .release = hw_engine_container_release,
    .destroy = destroy,
};

int hw_engine_backend_new(const hw_engine_flavor *flavor, const hw_sandbox_config *config,
                          hw_backend **out, hw_error *err)
{
    HW_AUTO_FREE hw_engine_backend *self = malloc(sizeof *self);
    if (!self)
        return hw_fail_memory(err);
    *self = (hw_engine_backend){
        .base.ops = &ops,
        .flavor = flavor,
        .config = config,
        .runtime = config->runtime ? config->runtime : flavor->default_runtime,
        .connecting = PTHREAD_MUTEX_INITIALIZER,
        .removing = PTHREAD_MUTEX_INITIALIZER,
    };
    int rc = hw_seccomp_load(config->seccomp_profile, flavor->seccomp_profile,
                             &self->seccomp_profile, err);
    if (rc < 0)
        return hw_wrap(err, rc, "sandbox.seccomp_profile");
    *out = &HW_TAKE(self)->base;
    return 0;
}
