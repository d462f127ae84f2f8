#include "backends/oci/runtime.h"

#include <inttypes.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>

#include "base/embedded.h"
#include "base/os/file.h"

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define HYBRID_MOUNT "/sys/fs/cgroup/unified"
#define VERSION_TIMEOUT_MS 10000
#define MAX_VERSION_SIZE 4096
#define MAX_WORDS 40

static const char *const families[] = {
    [HW_OCI_CRUN] = "crun",
    [HW_OCI_RUNC] = "runc",
    [HW_OCI_RUNSC] = "runsc",
};

/* ---- Finding it ---- */

int hw_oci_find_program(const char *name, const char *folder, char **out, hw_error *err)
{
    int rc = hw_path_find_program(name, getenv("PATH"), folder, out, err);
    return rc == -ENOENT ? hw_path_find_program(name, SYSTEM_PATH, folder, out, err) : rc;
}

int hw_oci_runtime_version(const char *path, int cancel_fd, hw_buf *out, hw_error *err)
{
    hw_process_spec spec = { .argv = (const char *[]){ path, "--version", NULL },
                             .output_limit = MAX_VERSION_SIZE };
    HW_AUTO_PROCESS hw_process_result result = { 0 };
    int rc = hw_process_run(&spec, hw_deadline_in(VERSION_TIMEOUT_MS, cancel_fd), &result, err);
    const char *text = hw_buf_text(&result.output);
    hw_buf_add(out, text, strcspn(text, "\n"));
    return rc;
}

static bool find_family(const char *word, size_t size, hw_oci_family *out)
{
    for (size_t i = 0; i < HW_COUNT(families); i++)
        if (size == strlen(families[i]) && strncmp(word, families[i], size) == 0) {
            *out = (hw_oci_family)i;
            return true;
        }
    return false;
}

/* A name can lie, but then the sandbox fails the checks that follow its start. */
static int identify(const char *path, int cancel_fd, hw_oci_family *out, hw_error *err)
{
    if (find_family(basename(path), strlen(basename(path)), out))
        return 0;
    HW_AUTO_BUF hw_buf version = { 0 };
    int rc = hw_oci_runtime_version(path, cancel_fd, &version, err);
    const char *text = hw_buf_text(&version);
    if (rc == 0 && !find_family(text, strcspn(text, " "), out))
        return hw_fail(
            err, -ENOTSUP,
            "by its --version, %s is none of crun, runc and runsc; correct sandbox.runtime", path);
    return rc;
}

static int find_named(const hw_sandbox_config *config, int cancel_fd, hw_oci_runtime *out,
                      hw_error *err)
{
    HW_AUTO_FREE char *path = NULL;
    int rc = hw_oci_find_program(config->runtime, config->folder, &path, err);
    if (rc == -ENOENT)
        return hw_fail(err, rc,
                       "the runtime '%s' is not installed; install it, or set sandbox.runtime to "
                       "crun, runc, runsc or the path of one",
                       config->runtime);
    if (rc == 0)
        rc = identify(path, cancel_fd, &out->family, err);
    if (rc < 0)
        return rc;
    out->name = config->runtime;
    out->path = HW_TAKE(path);
    return 0;
}

int hw_oci_runtime_find(const hw_sandbox_config *config, int cancel_fd,
                        hw_oci_runtime out[HW_OCI_MAX_CANDIDATES], size_t *count, hw_error *err)
{
    if (config->runtime) {
        int rc = find_named(config, cancel_fd, out, err);
        *count = rc == 0;
        return rc;
    }
    *count = 0;
    for (hw_oci_family family = HW_OCI_CRUN; family <= HW_OCI_RUNC; family++) {
        char *path = NULL;
        if (hw_oci_find_program(families[family], NULL, &path, NULL) == 0)
            out[(*count)++] = (hw_oci_runtime){ family, families[family], path };
    }
    if (*count == 0)
        return hw_fail(err, -ENOENT,
                       "neither crun nor runc is installed; install one (sudo apt install crun), "
                       "or use a container engine");
    return 0;
}

/* ---- Starting it ---- */

typedef struct words {
    char *list[MAX_WORDS + 1];
    size_t count;
    bool failed;
} words;

static void words_clear(words *w)
{
    for (size_t i = 0; i < w->count; i++)
        free(w->list[i]);
}
#define AUTO_WORDS __attribute__((cleanup(words_clear)))

/* Takes `word`, which is NULL if memory ran out. */
static void adopt(words *w, char *word)
{
    w->failed |= !word;
    w->list[w->count++] = word;
}

static void add(words *w, const char *word)
{
    adopt(w, strdup(word));
}

/* Rootless, runsc sets no limit at all, so it runs inside a scope that has them. */
static int add_scope(words *argv, const hw_bundle *b, hw_error *err)
{
    const hw_hardening *h = &b->hardening;
    char *path = NULL;
    if (!b->parent->by_systemd || hw_oci_find_program("systemd-run", NULL, &path, NULL) < 0)
        return hw_fail(err, -ENOTSUP,
                       "without root, runsc can be limited only inside a systemd user session; log "
                       "in to one and unset HATCHWAY_CGROUP, or set sandbox.runtime: crun");
    adopt(argv, path);
    static const char *const flags[] = { "--user",
                                         "--scope",
                                         "--quiet",
                                         "--collect",
                                         "--slice=user.slice",
                                         "--property=MemorySwapMax=0" };
    for (size_t i = 0; i < HW_COUNT(flags); i++)
        add(argv, flags[i]);
    adopt(argv, hw_format("--unit=%s", b->name));
    adopt(argv, hw_format("--property=MemoryMax=%" PRId64, h->memory_bytes));
    adopt(argv, hw_format("--property=TasksMax=%" PRId64, h->host_tasks));
    adopt(argv, hw_format("--property=CPUQuota=%" PRId64 "%%", h->millicpus / 10));
    return 0;
}

