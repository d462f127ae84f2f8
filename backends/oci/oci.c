/* The `oci` backend: crun, runc or runsc, with no daemon. */
#include "backends/oci/container.h"
#include "backends/seccomp/profile.h"
#include "base/check.h"
#include "base/os/file.h"

#define MAX_SYSCTL_SIZE 64

typedef struct oci_backend {
    hw_backend base;
    const hw_sandbox_config *config;
    hw_json *seccomp_profile;
    char *image; /* an absolute path, or NULL */

    pthread_mutex_t mutex; /* guards the next three until they are set, which is for good */
    hw_oci_runtime runtimes[HW_OCI_MAX_CANDIDATES];
    size_t runtime_count;
    hw_cgroup_parent parent;
} oci_backend;

static bool is_switched_off(const char *sysctl)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    return hw_file_read(sysctl, MAX_SYSCTL_SIZE, &text, NULL) == 0 && hw_buf_text(&text)[0] == '0';
}

static int check_user_namespaces(hw_error *err)
{
    static const char *const switches[] = { "user/max_user_namespaces",
                                            "kernel/unprivileged_userns_clone" };
    for (size_t i = 0; geteuid() != 0 && i < HW_COUNT(switches); i++) {
        HW_AUTO_FREE char *path = hw_path_join("/proc/sys", switches[i]);
        if (path && is_switched_off(path))
            return hw_fail(err, -EPERM,
                           "this host lets no ordinary user make a user namespace; have %s raised "
                           "from 0, or use a container engine",
                           path);
    }
    return 0;
}

/* Until it succeeds, each start looks again: what was missing may have been installed. */
static int look_around(oci_backend *self, int cancel_fd, hw_error *err)
{
    HW_LOCK(&self->mutex);
    if (self->parent.path)
        return 0;
    HW_AUTO_FREE char *slirp = NULL;
    int rc = self->runtime_count > 0 ? 0
                                     : hw_oci_runtime_find(self->config, cancel_fd, self->runtimes,
                                                           &self->runtime_count, err);
    if (rc == 0 && self->config->network == HW_NETWORK_FULL)
        rc = hw_slirp_find(&slirp, err);
    if (rc == 0)
        rc = check_user_namespaces(err);
    return rc < 0 ? rc : hw_cgroup_find_parent(&self->parent, err);
}

static int ensure_rootfs(const oci_backend *self, hw_control control, hw_rootfs *out, hw_error *err)
{
    return hw_rootfs_ensure(self->image, self->config->packages, control.events, control.cancel_fd,
                            out, err);
}

static int start(hw_backend *backend, const hw_container_spec *spec, hw_control control,
                 hw_container **out, hw_error *err)
{
    oci_backend *self = (oci_backend *)backend;
    HW_AUTO_ROOTFS hw_rootfs rootfs = { 0 };
    int rc = look_around(self, control.cancel_fd, err);
    if (rc == 0)
        rc = ensure_rootfs(self, control, &rootfs, err);
    if (rc < 0)
        return rc;
    hw_oci_setting setting = {
        .ops = backend->ops,
        .config = self->config,
        .runtime = &self->runtimes[spec->alternative],
        .parent = &self->parent,
        .seccomp_profile = self->seccomp_profile,
    };
    return hw_oci_container_start(&setting, spec, &rootfs, out, err);
}

static size_t count_alternatives(hw_backend *backend)
{
    oci_backend *self = (oci_backend *)backend;
    HW_LOCK(&self->mutex);
    return self->parent.path ? self->runtime_count : 0;
}

static int prepare_image(hw_backend *backend, hw_control control, hw_json *report, hw_error *err)
{
    HW_AUTO_ROOTFS hw_rootfs rootfs = { 0 };
    int rc = ensure_rootfs((oci_backend *)backend, control, &rootfs, err);
    if (rc < 0)
        return rc;
    hw_json_put_text(report, "image", hw_json_get_text(rootfs.image, "name", NULL));
    hw_json_put_text(report, "id", hw_json_get_text(rootfs.image, "id", NULL));
    return 0;
}

static int inspect(hw_backend *backend, hw_control control, hw_json *checks, hw_error *err)
{
    oci_backend *self = (oci_backend *)backend;
    int rc = look_around(self, control.cancel_fd, err);
    HW_AUTO_BUF hw_buf detail = { 0 };
    hw_buf_add_text(&detail, "none is needed; installed: ");
    for (size_t i = 0; rc == 0 && i < self->runtime_count; i++) {
        hw_buf_add_text(&detail, i > 0 ? ", " : "");
        (void)hw_oci_runtime_version(self->runtimes[i].path, control.cancel_fd, &detail, NULL);
        hw_buf_printf(&detail, " (%s)", self->runtimes[i].path);
    }
    if (rc < 0)
        return rc;
    hw_check_add(checks, "engine", "ok", hw_buf_text(&detail), NULL);
    HW_AUTO_FREE char *where = hw_format(
        "v%d, in %s/%s; each limit is read back at every start", self->parent.is_v2 ? 2 : 1,
        self->parent.path, self->parent.by_systemd ? ", through the user's systemd" : "");
    hw_check_add(checks, "cgroup", "ok", where, NULL);
    return 0;
}

static int sweep(hw_backend *backend, hw_control control, int64_t *removed, hw_error *err)
{
    (void)backend;
    (void)control;
    return hw_oci_container_sweep(removed, err);
}

static void destroy(hw_backend *backend)
{
    oci_backend *self = (oci_backend *)backend;
    hw_json_free(self->seccomp_profile);
    for (size_t i = 0; i < self->runtime_count; i++)
        free(self->runtimes[i].path);
    free(self->parent.path);
    free(self->image);
    free(self);
}

static const hw_backend_ops ops = {
    .inspect = inspect,
    .prepare_image = prepare_image,
    .sweep = sweep,
    .start = start,
    .count_alternatives = count_alternatives,
    .open_call_pipes = hw_oci_container_open_call_pipes,
    .confirm = hw_oci_container_confirm,
    .read = hw_oci_container_read,
    .write = hw_oci_container_write,
    .out_of_memory = hw_oci_container_out_of_memory,
    .cpu_time = hw_oci_container_cpu_time,
    .remove = hw_oci_container_remove,
    .release = hw_oci_container_release,
    .destroy = destroy,
};

int hw_oci_new(const hw_sandbox_config *config, hw_backend **out, hw_error *err)
{
    oci_backend *self = malloc(sizeof *self);
    if (!self)
        return hw_fail_memory(err);
    *self = (oci_backend){ .base.ops = &ops, .config = config, .mutex = PTHREAD_MUTEX_INITIALIZER };
    /* Under runsc too: the other profile is for its own compiler, which we do not use. */
    int rc = hw_seccomp_load(config->seccomp_profile, "docker", &self->seccomp_profile, err);
    if (rc < 0)
        hw_error_prepend(err, "sandbox.seccomp_profile");
    else if (config->image && !(self->image = hw_path_join(config->folder, config->image)))
        rc = hw_fail_memory(err);
    if (rc < 0)
        destroy(&self->base);
    else
        *out = &self->base;
    return rc;
}
