/* Connecting to the engine, and finding out whether it can give every protection. */
#include <string.h>

#include "backends/engine/client.h"
#include "backends/engine/internal.h"
#include "backends/seccomp/profile.h"
#include "base/check.h"

static bool is_connected(hw_engine_backend *self)
{
    HW_LOCK(&self->connecting);
    return self->engine;
}

int hw_engine_backend_connect(hw_engine_backend *self, int cancel_fd, hw_error *err)
{
    /* Outside the lock, or runs would wait for a hung engine one after another. */
    HW_AUTO(hw_engine) *engine = NULL;
    int64_t timeout_ms = self->config->engine_timeout_ms;
    int rc = is_connected(self) ? 0 : hw_engine_connect(timeout_ms, cancel_fd, &engine, err);
    if (rc < 0)
        return rc;
    HW_LOCK(&self->connecting);
    if (!self->engine)
        self->engine = HW_TAKE(engine);
    return self->oom ? 0 : hw_oom_monitor_new(self->engine, &self->oom, err);
}

int hw_engine_backend_image(hw_engine_backend *self, hw_control control, hw_json **out,
                            hw_error *err)
{
    /* Another run may hold this lock for a whole pull, which must not keep us from cancelling. */
    if (hw_long_lock_take(&self->fetching_image, hw_deadline_never(control.cancel_fd)) < 0)
        return hw_fail(err, -ECANCELED, "cancelled");
    int rc = hw_engine_image_ensure(self->engine, self->config, control, out, err);
    hw_long_lock_release(&self->fetching_image);
    return rc;
}

static int fetch_info(const hw_engine_backend *self, int cancel_fd, hw_engine_info **out,
                      hw_error *err)
{
    return hw_engine_call(self->engine, &(hw_engine_request){ .method = "GET", .path = "/info" },
                          hw_engine_deadline(self->engine, cancel_fd), out, err);
}

static const char *runtime_in_use(const hw_engine_backend *self, const hw_engine_info *info)
{
    return self->runtime ? self->runtime : hw_json_get_text(info, "DefaultRuntime", "runc");
}

static int vet_runtime(const hw_engine_backend *self, const hw_engine_info *info,
                       hw_seccomp_applier *out, hw_error *err)
{
    const char *cure = self->flavor->missing_runtime_cure;
    if (self->runtime && !hw_engine_info_has_runtime(info, self->runtime))
        return hw_fail(err, -ENOTSUP, "the engine has no runtime '%s'; %s", self->runtime,
                       cure ? cure : "register it, or correct sandbox.runtime");
    if (self->config->apparmor_profile && !hw_engine_info_has_security(info, "apparmor"))
        return hw_fail(err, -ENOTSUP,
                       "sandbox.apparmor_profile is set, but the engine does not offer AppArmor; "
                       "enable it there, or remove the setting");
    return self->flavor->vet(info, runtime_in_use(self, info), out, err);
}

static const char *apparmor_in_force(const hw_engine_backend *self, const hw_engine_info *info)
{
    if (!hw_engine_info_has_security(info, "apparmor") ||
        hw_engine_info_runtime_is_runsc(info, runtime_in_use(self, info)))
        return "unavailable";
    return self->config->apparmor_profile ? self->config->apparmor_profile : "docker-default";
}

static int vet_mounts(const hw_engine_info *info, const hw_container_spec *spec, hw_error *err)
{
    bool rootless = hw_engine_info_has_security(info, "rootless");
    if (spec->mount_count > 0 && (rootless || hw_engine_info_has_security(info, "userns")))
        return hw_fail(err, -EXDEV, "the engine %s, so the guest's uid is not the host's",
                       rootless ? "is rootless" : "remaps users");
    return 0;
}

static unsigned needs_of(const hw_engine_info *info, const char *runtime)
{
    if (!hw_engine_info_runtime_is_runsc(info, runtime))
        return 0;
    unsigned needs = 0;
    /* runc brings up the loopback of a new namespace. runsc takes it as the engine left it. */
    if (!hw_engine_info_runtime_is_offline(info, runtime))
        needs |= HW_NEEDS_NETWORK_SETUP;
    /* runsc refuses a container that has a label. */
    if (hw_engine_info_has_security(info, "selinux"))
        needs |= HW_NEEDS_NO_SELINUX_LABEL;
    return needs;
}

