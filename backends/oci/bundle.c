/* config.json: the hardening in the terms of the OCI runtime specification. */
#include "backends/oci/runtime.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "backends/common/common.h"
#include "backends/common/live_folder.h"
#include "backends/image/image.h"
#include "backends/seccomp/profile.h"
#include "base/os/file.h"

#define HOSTS "hosts"
#define RESOLV_CONF "resolv.conf"
#define GUEST_UMASK 022
#define USUAL_MEMLOCK (8 << 20)
#define MAX_SCORE_SIZE 64

#define TEXTS(...) hw_json_new_texts((const char *[]){ __VA_ARGS__, NULL })

static hw_json *put_object(hw_json *parent, const char *key)
{
    return hw_json_put(parent, key, hw_json_new_object());
}

static bool is_runsc(const hw_bundle *b)
{
    return b->runtime->family == HW_OCI_RUNSC;
}

/*
 * An ordinary user can map only their own id into a user namespace, and runc insists that this be
 * its root. So does slirp4netns, to confine itself. That root has no capability, and on the host is
 * still that user.
 */
void hw_bundle_guest_ids(const hw_bundle *b, uid_t *uid, gid_t *gid)
{
    bool must_be_root = b->is_rootless && !is_runsc(b) &&
                        (b->runtime->family == HW_OCI_RUNC || !b->hardening.offline);
    *uid = must_be_root ? 0 : b->hardening.uid;
    *gid = must_be_root ? 0 : b->hardening.gid;
}

/* ---- The process ---- */

/* The first of a name counts. */
static void add_variables(hw_json *env, const hw_json *more)
{
    HW_JSON_EACH (item, more) {
        const char *entry = hw_json_text(item);
        bool is_new = entry && strchr(entry, '=');
        HW_JSON_EACH (old, env)
            is_new = is_new && strncmp(hw_json_text(old), entry, strcspn(entry, "=") + 1) != 0;
        if (is_new)
            hw_json_append(env, hw_json_new_text(entry));
    }
}

static void add_rlimit(const hw_bundle *b, const hw_rlimit *wanted, hw_json *rlimits)
{
    /* A child of ours cannot have more than we may. gVisor's limits are its own. */
    struct rlimit ours;
    int64_t value = wanted->value;
    if (!is_runsc(b) && getrlimit(wanted->resource, &ours) == 0 && ours.rlim_max < (rlim_t)value)
        value = (int64_t)ours.rlim_max;
    hw_json *limit = hw_json_append(rlimits, hw_json_new_object());
    hw_json_put_text(limit, "type", wanted->name);
    hw_json_put_int(limit, "soft", value);
    hw_json_put_int(limit, "hard", value);
}

/* A guest that inherited this could not be killed for its memory. */
static bool is_spared_by_oom_killer(void)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    (void)hw_file_read("/proc/self/oom_score_adj", MAX_SCORE_SIZE, &text, NULL);
    return hw_buf_text(&text)[0] == '-';
}

