/* Seeing a backend's containers gone, though descriptors run out or the engine is away. */
#include "backends/engine/internal.h"
#include "backends/engine/sweep.h"

/* For so long after one removal has got no answer, the others are not even tried. */
#define STALL_MS 3000

int hw_engine_backend_provide_for_removal(hw_engine_backend *self, hw_error *err)
{
    HW_LOCK(&self->removing);
    return hw_spares_fill(&self->spares, err);
}

static void release_spares(hw_engine_backend *self)
{
    HW_LOCK(&self->removing);
    hw_spares_release(&self->spares);
}

static void note_stall(hw_engine_backend *self)
{
    HW_LOCK(&self->removing);
    self->stalled_until_ns = hw_now_ns() + STALL_MS * HW_NS_PER_MS;
}

static bool is_stalled(hw_engine_backend *self)
{
    HW_LOCK(&self->removing);
    return hw_now_ns() < self->stalled_until_ns;
}

static void strand(hw_engine_backend *self, const char *name)
{
    HW_LOCK(&self->removing);
    if (!self->stranded)
        self->stranded = hw_json_new_array();
    hw_json_append(self->stranded, hw_json_new_text(name));
}

static hw_json *take_stranded(hw_engine_backend *self)
{
    HW_LOCK(&self->removing);
    return HW_TAKE(self->stranded);
}

static int try_to_remove(hw_engine_backend *self, const char *name, int cancel_fd, hw_error *err)
{
    /* Or a pool that closes would wait for a hung engine once for each of its sandboxes. */
    if (is_stalled(self)) {
        int rc = hw_engine_explain_silence(self->engine, -ETIMEDOUT, err);
        return hw_wrap(err, rc, "remove the container %s", name);
    }
    hw_deadline deadline = hw_engine_deadline(self->engine, cancel_fd);
    int rc = hw_engine_remove(self->engine, name, deadline, err);
    for (int tries = 0; hw_spares_should_retry(rc, &tries);) {
        release_spares(self);
        rc = hw_engine_remove(self->engine, name, deadline, err);
    }
    if (rc == -ETIMEDOUT)
        note_stall(self);
    return rc;
}

int hw_engine_backend_remove(hw_engine_backend *self, const char *name, int cancel_fd,
                             hw_error *err)
{
    int rc = try_to_remove(self, name, cancel_fd, err);
    if (rc < 0)
        strand(self, name);
    return rc;
}

static int sweep_stranded(hw_engine_backend *self, int cancel_fd, hw_error *err)
{
    HW_AUTO(hw_json) *names = take_stranded(self);
    int rc = 0;
    HW_JSON_EACH (name, names) {
        int failure = hw_engine_backend_remove(self, hw_json_text(name), cancel_fd, err);
        rc = failure < 0 ? failure : rc;
    }
    return rc;
}

int hw_engine_backend_sweep(hw_backend *backend, hw_control control, int64_t *removed,
                            hw_error *err)
{
    hw_engine_backend *self = (hw_engine_backend *)backend;
    int rc = hw_engine_backend_connect(self, control.cancel_fd, err);
    if (rc == 0)
        rc = hw_engine_sweep(self->engine, control.cancel_fd, removed, err);
    return rc < 0 ? rc : sweep_stranded(self, control.cancel_fd, err);
}
