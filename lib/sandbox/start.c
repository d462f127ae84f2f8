/* A sandbox's start, up to the runner's `ready`, and its end. */
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/os/file.h"
#include "config/config.h"
#include "guest/guest.h"
#include "sandbox/sandbox.h"
#include "sandbox/transport/channel.h"
#include "sandbox/transport/files.h"
#include "sandbox/transport/transport.h"

#define LAST_WORDS_SIZE 800
/* With its run's leases, flags and a command tool's pipes. */
#define DESCRIPTORS_PER_SANDBOX 32

#define MAX_NOTE 16384

/* One file for each engine. It holds the circumstances, a line break and the reason. */
typedef struct note {
    char *path;
    hw_buf circumstances;
} note;

static void note_clear(note *n)
{
    free(n->path);
    hw_buf_clear(&n->circumstances);
}
#define AUTO_NOTE __attribute__((cleanup(note_clear)))

static bool note_init(note *n, hw_backend *backend)
{
    HW_AUTO_BUF hw_buf engine = { 0 };
    HW_AUTO_FREE char *cache = NULL;
    hw_digest name;
    struct stat mounts;
    if (!backend->ops->locate || backend->ops->locate(backend, &engine, NULL) < 0 ||
        hw_dir_xdg("XDG_CACHE_HOME", ".cache", &cache, NULL) < 0 ||
        hw_sha256(engine.data, engine.size, &name, NULL) < 0 ||
        stat("/proc/self/ns/mnt", &mounts) < 0)
        return false;
    hw_buf_printf(&n->circumstances, "%ju %u %s ", (uintmax_t)mounts.st_ino, geteuid(),
                  hw_folder_parent());
    n->path = hw_format("%s/unshared-%.32s", cache, name.hex);
    return hw_file_read("/proc/sys/kernel/random/boot_id", MAX_NOTE, &n->circumstances, NULL) ==
               0 &&
           n->path && !n->circumstances.failed;
}

static bool recall(hw_backend *backend, hw_error *why)
{
    AUTO_NOTE note n = { 0 };
    HW_AUTO_BUF hw_buf text = { 0 };
    if (!note_init(&n, backend) || hw_file_read(n.path, MAX_NOTE, &text, NULL) < 0 ||
        strncmp(hw_buf_text(&text), hw_buf_text(&n.circumstances), n.circumstances.size) != 0)
        return false;
    return hw_fail(why, true, "%s", hw_buf_text(&text) + n.circumstances.size);
}

static void set(hw_sharing *sharing, const hw_error *why)
{
    HW_LOCK(&sharing->mutex);
    sharing->consulted = true;
    sharing->ruled_out = why;
    if (why)
        sharing->why = *why;
}

bool hw_sharing_is_ruled_out(hw_sharing *sharing, hw_backend *backend, hw_error *why)
{
    pthread_mutex_lock(&sharing->mutex);
    bool consulted = sharing->consulted;
    bool ruled_out = sharing->ruled_out;
    *why = sharing->why;
    pthread_mutex_unlock(&sharing->mutex);
    if (!consulted) {
        ruled_out = recall(backend, why);
        set(sharing, ruled_out ? why : NULL);
    }
    return ruled_out;
}

void hw_sharing_rule_out(hw_sharing *sharing, hw_backend *backend, const hw_error *why)
{
    set(sharing, why);
    AUTO_NOTE note n = { 0 };
    HW_AUTO_FREE char *folder = note_init(&n, backend) ? strdup(n.path) : NULL;
    hw_buf_add_text(&n.circumstances, why->message);
    if (folder && hw_dir_create(dirname(folder), NULL) == 0)
        (void)hw_file_replace(n.path, n.circumstances.data, n.circumstances.size, NULL);
}

void hw_sharing_forget(hw_sharing *sharing, hw_backend *backend)
{
    set(sharing, NULL);
    AUTO_NOTE note n = { 0 };
    if (note_init(&n, backend))
        (void)unlink(n.path);
}