static void add_process(const hw_bundle *b, const hw_container_spec *spec, const hw_rootfs *rootfs,
                        hw_json *process)
{
    const hw_hardening *h = &b->hardening;
    hw_json_put(process, "args", hw_json_new_texts(spec->argv));
    hw_json_put_text(process, "cwd", HW_GUEST_WORKSPACE);
    HW_AUTO(hw_json) *defaults = TEXTS("PATH=" HW_IMAGE_PATH, "HOSTNAME=" HW_GUEST_HOSTNAME);
    hw_json *env = hw_json_put(process, "env", hw_guest_environment(b->config));
    add_variables(env, hw_json_get(rootfs->image, "env"));
    add_variables(env, defaults);

    uid_t uid;
    gid_t gid;
    hw_bundle_guest_ids(b, &uid, &gid);
    hw_json *user = put_object(process, "user");
    hw_json_put_int(user, "uid", uid);
    hw_json_put_int(user, "gid", gid);
    hw_json_put_int(user, "umask", GUEST_UMASK);
    hw_json_put_bool(process, "noNewPrivileges", h->no_new_privileges);
    if (h->apparmor_profile)
        hw_json_put_text(process, "apparmorProfile", h->apparmor_profile);

    static const char *const sets[] = { "bounding", "effective", "inheritable", "permitted",
                                        "ambient" };
    hw_json *capabilities = h->no_capabilities ? put_object(process, "capabilities") : NULL;
    for (size_t i = 0; capabilities && i < HW_COUNT(sets); i++)
        hw_json_put(capabilities, sets[i], hw_json_new_array());

    if (is_spared_by_oom_killer())
        hw_json_put_int(process, "oomScoreAdj", 0);
    hw_json *rlimits = hw_json_put(process, "rlimits", hw_json_new_array());
    for (size_t i = 0; i < h->rlimit_count; i++)
        add_rlimit(b, &h->rlimits[i], rlimits);
    /* With no daemon in between, the guest would have whatever we were granted. */
    static const hw_rlimit privileges[] = {
        { RLIMIT_RTPRIO, "RLIMIT_RTPRIO", NULL, 0 },
        { RLIMIT_NICE, "RLIMIT_NICE", NULL, 0 },
        { RLIMIT_MEMLOCK, "RLIMIT_MEMLOCK", NULL, USUAL_MEMLOCK },
    };
    for (size_t i = 0; i < HW_COUNT(privileges) && !is_runsc(b); i++)
        add_rlimit(b, &privileges[i], rlimits);
}

/* ---- Its mounts ---- */

/* `options` has commas between them. */
static void add_mount(hw_json *mounts, const char *target, const char *type, const char *source,
                      const char *options)
{
    hw_json *mount = hw_json_append(mounts, source && options ? hw_json_new_object() : NULL);
    hw_json_put_text(mount, "destination", target);
    hw_json_put_text(mount, "type", type);
    hw_json_put_text(mount, "source", source);
    hw_json *list = hw_json_put(mount, "options", hw_json_new_array());
    for (size_t size; options && *options; options += size + (options[size] == ',')) {
        size = strcspn(options, ",");
        hw_json_append(list, hw_json_new_bytes(options, size));
    }
}

static void add_own_file(const hw_bundle *b, hw_json *mounts, const char *name, const char *target)
{
    HW_AUTO_FREE char *source = hw_path_join(b->path, name);
    add_mount(mounts, target, "bind", source, "bind,ro,nosuid,nodev,noexec");
}

static void add_mounts(const hw_bundle *b, const hw_container_spec *spec, hw_json *mounts)
{
    static const struct {
        const char *target, *type, *options;
    } system[] = {
        { "/proc", "proc", "nosuid,nodev,noexec" },
        { "/dev", "tmpfs", "nosuid,mode=755,size=65536" },
        { "/dev/pts", "devpts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620" },
        { "/sys", "sysfs", "ro,nosuid,nodev,noexec" },
        { "/sys/fs/cgroup", "cgroup", "ro,nosuid,nodev,noexec" },
    };
    /* gVisor's cgroups are its own invention, and say nothing of the limits. */
    for (size_t i = 0; i < HW_COUNT(system) - is_runsc(b); i++)
        add_mount(mounts, system[i].target, system[i].type, system[i].type, system[i].options);

    const hw_hardening *h = &b->hardening;
    uid_t uid;
    gid_t gid;
    hw_bundle_guest_ids(b, &uid, &gid);
    for (const hw_tmpfs *t = h->tmpfs; t < h->tmpfs + h->tmpfs_count; t++) {
        HW_AUTO_FREE char *options = hw_tmpfs_options(t, uid, gid);
        add_mount(mounts, t->path, "tmpfs", "tmpfs", options);
    }
    bool has_hosts = false;
    for (const hw_mount *m = spec->mounts; m && m < spec->mounts + spec->mount_count; m++) {
        add_mount(mounts, m->target, "bind", m->source,
                  m->read_only ? "bind,ro,nosuid,nodev" : "bind,rw,nosuid,nodev");
        has_hosts |= strcmp(m->target, "/etc/hosts") == 0;
    }
    if (!has_hosts)
        add_own_file(b, mounts, HOSTS, "/etc/hosts");
    if (!h->offline)
        add_own_file(b, mounts, RESOLV_CONF, "/etc/resolv.conf");
}

