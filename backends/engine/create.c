/* The request that creates a container: the hardening in the Engine API's terms. */
#include <string.h>

#include "backends/common/common.h"
#include "backends/engine/internal.h"

#define NANOCPUS_PER_MILLICPU 1000000

static void add_limits(const hw_hardening *h, hw_json *host)
{
    hw_json_put_int(host, "Memory", h->memory_bytes);
    hw_json_put_int(host, "MemorySwap", h->memory_and_swap_bytes);
    hw_json_put_int(host, "NanoCpus", h->millicpus * NANOCPUS_PER_MILLICPU);
    hw_json_put_int(host, "PidsLimit", h->host_tasks);
    hw_json *ulimits = hw_json_put(host, "Ulimits", hw_json_new_array());
    for (size_t i = 0; i < h->rlimit_count; i++) {
        hw_json *limit = hw_json_append(ulimits, hw_json_new_object());
        hw_json_put_text(limit, "Name", h->rlimits[i].short_name);
        hw_json_put_int(limit, "Soft", h->rlimits[i].value);
        hw_json_put_int(limit, "Hard", h->rlimits[i].value);
    }
}

static hw_json *seccomp_option(const hw_engine_backend *self)
{
    HW_AUTO(hw_json) *adapted = NULL;
    if (self->flavor->adapt_profile) {
        adapted = hw_json_copy(self->seccomp_profile);
        self->flavor->adapt_profile(adapted);
        if (!hw_json_is_whole(adapted))
            return NULL;
    }
    HW_AUTO_BUF hw_buf seccomp = { 0 };
    hw_buf_add_text(&seccomp, "seccomp=");
    hw_json_write(&seccomp, adapted ? adapted : self->seccomp_profile);
    return hw_json_adopt_text(hw_buf_take(&seccomp));
}

static void add_confinement(const hw_engine_backend *self, const hw_hardening *h, unsigned needs,
                            hw_json *host)
{
    hw_json_put_bool(host, "ReadonlyRootfs", h->read_only_root);
    if (h->no_capabilities)
        hw_json_put(host, "CapDrop", hw_json_new_texts((const char *[]){ "ALL", NULL }));
    hw_json_put_text(host, "IpcMode", "private");
    if (self->runtime)
        hw_json_put_text(host, "Runtime", self->runtime);

    hw_json *options = hw_json_put(host, "SecurityOpt", hw_json_new_array());
    if (h->no_new_privileges)
        hw_json_append(options, hw_json_new_text("no-new-privileges"));
    hw_json_append(options, seccomp_option(self));
    if (needs & HW_NEEDS_NO_SELINUX_LABEL)
        hw_json_append(options, hw_json_new_text("label=disable"));
    if (h->apparmor_profile)
        hw_json_append(options, hw_json_adopt_text(hw_format("apparmor=%s", h->apparmor_profile)));
}

static bool is_mounted(const hw_container_spec *spec, const char *path)
{
    for (size_t i = 0; i < spec->mount_count; i++)
        if (strcmp(spec->mounts[i].target, path) == 0)
            return true;
    return false;
}

static void add_mounts(const hw_hardening *h, const hw_container_spec *spec, const hw_json *image,
                       hw_json *host)
{
    hw_json *mounts = hw_json_put(host, "Mounts", hw_json_new_array());
    for (size_t i = 0; i < spec->mount_count; i++) {
        hw_json *mount = hw_json_append(mounts, hw_json_new_object());
        hw_json_put_text(mount, "Type", "bind");
        hw_json_put_text(mount, "Source", spec->mounts[i].source);
        hw_json_put_text(mount, "Target", spec->mounts[i].target);
        hw_json_put_bool(mount, "ReadOnly", spec->mounts[i].read_only);
    }

    /* Left alone, each VOLUME of the image would be writable disk with no limit on its size. */
    hw_json *tmpfs = hw_json_put(host, "Tmpfs", hw_json_new_object());
    HW_JSON_EACH (volume, hw_json_get(hw_json_get(image, "Config"), "Volumes"))
        if (!is_mounted(spec, hw_json_key(volume)))
            hw_json_put_text(tmpfs, hw_json_key(volume), "ro,size=4096");

    for (const hw_tmpfs *t = h->tmpfs; t < h->tmpfs + h->tmpfs_count; t++)
        if (strcmp(t->path, "/dev/shm") == 0)
            hw_json_put_int(host, "ShmSize", t->bytes);
        else
            hw_json_put(tmpfs, t->path, hw_json_adopt_text(hw_tmpfs_options(t, h->uid, h->gid)));
}

