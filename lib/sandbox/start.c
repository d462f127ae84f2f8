/* A sandbox's start, up to the runner's `ready`, and its end. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "guest/guest.h"
#include "sandbox/fd_limit.h"
#include "sandbox/sandbox.h"

#define LAST_WORDS_SIZE 800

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
static int proof_check(const hw_sandbox *sandbox, hw_deadline deadline, hw_error *err)
{
    const hw_sandbox_config *config = sandbox->config;
    const hw_json *seen = sandbox->seen;
    hw_container *container = sandbox->container;
    hw_backend_kind backend = sandbox->host->backend->kind;
    bool is_gvisor = hw_json_is_true(hw_json_get(seen, "gvisor"));
    int rc = container->ops->confirm ? container->ops->confirm(container, is_gvisor, deadline, err)
                                     : check_kernel(backend, is_gvisor, err);
    if (rc < 0)
        return rc;
    if (!hw_json_is_true(hw_json_get(seen, "seccomp")))
        return hw_fail(err, -ENOTSUP,
                       "the sandbox has no seccomp filter, though its runtime accepted one; use a "
                       "runtime that applies it, such as runc");
    /* A limit that is on a pod, or on a scope around runsc, does not show inside gVisor. */
    if (backend != HW_BACKEND_KUBERNETES && !container->ops->confirm &&
        hw_json_int(hw_json_get(seen, "memory"), 0) > config->memory_bytes + PAGE_SLACK)
        return hw_fail(err, -ENOTSUP,
                       "the runtime has not limited the sandbox's memory to %s; register it "
                       "without --ignore-cgroups, on a host with the memory cgroup",
                       hw_size_text(config->memory_bytes).text);
    return 0;
}

/* ---- Starting ---- */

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
                       "sandbox.image, sandbox.seccomp_profile, the limits and any engine's log");
    return hw_fail(err, -EIO, "the sandbox ended as it started: %.*s", (int)size, text);
}

static int boot(hw_sandbox *sandbox, bool wants_call_pipes, hw_deadline deadline, hw_error *err)
{
    hw_container *container = sandbox->container;
    __attribute__((cleanup(hw_capture_clear))) hw_capture words = { .limit = LAST_WORDS_SIZE };
    sandbox->streams[HW_STDERR].capture = &words;
    int rc = hw_runner_send(sandbox, deadline);
    if (rc == 0 && wants_call_pipes)
        rc = container->ops->open_call_pipes(container, deadline, &sandbox->transport->pipes, err);
    if (rc == -EPIPE) /* its output will say why */
        rc = 0;
    while (rc == 0 && !sandbox->report.ready && !sandbox->report.exited && !sandbox->lost)
        rc = hw_sandbox_pump(sandbox, deadline);
    sandbox->streams[HW_STDERR].capture = NULL;
    if (rc == -ETIMEDOUT && hw_sandbox_engine_has_failed(sandbox, deadline.cancel_fd, err))
        return hw_wrap(err, rc, "the sandbox did not get ready");
    if (rc == -ETIMEDOUT)
        return hw_fail(
            err, rc, "the sandbox did not get ready within %s; sandbox.engine_timeout raises that",
            hw_duration_text(sandbox->config->engine_timeout_ms).text);
    if (rc < 0)
        return hw_fail(err, rc, "the sandbox did not get ready: %s", strerrordesc_np(-rc));
    rc = sandbox->report.ready ? 0 : explain_stillbirth(sandbox, &words, deadline.cancel_fd, err);
    const char *obstacle = sandbox->container->likely_obstacle;
    return rc == -EIO && obstacle ? hw_wrap(err, rc, "%s", obstacle) : rc;
}

/* One way to start a sandbox. */
typedef struct attempt {
    hw_transport_kind transport;
    size_t alternative;
    hw_sandbox_use use;
} attempt;

static int open_transport(hw_sandbox *sandbox, hw_transport_kind kind, const char *name, hw_id mark,
                          hw_error *err)
{
    if (kind == HW_TRANSPORT_FILES)
        return hw_files_new(name, sandbox->config, sandbox->host->watcher, &sandbox->transport,
                            err);
    return kind == HW_TRANSPORT_SOCKET
               ? hw_socket_new(name, sandbox->config, mark, &sandbox->transport, err)
               : hw_stream_new(sandbox->config, &sandbox->transport, err);
}