/* ---- The kernel's part ---- */

static void add_mapping(hw_json *kernel, const char *key, int64_t inside, int64_t outside)
{
    hw_json *mapping =
        hw_json_append(hw_json_put(kernel, key, hw_json_new_array()), hw_json_new_object());
    hw_json_put_int(mapping, "containerID", inside);
    hw_json_put_int(mapping, "hostID", outside);
    hw_json_put_int(mapping, "size", 1);
}

static void add_namespaces(const hw_bundle *b, hw_json *kernel)
{
    static const char *const types[] = {
        "pid", "network", "ipc", "uts", "mount", "cgroup", "user"
    };
    /* Rootless, runsc makes its own. */
    bool maps_user = b->is_rootless && !is_runsc(b);
    hw_json *namespaces = hw_json_put(kernel, "namespaces", hw_json_new_array());
    for (size_t i = 0; i < HW_COUNT(types) - !maps_user; i++)
        hw_json_put_text(hw_json_append(namespaces, hw_json_new_object()), "type", types[i]);
    if (!maps_user)
        return;
    uid_t uid;
    gid_t gid;
    hw_bundle_guest_ids(b, &uid, &gid);
    add_mapping(kernel, "uidMappings", uid, geteuid());
    add_mapping(kernel, "gidMappings", gid, getegid());
}

static void add_resources(const hw_bundle *b, hw_json *kernel)
{
    const hw_hardening *h = &b->hardening;
    /* To systemd: a slice, and the two parts of the scope's name. */
    size_t prefix = strcspn(b->name, "-");
    hw_json_put(kernel, "cgroupsPath",
                b->parent->by_systemd
                    ? hw_json_adopt_text(hw_format("user.slice:%.*s:%s", (int)prefix, b->name,
                                                   b->name + prefix + 1))
                    : hw_json_new_text(b->cgroup));
    hw_json *resources = put_object(kernel, "resources");
    hw_json *memory = put_object(resources, "memory");
    hw_json_put_int(memory, "limit", h->memory_bytes);
    hw_json_put_int(memory, "swap", h->memory_and_swap_bytes);
    hw_json *cpu = put_object(resources, "cpu");
    hw_json_put_int(cpu, "period", HW_CPU_PERIOD_US);
    hw_json_put_int(cpu, "quota", h->millicpus * HW_CPU_PERIOD_US / 1000);
    hw_json_put_int(put_object(resources, "pids"), "limit", h->host_tasks);
    if (b->is_rootless)
        return;
    /* The runtime then allows the few, such as /dev/null, that it makes. */
    hw_json *rule = hw_json_append(hw_json_put(resources, "devices", hw_json_new_array()),
                                   hw_json_new_object());
    hw_json_put_bool(rule, "allow", false);
    hw_json_put_text(rule, "access", "rwm");
}

/* What an engine hides, or closes, of the host's kernel. */
static void add_masks(hw_json *kernel)
{
    hw_json_put(kernel, "maskedPaths",
                TEXTS("/proc/acpi", "/proc/asound", "/proc/interrupts", "/proc/kcore", "/proc/keys",
                      "/proc/latency_stats", "/proc/sched_debug", "/proc/scsi", "/proc/timer_list",
                      "/proc/timer_stats", "/sys/devices/virtual/powercap", "/sys/firmware"));
    hw_json_put(kernel, "readonlyPaths",
                TEXTS("/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"));
}

/*
 * crun gives the guest the very pipes from which we read its output. A splice into one holds the
 * pipe's lock for as long as it waits, and would stop the thread that keeps the program's time.
 * Callers of these fall back on EINVAL. It goes before the filter, whatever the profile says.
 */
static void refuse_splicing(hw_buf *filter)
{
    static const struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_splice, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sendfile, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
    };
    hw_buf_add(filter, code, sizeof code);
}

/*
 * runsc ignores a profile. crun would compile it anew at each start, and refuse calls that are too
 * new for its libseccomp with EPERM, on which no C library falls back.
 */