/*
 * The snap's own AppArmor profile cannot change into a container's under no-new-privileges, so the
 * first exec fails. That is not refused beforehand, as it depends on the kernel and the snap.
 */
static const char *likely_obstacle(const hw_engine_info *info, const char *runtime)
{
    if (!hw_engine_info_is_snap(info) || !hw_engine_info_has_security(info, "apparmor") ||
        hw_engine_info_runtime_is_runsc(info, runtime))
        return NULL;
    return "Docker from a snap is known to start nothing under no-new-privileges; install it from "
           "apt instead, or set sandbox.backend: oci";
}

int hw_engine_backend_vet(hw_engine_backend *self, const hw_container_spec *spec, int cancel_fd,
                          hw_container *container, hw_error *err)
{
    HW_AUTO(hw_json) *info = NULL;
    hw_seccomp_applier applier = HW_SECCOMP_BY_GUEST;
    int rc = fetch_info(self, cancel_fd, &info, err);
    if (rc == 0)
        rc = vet_runtime(self, info, &applier, err);
    if (rc == 0)
        rc = hw_engine_info_check_limits(info, err);
    if (rc == 0)
        rc = vet_mounts(info, spec, err);
    if (rc == 0 && applier == HW_SECCOMP_BY_GUEST)
        rc = hw_seccomp_compile_once(self->seccomp_profile,
                                     hw_json_get_text(info, "Architecture", ""),
                                     &container->guest_filter, err);
    if (rc < 0)
        return rc;

    self->needs = needs_of(info, runtime_in_use(self, info));
    container->likely_obstacle = likely_obstacle(info, runtime_in_use(self, info));
    hw_json *protections = container->protections = hw_json_new_object();
    hw_json_put_text(protections, "runtime", runtime_in_use(self, info));
    hw_json_put_text(protections, "seccomp", applier == HW_SECCOMP_BY_GUEST ? "guest" : "engine");
    hw_json_put_text(protections, "apparmor", apparmor_in_force(self, info));
    hw_hardening hardening = hw_hardening_of(self->config, spec, self->flavor->task_counter);
    hw_hardening_report(&hardening, protections);
    return 0;
}

static void describe_engine(const hw_engine_backend *self, const hw_engine_info *info,
                            hw_json *checks)
{
    HW_AUTO_BUF hw_buf detail = { 0 };
    hw_buf_printf(&detail, "version %s at %s, API 1.%d, cgroup v%s; runtimes:",
                  hw_json_get_text(info, "ServerVersion", "unknown"),
                  self->engine->endpoint.address, self->engine->minor_version,
                  hw_json_get_text(info, "CgroupVersion", "1"));
    HW_JSON_EACH (runtime, hw_json_get(info, "Runtimes"))
        if (!strstr(hw_json_key(runtime), "io.containerd."))
            hw_buf_printf(&detail, " %s", hw_json_key(runtime));
    hw_check_add(checks, "engine", "ok", hw_buf_text(&detail), NULL);
}

int hw_engine_backend_inspect(hw_backend *backend, hw_control control, hw_json *checks,
                              hw_error *err)
{
    hw_engine_backend *self = (hw_engine_backend *)backend;
    HW_AUTO(hw_json) *info = NULL;
    int rc = hw_engine_backend_connect(self, control.cancel_fd, err);
    if (rc == 0)
        rc = fetch_info(self, control.cancel_fd, &info, err);
    if (rc < 0)
        return rc;
    describe_engine(self, info, checks);

    hw_seccomp_applier applier;
    rc = vet_runtime(self, info, &applier, err);
    if (rc < 0)
        return rc;
    hw_check_add(checks, "runtime", "ok", runtime_in_use(self, info), NULL);
    return hw_engine_info_check_limits(info, err);
}
