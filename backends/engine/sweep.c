#include "backends/engine/sweep.h"

#include <string.h>

#include "backends/common/owner.h"
#include "backends/common/sweep_count.h"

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
    return hw_owner_deadline_has_passed(hw_json_get_text(labels, HW_DEADLINE_LABEL, ""));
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