/* What an engine says of a runtime can be wrong, so each sandbox is asked what it really got. */

/* A kernel rounds a limit to its pages, which are at most this large. */
#define PAGE_SLACK 65536

static int check_kernel(hw_backend_kind backend, bool is_gvisor, hw_error *err)
{
    if (backend == HW_BACKEND_DOCKER && is_gvisor)
        return hw_fail(err, -ENOTSUP,
                       "the runtime is gVisor, which needs other limits and may ignore the seccomp "
                       "profile; set sandbox.runtime: runc, or register runsc by its path and use "
                       "--backend gvisor");
    if (backend == HW_BACKEND_GVISOR && !is_gvisor)
        return hw_fail(err, -ENOTSUP,
                       "the runtime is named runsc, but the sandbox is not under gVisor; point "
                       "sandbox.runtime at a real runsc, or use --backend docker");
    return 0;
}

/* `seen` is from the runner's `ready`, which no program has yet had the chance to forge. */
static int proof_check(const hw_sandbox_config *config, const hw_json *seen, hw_error *err)
{
    int rc = check_kernel(config->backend, hw_json_is_true(hw_json_get(seen, "gvisor")), err);
    if (rc < 0)
        return rc;
    if (!hw_json_is_true(hw_json_get(seen, "seccomp")))
        return hw_fail(err, -ENOTSUP,
                       "the sandbox has no seccomp filter, though its runtime accepted one; use a "
                       "runtime that applies it, such as runc");
    /* A pod's limit is on the pod, whose gVisor may see the node's memory. */
    if (config->backend != HW_BACKEND_KUBERNETES &&
        hw_json_int(hw_json_get(seen, "memory"), 0) > config->memory_bytes + PAGE_SLACK)
        return hw_fail(err, -ENOTSUP,
                       "the runtime has not limited the sandbox's memory to %s; register it "
                       "without --ignore-cgroups, on a host with the memory cgroup",
                       hw_size_text(config->memory_bytes).text);
    return 0;
}

/* ---- Starting ---- */

static int send_runner(hw_sandbox *sandbox, hw_deadline deadline)
{
    HW_AUTO_BUF hw_buf modules = { 0 };
    for (const hw_embedded *file = hw_guest_files; file->name; file++)
        if (strncmp(file->name, HW_GUEST_MODULE_PREFIX, strlen(HW_GUEST_MODULE_PREFIX)) == 0) {
            hw_buf_add(&modules, file->name, strcspn(file->name, "."));
            hw_buf_add_char(&modules, '\0');
            hw_buf_add(&modules, file->text, file->size + 1);
        }
    const hw_buf *filter = &sandbox->container->guest_filter;
    HW_AUTO_FREE char *filter_text = malloc(2 * filter->size + 1);
    if (!filter_text)
        return -ENOMEM;
    hw_hex_encode(filter->data, filter->size, filter_text);

    HW_AUTO(hw_json) *setup = hw_json_new_object();
    hw_json_put_int(setup, "protocol", HW_PROTOCOL_VERSION);
    hw_json_put_text(setup, "mark", sandbox->streams[HW_STDOUT].reader.mark.text);
    hw_json_put_text(setup, "transport", sandbox->transport->ops->name);
    hw_json_put_int(setup, "max_message", sandbox->config->max_message_bytes);
    hw_json_put_text(setup, "seccomp", filter_text);
    hw_json_put_bool(setup, "spare", sandbox->is_spare);
    const hw_json *preload = sandbox->config->preload;
    hw_json_put(setup, "preload", preload ? hw_json_borrow(preload) : hw_json_new_array());
    int rc = hw_channel_send(sandbox->container, HW_MESSAGE_BOOT, &modules, deadline);
    return rc < 0 ? rc : hw_sandbox_send(sandbox, setup, deadline);
}

