/* Seeing a backend's containers gone, though descriptors run out or the engine is away. */
#include <string.h>

#include "backends/common/common.h"
#include "backends/engine/internal.h"

/* For so long after one removal has got no answer, the others are not even tried. */
#define STALL_MS 3000

/* The engine answers 200 before it waits, so a removal that fails is told only in the body. */
static int await_removal(const hw_engine *engine, const char *name, hw_deadline deadline,
                         hw_error *err)
{
    HW_AUTO_FREE char *path = hw_engine_path("/containers/", name, "/wait?condition=removed");
    HW_AUTO(hw_json) *reply = NULL;
    int rc = hw_engine_call(engine, &(hw_engine_request){ .method = "POST", .path = path },
                            deadline, &reply, err);
    const char *failure = hw_json_get_text(hw_json_get(reply, "Error"), "Message", "");
    return *failure ? hw_fail(err, -EREMOTEIO, "%s", failure) : rc;
}

int hw_engine_remove(const hw_engine *engine, const char *name, hw_deadline deadline, hw_error *err)
{
    HW_AUTO_FREE char *delete_path = hw_engine_path("/containers/", name, "?force=1&v=1");
    hw_engine_request delete = { .method = "DELETE", .path = delete_path };
    int rc = hw_engine_call(engine, &delete, deadline, NULL, err);
    /* A conflict: the engine is removing it already, because it ended by itself. */
    if (rc == -EBUSY)
        rc = await_removal(engine, name, deadline, err);
    return rc == 0 || rc == -ENXIO ? 0 : hw_wrap(err, rc, "remove the container %s", name);
}

static bool is_abandoned(const hw_owner *self, const hw_json *container)
{
    const hw_json *labels = hw_json_get(container, "Labels");
    hw_owner_state owner = hw_owner_judge(self, hw_json_get_text(labels, HW_OWNER_LABEL, ""));
    if (owner == HW_OWNER_DEAD)
        return true;
    if (owner == HW_OWNER_REBOOTED &&
        strcmp(hw_json_get_text(container, "State", ""), "exited") == 0)
        return true;
    return hw_owner_deadline_has_passed(self, labels);
}

int hw_engine_sweep(const hw_engine *engine, int cancel_fd, int64_t *removed, hw_error *err)
{
    hw_owner self;
    int rc = hw_owner_self(&self, err);
    if (rc < 0)
        return rc;
    HW_AUTO_FREE char *path = hw_engine_path(
        "/containers/json?all=1&filters=", "{\"label\":[\"" HW_OWNER_LABEL "\"]}", "");
    HW_AUTO(hw_json) *containers = NULL;
    rc = hw_engine_call(engine,
                        &(hw_engine_request){ .method = "GET", .path = path, .wants_list = true },
                        hw_engine_deadline(engine, cancel_fd), &containers, err);
    if (rc < 0)
        return rc;

    hw_sweep_count count = { 0 };
    HW_JSON_EACH (container, containers) {
        const char *id = hw_json_get_text(container, "Id", NULL);
        if (count.over || !id || !is_abandoned(&self, container))
            continue;
        hw_error why;
        rc = hw_engine_remove(engine, id, hw_engine_deadline(engine, cancel_fd), &why);
        hw_sweep_count_add(&count, rc, &why);
    }
    return hw_sweep_count_report(&count, removed, err);
}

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