static void add_process(const hw_sandbox_config *config, const hw_container_spec *spec,
                        const hw_hardening *h, hw_json *body)
{
    hw_json_put(body, "Entrypoint", hw_json_new_texts(spec->argv));
    hw_json_put(body, "Env", hw_guest_environment(config));
    hw_json_put(body, "User", hw_json_adopt_text(hw_format("%u:%u", h->uid, h->gid)));
    hw_json_put_text(body, "WorkingDir", HW_GUEST_WORKSPACE);
    hw_json_put_text(body, "Hostname", HW_GUEST_HOSTNAME);
    hw_json_put(hw_json_put(body, "Healthcheck", hw_json_new_object()), "Test",
                hw_json_new_texts((const char *[]){ "NONE", NULL }));

    /* With StdinOnce and AutoRemove, a container whose host has died ends and goes by itself. */
    static const char *const flags[] = { "AttachStdin", "AttachStdout", "AttachStderr", "OpenStdin",
                                         "StdinOnce" };
    for (size_t i = 0; i < HW_COUNT(flags); i++)
        hw_json_put_bool(body, flags[i], true);
}

static hw_json *describe(const hw_engine_backend *self, const hw_container_spec *spec,
                         const hw_json *image, unsigned needs, const hw_owner *owner)
{
    const hw_sandbox_config *config = self->config;
    hw_hardening h = hw_hardening_of(config, spec, self->flavor->task_counter);
    hw_json *body = hw_json_new_object();
    hw_json_put_text(body, "Image", hw_json_get_text(image, "Id", ""));
    add_process(config, spec, &h, body);

    hw_owner_put_labels(owner, spec->lifetime_ms,
                        hw_json_put(body, "Labels", hw_json_new_object()));

    hw_json *host = hw_json_put(body, "HostConfig", hw_json_new_object());
    hw_json_put_bool(host, "AutoRemove", true);
    hw_json_put_text(hw_json_put(host, "LogConfig", hw_json_new_object()), "Type", "none");
    add_limits(&h, host);
    add_confinement(self, &h, needs, host);
    add_mounts(&h, spec, image, host);

    /*
     * NetworkDisabled skips the engine's network set-up, which is over half of a start. But it also
     * leaves /etc/hosts empty, so without one of our own `localhost` would not resolve.
     */
    bool can_skip = is_mounted(spec, "/etc/hosts") && !(needs & HW_NEEDS_NETWORK_SETUP);
    hw_json_put_bool(body, "NetworkDisabled", h.offline && can_skip);
    hw_json_put_text(host, "NetworkMode", h.offline ? "none" : "bridge");
    /* The engine's own /etc/hosts names a container only if it has an address. */
    if (h.offline && !is_mounted(spec, "/etc/hosts"))
        hw_json_put(
            host, "ExtraHosts",
            hw_json_new_texts((const char *[]){ HW_GUEST_HOSTNAME ":" HW_GUEST_ADDRESS, NULL }));
    return body;
}

/* The engine discards a limit that it cannot enforce, and says so only in a warning. */
static int check_warnings(const hw_json *reply, hw_error *err)
{
    HW_JSON_EACH (warning, hw_json_get(reply, "Warnings")) {
        const char *text = hw_json_text(warning);
        if (text && !strstr(text, "IPv4 forwarding is disabled"))
            return hw_fail(err, -ENOTSUP, "the engine would not apply every limit: %s", text);
    }
    return 0;
}

int hw_engine_create(const hw_engine_backend *self, const hw_container_spec *spec,
                     const hw_json *image, unsigned needs, hw_error *err)
{
    hw_owner owner;
    int rc = hw_owner_self(&owner, err);
    if (rc < 0)
        return rc;
    HW_AUTO(hw_json) *body = describe(self, spec, image, needs, &owner);
    HW_AUTO_FREE char *path = hw_engine_path("/containers/create?name=", spec->name, "");
    if (!body)
        return hw_fail_memory(err);

    /* Not to be cancelled: the engine would create the container after we had looked for it. */
    HW_AUTO(hw_json) *reply = NULL;
    hw_engine_request request = { .method = "POST", .path = path, .body = body };
    rc = hw_engine_call(self->engine, &request, hw_engine_deadline(self->engine, -1), &reply, err);
    if (rc < 0 && err && strstr(err->message, "bind source path does not exist"))
        return hw_fail(err, -EXDEV, "the engine cannot see the host's folders");
    return rc < 0 ? hw_wrap(err, rc, "create the container") : check_warnings(reply, err);
}