static int make_command(words *argv, const hw_bundle *b, bool passes_pipes, hw_error *err)
{
    bool is_runsc = b->runtime->family == HW_OCI_RUNSC;
    int rc = is_runsc && b->is_rootless ? add_scope(argv, b, err) : 0;
    add(argv, b->runtime->path);
    /* Its records go with the bundle, so that one removal leaves nothing. */
    adopt(argv, hw_format("--root=%s/state", b->path));
    /* To runsc, "host" is the namespace that the bundle gives it, and not the machine's. */
    if (is_runsc)
        add(argv, b->hardening.offline ? "--network=none" : "--network=host");
    if (is_runsc && b->is_rootless) {
        add(argv, "--rootless");
        add(argv, "--ignore-cgroups");
    } else if (b->parent->by_systemd) {
        add(argv, "--systemd-cgroup");
    }
    add(argv, "run");
    adopt(argv, hw_format("--bundle=%s", b->path));
    adopt(argv, hw_format("--pid-file=%s/" HW_BUNDLE_PID, b->path));
    if (passes_pipes)
        add(argv, "--preserve-fds=2");
    add(argv, b->name);
    return rc;
}

/* With NOTIFY_SOCKET or LISTEN_FDS, a runtime would hand those to the guest. */
static void make_environment(words *env)
{
    static const char *const kept[] = { "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS" };
    add(env, "PATH=" SYSTEM_PATH);
    for (size_t i = 0; i < HW_COUNT(kept); i++)
        if (getenv(kept[i]))
            adopt(env, hw_format("%s=%s", kept[i], getenv(kept[i])));
}

/* crun refuses a host whose cgroup v1 has a v2 mount with controllers beside it. */
static bool is_hybrid(void)
{
    HW_AUTO_BUF hw_buf list = { 0 };
    return hw_file_read(HYBRID_MOUNT "/cgroup.controllers", MAX_VERSION_SIZE, &list, NULL) == 0 &&
           list.size > 0;
}

typedef struct launch {
    const hw_process_spec *spec;
    const char *covered;
    hw_child **out;
    hw_error *err;
    int rc;
} launch;

/* The mount namespace is this thread's alone, and passes to the child. */
static void *start_from_thread(void *argument)
{
    launch *l = argument;
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
        (l->covered &&
         mount("hatchway", l->covered, "tmpfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=700") < 0))
        l->rc = hw_fail_errno(l->err, "cannot give %s mounts of its own", l->spec->argv[0]);
    else
        l->rc = hw_child_start(l->spec, l->out, l->err);
    return NULL;
}

int hw_oci_start_with_own_mounts(const hw_process_spec *spec, const char *covered, hw_child **out,
                                 hw_error *err)
{
    /* An ordinary user may not unshare, and what they mount never reaches the host. */
    if (geteuid() != 0)
        return hw_child_start(spec, out, err);
    launch l = { spec, covered, out, err, 0 };
    pthread_t thread;
    int rc = hw_thread_start(start_from_thread, &l, &thread, err);
    if (rc == 0)
        pthread_join(thread, NULL);
    return rc < 0 ? rc : l.rc;
}

int hw_oci_runtime_start(const hw_bundle *bundle, const int pipes[2], hw_child **out, hw_error *err)
{
    AUTO_WORDS words argv = { 0 };
    AUTO_WORDS words env = { 0 };
    int rc = make_command(&argv, bundle, pipes, err);
    make_environment(&env);
    if (rc < 0 || argv.failed || env.failed)
        return rc < 0 ? rc : hw_fail_memory(err);
    hw_process_spec spec = {
        .argv = (const char *const *)argv.list,
        .env = (const char *const *)env.list,
        .folder = bundle->path,
        .input_is_socket = bundle->runtime->family == HW_OCI_RUNSC,
        .extra_fds = pipes,
        .extra_fd_count = pipes ? 2 : 0,
    };
    if (bundle->runtime->family != HW_OCI_CRUN || !is_hybrid())
        return hw_child_start(&spec, out, err);
    /* crun makes folders in the cover, which go with it. */
    return hw_oci_start_with_own_mounts(&spec, HYBRID_MOUNT, out, err);
}

extern const hw_embedded hw_oci_scripts[];

int hw_oci_guard_start(const hw_bundle *bundle, hw_child **out, hw_error *err)
{
    HW_AUTO_FREE char *folder = hw_cgroup_file("memory", bundle->cgroup, "");
    const char *script = hw_embedded_find(hw_oci_scripts, "guard.sh")->text;
    hw_process_spec spec = {
        .argv = (const char *[]){ "/bin/sh", "-c", script, "hatchway-guard", folder, NULL },
        .env = (const char *[]){ "PATH=" SYSTEM_PATH, NULL },
        .folder = "/",
        .outlives_us = true,
    };
    return folder ? hw_child_start(&spec, out, err) : hw_fail_memory(err);
}