static int explain_stillbirth(hw_sandbox *sandbox, hw_capture *words, int cancel_fd, hw_error *err)
{
    hw_error why;
    int rc = words->total == 0 ? hw_sandbox_explain_loss(sandbox, cancel_fd, &why) : 0;
    if (rc == -ENOMEM)
        return hw_fail(err, -ENOMEM, "Python cannot start within %s; raise sandbox.memory",
                       hw_size_text(sandbox->config->memory_bytes).text);
    if (rc == -EHOSTDOWN || (rc < 0 && sandbox->container->ops->explain_end))
        return hw_fail(err, rc, "%s", why.message);
    HW_AUTO(hw_json) *said = hw_capture_finish(words);
    const char *text = hw_json_text(said);
    size_t size = text ? strlen(text) : 0;
    while (size > 0 && text[size - 1] == '\n')
        size--;
    if (size == 0)
        return hw_fail(err, -EIO,
                       "the sandbox ended without a word as it started; check "
                       "sandbox.image, sandbox.seccomp_profile, the limits and the engine's log");
    return hw_fail(err, -EIO, "the sandbox ended as it started: %.*s", (int)size, text);
}

static int boot(hw_sandbox *sandbox, hw_control control, hw_error *err)
{
    __attribute__((cleanup(hw_capture_clear))) hw_capture words = { .limit = LAST_WORDS_SIZE };
    hw_deadline deadline = hw_deadline_in(sandbox->config->engine_timeout_ms, control.cancel_fd);
    sandbox->streams[HW_STDERR].capture = &words;
    int rc = send_runner(sandbox, deadline);
    if (rc == -EPIPE) /* its output will say why */
        rc = 0;
    while (rc == 0 && !sandbox->report.ready && !sandbox->report.exited && !sandbox->lost)
        rc = hw_sandbox_pump(sandbox, deadline);
    sandbox->streams[HW_STDERR].capture = NULL;
    if (rc == -ETIMEDOUT && hw_sandbox_engine_has_failed(sandbox, control.cancel_fd, err))
        return hw_wrap(err, rc, "the sandbox did not get ready");
    if (rc == -ETIMEDOUT)
        return hw_fail(
            err, rc, "the sandbox did not get ready within %s; sandbox.engine_timeout raises that",
            hw_duration_text(sandbox->config->engine_timeout_ms).text);
    if (rc < 0)
        return hw_fail(err, rc, "the sandbox did not get ready: %s", strerrordesc_np(-rc));
    rc = sandbox->report.ready ? 0 : explain_stillbirth(sandbox, &words, control.cancel_fd, err);
    const char *obstacle = sandbox->container->likely_obstacle;
    return rc == -EIO && obstacle ? hw_wrap(err, rc, "%s", obstacle) : rc;
}

static int start(hw_sandbox *sandbox, hw_sandbox_host *host, hw_transport_kind kind,
                 hw_control control, hw_error *err)
{
    hw_id id;
    hw_id mark;
    int rc = hw_id_new(&id, err);
    if (rc == 0)
        rc = hw_id_new(&mark, err);
    if (rc == 0)
        rc = hw_flag_new(&sandbox->wake_fd, err);
    if (rc < 0)
        return rc;
    hw_sandbox_listen(sandbox, mark);

    char name[sizeof HW_SANDBOX_PREFIX + sizeof id.text];
    (void)snprintf(name, sizeof name, HW_SANDBOX_PREFIX "%s", id.text);
    rc = kind == HW_TRANSPORT_STREAM
             ? hw_stream_new(sandbox->config, &sandbox->transport, err)
             : hw_files_new(name, sandbox->config, host->watcher, &sandbox->transport, err);
    if (rc < 0)
        return rc;
    const char *argv[] = {
        "python3", "-B", "-Xutf8", "-c", hw_embedded_find(hw_guest_files, "boot.py")->text, NULL,
    };
    int64_t lifetime_ms = sandbox->config->max_lifetime_ms;
    hw_container_spec spec = {
        .name = name,
        .argv = argv,
        .lifetime_ms = lifetime_ms + (sandbox->is_spare ? HW_SPARE_LIFETIME_MS : 0),
        .wake_fd = sandbox->wake_fd,
    };
    sandbox->transport->ops->equip(sandbox->transport, &spec);
    rc = host->backend->ops->start(host->backend, &spec, control, &sandbox->container, err);
    if (rc < 0)
        return rc;
    sandbox->lifetime = hw_deadline_in(sandbox->is_spare ? HW_SPARE_LIFETIME_MS : lifetime_ms, -1);
    rc = boot(sandbox, control, err);
    if (rc == 0)
        rc = proof_check(sandbox->config, sandbox->seen, err);
    return rc < 0 ? rc
                  : sandbox->transport->ops->connect(sandbox->transport, sandbox->container, err);
}

