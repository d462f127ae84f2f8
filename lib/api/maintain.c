/* The operations that look after a runtime: its image, its leftovers, its pool and its settings. */
#include "api/operation.h"
#include "backends/image/image.h"
#include "run/runtime.h"
#include "store/approvals.h"

int hw_runtime_build_image(hw_runtime *runtime, const hw_hooks *hooks, char **image_json,
                           hw_error *err)
{
    HW_AUTO(hw_generation) *current = hw_runtime_current(runtime);
    HW_AUTO_CONTROL hw_control control = { 0 };
    HW_AUTO(hw_json) *report = hw_json_new_object();
    int rc = hw_control_init(&control, hooks, err);
    if (rc == 0)
        rc = current->sandboxes->backend->ops->prepare_image(current->sandboxes->backend, control,
                                                             report, err);
    return rc < 0 ? rc : hw_operation_return(report, image_json, err);
}

int hw_runtime_export_image(hw_runtime *runtime, const char *path, const hw_hooks *hooks,
                            char **image_json, hw_error *err)
{
    if (!runtime || !path || !*path)
        return hw_fail(err, -EINVAL, "exporting an image needs a runtime and a file's name");
    HW_AUTO(hw_generation) *current = hw_runtime_current(runtime);
    HW_AUTO_CONTROL hw_control control = { 0 };
    HW_AUTO(hw_json) *report = hw_json_new_object();
    int rc = hw_control_init(&control, hooks, err);
    if (rc == 0)
        rc = hw_image_export(current->config->sandbox.packages, path, control.events,
                             control.cancel_fd, report, err);
    return rc < 0 ? rc : hw_operation_return(report, image_json, err);
}

int hw_runtime_gc(hw_runtime *runtime, const hw_hooks *hooks, char **report_json, hw_error *err)
{
    HW_AUTO(hw_generation) *current = hw_runtime_current(runtime);
    HW_AUTO_CONTROL hw_control control = { 0 };
    hw_sweep_counts counts = { 0 };
    int rc = hw_control_init(&control, hooks, err);
    if (rc < 0)
        return rc;
    /* The state folder is tidied even when the engine is down, and the other way round. */
    int engine_rc = hw_sweep(current, control, &counts, err);
    hw_store store = hw_store_cancellable(current->store, control.cancel_fd);
    hw_error *state_err = engine_rc < 0 ? NULL : err;
    rc = hw_journal_recover(current->journal, state_err);
    if (rc == 0)
        rc = hw_tidy(current, &store, state_err);
    if (rc == 0)
        rc = hw_expire_run_folders(&store, state_err);
    if (rc == 0)
        rc = hw_approval_queue_purge(&store, current->config->state.retention_ms, state_err);
    if (rc == 0)
        rc = hw_store_empty_log(&store, state_err);
    if (engine_rc < 0 || rc < 0)
        return engine_rc < 0 ? engine_rc : rc;
    HW_AUTO(hw_json) *report = hw_json_new_object();
    hw_json_put_int(report, "containers", counts.containers);
    hw_json_put_int(report, "workspaces", counts.workspaces);
    return hw_operation_return(report, report_json, err);
}

int hw_runtime_warm(hw_runtime *runtime, const hw_hooks *hooks, hw_error *err)
{
    HW_AUTO(hw_generation) *current = hw_runtime_current(runtime);
    HW_AUTO_CONTROL hw_control control = { 0 };
    int rc = hw_control_init(&control, hooks, err);
    HW_AUTO(hw_toolset) *tools = NULL;
    if (rc == 0)
        rc = hw_toolbox_acquire(current->toolbox, control.events, control.cancel_fd, &tools, err);
    return rc < 0 ? rc : hw_pool_settle(current->pool, control.cancel_fd, err);
}

int hw_runtime_reload(hw_runtime *runtime, const hw_settings *settings, const hw_hooks *hooks,
                      hw_error *err)
{
    if (!runtime || !settings)
        return hw_fail(err, -EINVAL, "hw_runtime_reload needs a runtime and settings");
    HW_AUTO_CONTROL hw_control control = { 0 };
    HW_AUTO(hw_generation) *next = NULL;
    int rc = hw_control_init(&control, hooks, err);
    if (rc == 0)
        rc = hw_generation_prepare(runtime, settings, control.cancel_fd, &next, err);
    if (rc == 0)
        hw_generation_adopt(next);
    return rc;
}