static int add_seccomp(const hw_bundle *b, const hw_json *profile, hw_json *config,
                       hw_buf *guest_filter, hw_error *err)
{
    struct utsname host = { 0 };
    (void)uname(&host);
    if (is_runsc(b))
        return hw_seccomp_compile_once(profile, host.machine, guest_filter, err);
    if (b->runtime->family == HW_OCI_RUNC) {
        hw_json *seccomp = NULL;
        int rc = hw_seccomp_to_oci(profile, host.machine, &seccomp, err);
        hw_json_put(hw_json_get(config, "linux"), "seccomp", seccomp);
        return rc;
    }
    HW_AUTO_BUF hw_buf filter = { 0 };
    HW_AUTO_BUF hw_buf compiled = { 0 };
    HW_AUTO_BUF hw_buf text = { 0 };
    int rc = hw_seccomp_compile_once(profile, host.machine, &compiled, err);
    refuse_splicing(&filter);
    hw_buf_add(&filter, compiled.data, compiled.size);
    text.failed = filter.failed;
    hw_base64_encode(&text, filter.data, filter.size);
    hw_json_put(hw_json_get(config, "annotations"), "run.oci.seccomp_bpf_data",
                hw_json_adopt_text(hw_buf_take(&text)));
    return rc;
}

static hw_json *describe(const hw_bundle *b, const hw_container_spec *spec, const hw_rootfs *rootfs)
{
    hw_json *config = hw_json_new_object();
    hw_json_put_text(config, "ociVersion", "1.0.2");
    hw_json_put_text(config, "hostname", HW_GUEST_HOSTNAME);
    hw_json *root = put_object(config, "root");
    hw_json_put_text(root, "path", rootfs->path);
    hw_json_put_bool(root, "readonly", b->hardening.read_only_root);
    add_process(b, spec, rootfs, put_object(config, "process"));
    add_mounts(b, spec, hw_json_put(config, "mounts", hw_json_new_array()));
    hw_json *annotations = put_object(config, "annotations");
    /* Or a scope in which something was killed for memory would stay, as failed. */
    if (b->parent->by_systemd)
        hw_json_put_text(annotations, "org.systemd.property.CollectMode", "'inactive-or-failed'");

    hw_json *kernel = put_object(config, "linux");
    add_namespaces(b, kernel);
    add_resources(b, kernel);
    if (is_runsc(b))
        return config;
    add_masks(kernel);
    hw_json_put_text(put_object(kernel, "sysctl"), "net.ipv4.ip_unprivileged_port_start", "0");
    return config;
}

static int write_file(int folder_fd, const char *name, const char *text, hw_error *err)
{
    HW_AUTO_FD int fd = openat(folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    int rc = fd < 0 || fchmod(fd, 0644) < 0 ? -errno : hw_fd_write_all(fd, text, strlen(text));
    errno = -rc;
    if (rc == -ENOSPC)
        return hw_live_folder_fail_full(err);
    return rc < 0 ? hw_fail_errno(err, "cannot write the bundle") : 0;
}

int hw_bundle_write(const hw_bundle *bundle, int folder_fd, const hw_container_spec *spec,
                    const hw_rootfs *rootfs, const hw_json *seccomp_profile, hw_buf *guest_filter,
                    hw_error *err)
{
    HW_AUTO(hw_json) *config = describe(bundle, spec, rootfs);
    int rc = add_seccomp(bundle, seccomp_profile, config, guest_filter, err);
    if (rc < 0)
        return hw_wrap(err, rc, "sandbox.seccomp_profile");
    HW_AUTO_FREE char *text = hw_json_print(config);
    const char *const files[][2] = {
        { HW_BUNDLE_CGROUP, bundle->cgroup }, /* for a sweep */
        { "config.json", text },
        { HOSTS, HW_GUEST_HOSTS },
        { RESOLV_CONF, HW_GUEST_RESOLV_CONF },
    };
    rc = text ? 0 : hw_fail_memory(err);
    for (size_t i = 0; rc == 0 && i < HW_COUNT(files); i++)
        rc = write_file(folder_fd, files[i][0], files[i][1], err);
    return rc;
}