/* The usual soft limit of 1024 protects users of select(), so it stays until it is in the way. */
static void make_room(int sandboxes)
{
    struct rlimit limit;
    rlim_t wanted = (rlim_t)sandboxes * DESCRIPTORS_PER_SANDBOX;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || wanted <= limit.rlim_cur)
        return;
    limit.rlim_cur = MIN(2 * wanted, limit.rlim_max);
    (void)setrlimit(RLIMIT_NOFILE, &limit);
}

static int start_over(hw_sandbox_host *host, hw_transport_kind kind, hw_sandbox_use use,
                      hw_control control, hw_sandbox **out, hw_error *err)
{
    hw_sandbox *sandbox = calloc(1, sizeof *sandbox);
    if (!sandbox)
        return hw_fail_memory(err);
    make_room(++host->count);
    sandbox->host = host;
    sandbox->is_spare = use == HW_SANDBOX_SPARE;
    sandbox->config = host->config;
    sandbox->wake_fd = -1;
    int rc = start(sandbox, host, kind, control, err);
    if (rc < 0)
        (void)hw_sandbox_destroy(sandbox, NULL);
    else
        *out = sandbox;
    return rc;
}

/* Trying `files` is the test of it, so where it works the test costs nothing. */
int hw_sandbox_start(hw_sandbox_host *host, hw_sandbox_use use, hw_control control,
                     hw_sandbox **out, hw_error *err)
{
    hw_transport_kind wanted = host->config->transport;
    hw_error why;
    if (wanted == HW_TRANSPORT_STREAM ||
        (wanted == HW_TRANSPORT_AUTO &&
         hw_sharing_is_ruled_out(&host->sharing, host->backend, &why)))
        return start_over(host, HW_TRANSPORT_STREAM, use, control, out, err);

    int rc = start_over(host, HW_TRANSPORT_FILES, use, control, out, &why);
    if (rc != -EXDEV)
        return rc < 0 ? hw_fail(err, rc, "%s", why.message) : 0;
    if (wanted == HW_TRANSPORT_FILES)
        return hw_fail(
            err, rc,
            "the files transport cannot work here, as %s; set sandbox.transport to auto or stream",
            why.message);
    hw_sharing_rule_out(&host->sharing, host->backend, &why);
    return start_over(host, HW_TRANSPORT_STREAM, use, control, out, err);
}

int hw_sandbox_kill(hw_sandbox *sandbox, hw_error *err)
{
    sandbox->spent = true;
    return sandbox->container ? sandbox->container->ops->remove(sandbox->container, err) : 0;
}

int hw_sandbox_destroy(hw_sandbox *sandbox, hw_error *err)
{
    int rc = hw_sandbox_kill(sandbox, err);
    hw_transport *transport = sandbox->transport;
    int transport_rc = transport ? transport->ops->destroy(transport, rc < 0 ? NULL : err) : 0;
    if (sandbox->container)
        sandbox->container->ops->release(sandbox->container);
    for (size_t i = 0; i < HW_STREAM_COUNT; i++)
        hw_channel_reader_clear(&sandbox->streams[i].reader);
    hw_json_free(sandbox->report.result);
    hw_json_free(sandbox->seen);
    hw_inventory_clear(&sandbox->files.inventory);
    hw_fd_close(&sandbox->wake_fd);
    sandbox->host->count--;
    free(sandbox);
    return rc < 0 ? rc : transport_rc;
}