static int start(hw_sandbox *sandbox, attempt how, hw_control control, hw_error *err)
{
    hw_sandbox_host *host = sandbox->host;
    hw_id id;
    hw_id mark;
    int rc = hw_id_new(&id, err);
    if (rc == 0)
        rc = hw_id_new(&mark, err);
    if (rc == 0)
        rc = hw_flag_new(&sandbox->wake_fd, err);
    if (rc < 0)
        return rc;
    hw_fd_limit_make_room(sandbox->wake_fd, host->count);
    hw_sandbox_listen(sandbox, mark);

    char name[sizeof HW_SANDBOX_PREFIX + sizeof id.text];
    (void)snprintf(name, sizeof name, HW_SANDBOX_PREFIX "%s", id.text);
    rc = open_transport(sandbox, how.transport, name, mark, err);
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
        .alternative = how.alternative,
    };
    sandbox->transport->ops->equip(sandbox->transport, &spec);
    rc = host->backend->ops->start(host->backend, &spec, control, &sandbox->container, err);
    if (rc < 0)
        return rc;
    sandbox->lifetime = hw_deadline_in(sandbox->is_spare ? HW_SPARE_LIFETIME_MS : lifetime_ms, -1);
    hw_deadline deadline = hw_deadline_in(sandbox->config->engine_timeout_ms, control.cancel_fd);
    rc = boot(sandbox, spec.wants_call_pipes, deadline, err);
    if (rc == 0)
        rc = proof_check(sandbox, deadline, err);
    return rc < 0 ? rc
                  : sandbox->transport->ops->connect(sandbox->transport, sandbox->container,
                                                     deadline, err);
}

static int start_over(hw_sandbox_host *host, attempt how, hw_control control, hw_sandbox **out,
                      hw_error *err)
{
    hw_sandbox *sandbox = calloc(1, sizeof *sandbox);
    if (!sandbox)
        return hw_fail_memory(err);
    host->count++;
    sandbox->host = host;
    sandbox->is_spare = how.use == HW_SANDBOX_SPARE;
    sandbox->config = host->config;
    sandbox->wake_fd = -1;
    int rc = start(sandbox, how, control, err);
    if (rc < 0)
        (void)hw_sandbox_destroy(sandbox, NULL);
    else
        *out = sandbox;
    return rc;
}

/* Trying `files` is the test of it, so where it works the test costs nothing. */
static int start_on_best_transport(hw_sandbox_host *host, attempt how, hw_control control,
                                   hw_sandbox **out, hw_error *err)
{
    hw_transport_kind wanted = host->config->transport;
    hw_error why;
    if (wanted != HW_TRANSPORT_AUTO)
        how.transport = wanted;
    else if (host->backend->ops->open_call_pipes)
        how.transport = HW_TRANSPORT_SOCKET;
    else if (hw_sharing_is_ruled_out(&host->sharing, host->backend, &why))
        how.transport = HW_TRANSPORT_STREAM;
    else
        how.transport = HW_TRANSPORT_FILES;

    int rc = start_over(host, how, control, out, &why);
    if (rc != -EXDEV || how.transport != HW_TRANSPORT_FILES)
        return rc < 0 ? hw_fail(err, rc, "%s", why.message) : 0;
    if (wanted == HW_TRANSPORT_FILES)
        return hw_fail(
            err, rc,
            "the files transport cannot work here, as %s; set sandbox.transport to auto or stream",
            why.message);
    hw_sharing_rule_out(&host->sharing, host->backend, &why);
    how.transport = HW_TRANSPORT_STREAM;
    return start_over(host, how, control, out, err);
}

static bool is_settled(hw_sandbox_host *host, size_t *alternative)
{
    HW_LOCK(&host->mutex);
    *alternative = host->alternative;
    return host->is_settled;
}

static void settle(hw_sandbox_host *host, size_t alternative, const hw_error *why_not_first)
{
    HW_LOCK(&host->mutex);
    if (host->is_settled)
        return;
    host->is_settled = true;
    host->alternative = alternative;
    host->why_not_first = *why_not_first;
}

bool hw_sandbox_host_fell_back(hw_sandbox_host *host, hw_error *why)
{
    HW_LOCK(&host->mutex);
    if (host->alternative > 0)
        hw_error_set(why, "the first choice failed, as %s", host->why_not_first.message);
    return host->alternative > 0;
}

static int fail_after(const hw_error *earlier, int rc, const hw_error *why, hw_error *err)
{
    if (rc != -EIO || !earlier->message[0] || strcmp(earlier->message, why->message) == 0)
        return hw_fail(err, rc, "%s", why->message);
    return hw_fail(err, rc, "%.600s (and with the first choice of runtime: %.350s)", why->message,
                   earlier->message);
}

int hw_sandbox_start(hw_sandbox_host *host, hw_sandbox_use use, hw_control control,
                     hw_sandbox **out, hw_error *err)
{
    const hw_backend_ops *ops = host->backend->ops;
    attempt how = { .use = use };
    bool is_last = is_settled(host, &how.alternative) || !ops->count_alternatives;
    for (hw_error why, earlier = { "" };; earlier = why) {
        int rc = start_on_best_transport(host, how, control, out, &why);
        if (rc == 0) {
            settle(host, how.alternative, &earlier);
            return 0;
        }
        if (is_last || rc == -ECANCELED || rc == -ETIMEDOUT ||
            ++how.alternative >= ops->count_alternatives(host->backend))
            return fail_after(&earlier, rc, &why, err);
    }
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
    free(sandbox->bytecode_key);
    hw_json_free(sandbox->files.results);
    hw_inventory_clear(&sandbox->files.inventory);
    hw_fd_close(&sandbox->wake_fd);
    sandbox->host->count--;
    free(sandbox);
    return rc < 0 ? rc : transport_rc;
}
