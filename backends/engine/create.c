/* The request that creates a container: every protection that the engine applies is set here. */
#include <inttypes.h>
#include <string.h>

#include "backends/common/common.h"
#include "backends/engine/internal.h"

#define NANOCPUS_PER_MILLICPU 1000000

/* Takes `text`, which is NULL if memory ran out. */
static hw_json *adopt_text(char *text)
{
    hw_json *json = text ? hw_json_new_text(text) : NULL;
    free(text);
    return json;
}

static hw_json *list_of(const char *const *texts)
{
    hw_json *list = hw_json_new_array();
    for (; *texts; texts++)
        hw_json_append(list, hw_json_new_text(*texts));
    return list;
}

void hw_engine_add_ulimit(hw_json *host_config, const char *name, int64_t value)
{
    hw_json *limit = hw_json_append(hw_json_get(host_config, "Ulimits"), hw_json_new_object());
    hw_json_put_text(limit, "Name", name);
    hw_json_put_int(limit, "Soft", value);
    hw_json_put_int(limit, "Hard", value);
}

static void add_limits(const hw_engine_backend *self, hw_json *host)
{
    const hw_sandbox_config *config = self->config;
    hw_json_put_int(host, "Memory", config->memory_bytes);
    hw_json_put_int(host, "MemorySwap", config->memory_bytes);
    hw_json_put_int(host, "NanoCpus", config->millicpus * NANOCPUS_PER_MILLICPU);
    hw_json_put(host, "Ulimits", hw_json_new_array());
    hw_engine_add_ulimit(host, "nofile", config->open_files);
    hw_engine_add_ulimit(host, "fsize", config->max_file_bytes);
    hw_engine_add_ulimit(host, "core", 0);
    self->flavor->limit_processes(config->pids, host);
}

static void add_confinement(const hw_engine_backend *self, hw_json *host)
{
    hw_json_put_bool(host, "ReadonlyRootfs", true);
    hw_json_put(host, "CapDrop", list_of((const char *[]){ "ALL", NULL }));
    hw_json_put_text(host, "IpcMode", "private");
    if (self->runtime)
        hw_json_put_text(host, "Runtime", self->runtime);

    HW_AUTO_BUF hw_buf seccomp = { 0 };
    hw_buf_add_text(&seccomp, "seccomp=");
    hw_json_write(&seccomp, self->seccomp_profile);
    hw_json *options = hw_json_put(host, "SecurityOpt", hw_json_new_array());
    hw_json_append(options, hw_json_new_text("no-new-privileges"));
    hw_json_append(options, adopt_text(hw_buf_take(&seccomp)));
    if (self->config->apparmor_profile)
        hw_json_append(options,
                       adopt_text(hw_format("apparmor=%s", self->config->apparmor_profile)));
}

static bool is_mounted(const hw_container_spec *spec, const char *path)
{
    for (size_t i = 0; i < spec->mount_count; i++)
        if (strcmp(spec->mounts[i].target, path) == 0)
            return true;
    return false;
}

static void add_mounts(const hw_sandbox_config *config, const hw_container_spec *spec,
                       const hw_json *image, hw_json *host)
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

    hw_json_put(
        tmpfs, "/tmp",
        adopt_text(hw_format("rw,nosuid,nodev,mode=1777,size=%" PRId64, config->tmp_bytes)));
    if (spec->workspace_bytes > 0)
        hw_json_put(
            tmpfs, "/workspace",
            adopt_text(hw_format("rw,exec,nosuid,nodev,mode=1777,uid=%u,gid=%u,size=%" PRId64,
                                 spec->uid, spec->gid, spec->workspace_bytes)));
    if (spec->input_bytes > 0)
        hw_json_put(
            tmpfs, "/workspace/input",
            adopt_text(hw_format("rw,exec,nosuid,nodev,mode=555,uid=%u,gid=%u,size=%" PRId64,
                                 spec->uid, spec->gid, spec->input_bytes)));
    hw_json_put_int(host, "ShmSize", config->tmp_bytes);
}

static void add_process(const hw_sandbox_config *config, const hw_container_spec *spec,
                        hw_json *body)
{
    hw_json_put(body, "Entrypoint", list_of(spec->argv));
    hw_json_put(body, "Env", hw_guest_environment(config));
    hw_json_put(body, "User", adopt_text(hw_format("%u:%u", spec->uid, spec->gid)));
    hw_json_put_text(body, "WorkingDir", "/workspace");
    hw_json_put_text(body, "Hostname", "sandbox");
    hw_json_put(hw_json_put(body, "Healthcheck", hw_json_new_object()), "Test",
                list_of((const char *[]){ "NONE", NULL }));

    /* With StdinOnce and AutoRemove, a container whose host has died ends and goes by itself. */
    static const char *const flags[] = { "AttachStdin", "AttachStdout", "AttachStderr", "OpenStdin",
                                         "StdinOnce" };
    for (size_t i = 0; i < HW_COUNT(flags); i++)
        hw_json_put_bool(body, flags[i], true);
}

static hw_json *describe(const hw_engine_backend *self, const hw_container_spec *spec,
                         const hw_json *image, const hw_owner *owner)
{
    const hw_sandbox_config *config = self->config;
    hw_json *body = hw_json_new_object();
    hw_json_put_text(body, "Image", hw_json_get_text(image, "Id", ""));
    add_process(config, spec, body);

    hw_json *labels = hw_json_put(body, "Labels", hw_json_new_object());
    int64_t deadline_s = hw_owner_deadline_s(spec->lifetime_ms);
    hw_json_put_text(labels, HW_OWNER_LABEL, owner->text);
    hw_json_put(labels, HW_DEADLINE_LABEL, adopt_text(hw_format("%" PRId64, deadline_s)));

    hw_json *host = hw_json_put(body, "HostConfig", hw_json_new_object());
    hw_json_put_bool(host, "AutoRemove", true);
    hw_json_put_text(hw_json_put(host, "LogConfig", hw_json_new_object()), "Type", "none");
    add_limits(self, host);
    add_confinement(self, host);
    add_mounts(config, spec, image, host);

    /*
     * NetworkDisabled skips the engine's network set-up, which is over half of a start. But it also
     * leaves /etc/hosts empty, so without one of our own `localhost` would not resolve.
     */
    bool offline = config->network != HW_NETWORK_FULL;
    hw_json_put_bool(body, "NetworkDisabled", offline && is_mounted(spec, "/etc/hosts"));
    hw_json_put_text(host, "NetworkMode", offline ? "none" : "bridge");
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
                     const hw_json *image, hw_error *err)
{
    hw_owner owner;
    int rc = hw_owner_self(&owner, err);
    if (rc < 0)
        return rc;
    HW_AUTO(hw_json) *body = describe(self, spec, image, &owner);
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
