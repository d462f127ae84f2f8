/* One pod, from start to removal. */
#include <stdio.h>
#include <string.h>

#include "backends/kubernetes/client.h"
#include "backends/kubernetes/exec.h"
#include "backends/kubernetes/internal.h"
#include "backends/kubernetes/manifest.h"
#include "base/digest.h"
#include "base/os/spares.h"

/*
 * A pod has no process limit of its own, and RLIMIT_NPROC counts a uid across the whole node. So
 * each pod gets a uid of its own, by chance, from a range in which nobody has accounts.
 */
#define FIRST_UID (UINT32_C(1) << 30)
#define UID_COUNT (UINT32_C(1) << 29)
/* The kubelet looks at its containers once a second, and reports later still. */
#define STATUS_DELAY_MS 15000

/* ---- Waiting for a pod to change ---- */

/* `pod` is NULL if there is none. -EINPROGRESS waits for the next change. */
typedef int hw_pod_judge_fn(const hw_json *pod, hw_error *why);

typedef struct hw_pod_watch {
    const char *name;
    hw_pod_judge_fn *judge;
    hw_json *pod; /* as last seen, and the caller's to free; if set, the watch starts from there */
    int verdict;  /* the latest, with its reason */
    hw_error why;
} hw_pod_watch;

/* Before a watch that has ended is taken up again. */
#define PAUSE_MS 200

static void see(hw_pod_watch *watch, hw_json *pod)
{
    hw_json_free(watch->pod);
    watch->pod = pod;
    watch->verdict = watch->judge(pod, &watch->why);
}

static int on_event(void *context, const char *line, size_t size, hw_error *err)
{
    hw_pod_watch *watch = context;
    HW_AUTO(hw_json) *event = NULL;
    int rc = hw_json_parse(line, size, NULL, &event, err);
    if (rc < 0)
        return rc;
    const char *type = hw_json_get_text(event, "type", "");
    if (strcmp(type, "ERROR") == 0)
        return hw_fail(err, -ESTALE, "the watch has expired");
    see(watch, hw_json_take(event, "object"));
    if (strcmp(type, "DELETED") == 0 && watch->verdict == -EINPROGRESS)
        see(watch, NULL);
    return watch->verdict == -EINPROGRESS ? 0 : hw_fail(err, -EALREADY, "there is a verdict");
}

static void note_version(hw_buf *version, const hw_json *object)
{
    hw_buf_clear(version);
    hw_http_escape(version,
                   hw_json_get_text(hw_json_get(object, "metadata"), "resourceVersion", ""));
}

/* A list, because a pod's own version may be too old to watch from. */
static int look(hw_pod_watch *watch, hw_kube *kube, hw_deadline deadline, hw_buf *version,
                hw_error *err)
{
    HW_AUTO_FREE char *path =
        hw_format("%s?fieldSelector=metadata.name%%3D%s", kube->pods, watch->name);
    HW_AUTO(hw_json) *list = NULL;
    int rc = hw_kube_call(kube, &(hw_kube_request){ .method = "GET", .path = path }, deadline,
                          &list, err);
    if (rc < 0)
        return rc;
    const hw_json *pod = hw_json_first(hw_json_get(list, "items"));
    see(watch, pod ? hw_json_copy(pod) : NULL);
    note_version(version, list);
    return 0;
}

static int follow(hw_pod_watch *watch, hw_kube *kube, hw_deadline deadline, const hw_buf *version,
                  hw_error *err)
{
    HW_AUTO_FREE char *path =
        hw_format("%s?watch=1&fieldSelector=metadata.name%%3D%s&resourceVersion=%s", kube->pods,
                  watch->name, hw_buf_text(version));
    hw_kube_request request = {
        .method = "GET", .path = path, .on_line = on_event, .context = watch
    };
    int rc = hw_kube_call(kube, &request, deadline, NULL, err);
    if (watch->verdict != -EINPROGRESS)
        return 0;
    if (rc == -EREMOTEIO)
        return rc;
    /* Watches break off in the ordinary course of things. The next look tells if all is well. */
    (void)hw_poll(NULL, 0, hw_deadline_within(deadline, PAUSE_MS));
    rc = hw_deadline_check(deadline);
    return rc < 0 ? hw_fail(err, rc, "%s", rc == -ECANCELED ? "cancelled" : "out of time") : 0;
}

/* 0 once there is a final verdict. */
static int pod_watch_run(hw_pod_watch *watch, hw_kube *kube, hw_deadline deadline, hw_error *err)
{
    HW_AUTO_BUF hw_buf version = { 0 };
    int rc = 0;
    watch->verdict = -EINPROGRESS;
    if (watch->pod) {
        note_version(&version, watch->pod);
        see(watch, HW_TAKE(watch->pod));
    } else {
        rc = look(watch, kube, deadline, &version, err);
    }
    while (rc == 0 && watch->verdict == -EINPROGRESS) {
        rc = follow(watch, kube, deadline, &version, err);
        if (rc == 0 && watch->verdict == -EINPROGRESS)
            rc = look(watch, kube, deadline, &version, err);
    }
    return rc;
}

/* ---- The pod ---- */

typedef struct pod {
    hw_container base;
    hw_kube_backend *backend;
    char *name;
    bool may_exist;
    hw_exec exec;
    hw_spares spares; /* for its removal */
} pod;

static int create(pod *self, const hw_container_spec *spec, hw_json **created, hw_error *err)
{
    hw_kube *kube = self->backend->kube;
    hw_owner owner;
    int rc = hw_owner_self(&owner, err);
    if (rc < 0)
        return rc;
    HW_AUTO(hw_json) *manifest = hw_pod_manifest(self->backend->config, spec, &owner);
    if (!manifest)
        return hw_fail_memory(err);
    /* Otherwise a server drops a field that it does not know, and the protection with it. */
    HW_AUTO_FREE char *path = hw_format("%s?fieldValidation=Strict", kube->pods);
    hw_kube_request request = {
        .method = "POST", .path = path, .body = manifest, .may_be_done = &self->may_exist
    };
    /* Not to be cancelled: the server would create the pod after we had tried to delete it. */
    rc = hw_kube_call(kube, &request, hw_kube_deadline(kube, -1), created, err);
    return rc < 0 ? hw_wrap(err, rc, "create the pod") : 0;
}

static int await_start(const pod *self, hw_deadline deadline, hw_json **seen, hw_error *err)
{
    const hw_kube_backend *backend = self->backend;
    hw_pod_watch watch = { .name = self->name, .judge = hw_pod_judge_start, .pod = *seen };
    int rc = pod_watch_run(&watch, backend->kube, deadline, err);
    *seen = watch.pod;
    if (rc == -ETIMEDOUT)
        return hw_fail(err, rc, "the pod did not start within %s, as %s",
                       hw_duration_text(backend->config->kubernetes.start_timeout_ms).text,
                       watch.why.message);
    if (rc < 0)
        return hw_wrap(err, rc, "wait for the pod");
    return watch.verdict < 0 ? hw_fail(err, watch.verdict, "%s", watch.why.message) : 0;
}

static int launch(pod *self, const hw_container_spec *spec, hw_deadline deadline, hw_error *err)
{
    const hw_kube_backend *backend = self->backend;
    const char *argv[] = {
        "python3", "-IBSXutf8", "-c", hw_embedded_find(hw_kube_scripts, "launcher.py")->text, NULL,
    };
    int rc = hw_exec_open(&self->exec, backend->kube, self->name, argv, deadline, err);
    if (rc < 0)
        return rc;
    self->base.fd = hw_connection_fd(self->exec.connection);
    HW_AUTO_SECRET hw_buf order = { 0 };
    hw_order_write(&order, backend->config, backend->filters, spec);
    rc = order.failed ? -ENOMEM : hw_exec_write(&self->exec, order.data, order.size, deadline);
    if (rc == 0 || rc == -EPIPE) /* its output, or the pod's status, will say why */
        return 0;
    return hw_fail(err, rc, "exec in the pod: %s", strerrordesc_np(-rc));
}

static void describe(pod *self, const hw_container_spec *spec, const hw_json *seen)
{
    const hw_sandbox_config *config = self->backend->config;
    const hw_json *placed = hw_json_get(seen, "spec");
    const char *image = hw_kubeconfig_text(hw_pod_container_status(seen), "imageID");
    char user[32];
    (void)snprintf(user, sizeof user, "%u:%u", spec->uid, spec->gid);

    hw_json *protections = self->base.protections = hw_json_new_object();
    hw_json_put_text(protections, "runtime",
                     hw_json_get_text(placed, "runtimeClassName", "default"));
    hw_json_put_text(protections, "seccomp", "guest");
    hw_json_put_text(protections, "ip_sockets",
                     config->network == HW_NETWORK_FULL ? "allowed" : "denied");
    hw_json_put_text(protections, "apparmor",
                     config->apparmor_profile ? config->apparmor_profile : "unknown");
    hw_json_put_text(protections, "user", user);
    hw_json_put_text(protections, "image", image ? image : config->image);
    hw_json_put_text(protections, "pod", self->name);
    hw_json_put_text(protections, "node", hw_json_get_text(placed, "nodeName", NULL));
    hw_hardening hardening = hw_pod_hardening(config, spec);
    hw_hardening_report(&hardening, protections);
}

static int start(pod *self, hw_container_spec spec, hw_control control, hw_error *err)
{
    hw_kube_backend *backend = self->backend;
    uint32_t chance = 0;
    self->name = strdup(spec.name);
    int rc = self->name ? hw_kube_backend_check_image(backend, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = hw_kube_backend_connect(backend, err);
    if (rc == 0)
        rc = hw_random(&chance, sizeof chance, err);
    if (rc == 0)
        rc = hw_spares_fill(&self->spares, err);
    if (rc < 0)
        return rc;
    spec.uid = spec.gid = FIRST_UID + chance % UID_COUNT;

    hw_deadline deadline =
        hw_deadline_in(backend->config->kubernetes.start_timeout_ms, control.cancel_fd);
    HW_AUTO(hw_json) *seen = NULL;
    rc = create(self, &spec, &seen, err);
    if (rc == 0)
        rc = await_start(self, deadline, &seen, err);
    if (rc == 0)
        rc = launch(self, &spec, hw_kube_deadline(backend->kube, control.cancel_fd), err);
    if (rc == 0)
        describe(self, &spec, seen);
    return rc;
}

int hw_pod_start(hw_backend *backend, const hw_container_spec *spec, hw_control control,
                 hw_container **out, hw_error *err)
{
    pod *self = malloc(sizeof *self);
    if (!self)
        return hw_fail_memory(err);
    *self = (pod){
        .base.ops = backend->ops,
        .backend = (hw_kube_backend *)backend,
        .exec.sending = PTHREAD_MUTEX_INITIALIZER,
    };
    int rc = start(self, *spec, control, err);
    if (rc < 0) {
        /* If this fails too, a sweep gets it; the first failure is the one to report. */
        (void)hw_pod_remove(&self->base, NULL);
        hw_pod_release(&self->base);
        return rc;
    }
    *out = &self->base;
    return 0;
}

int hw_pod_read(hw_container *container, hw_output_fn *sink, void *context)
{
    return hw_exec_read(&((pod *)container)->exec, sink, context);
}

int hw_pod_write(hw_container *container, const void *data, size_t size, hw_deadline deadline)
{
    return hw_exec_write(&((pod *)container)->exec, data, size, deadline);
}

/* The cluster says so only once the pod has ended: see hw_pod_explain_end(). */
bool hw_pod_out_of_memory(hw_container *container)
{
    (void)container;
    return false;
}

int hw_pod_explain_end(hw_container *container, int cancel_fd, hw_error *why)
{
    pod *self = (pod *)container;
    hw_connection_hang_up(self->exec.connection);
    hw_pod_watch watch = { .name = self->name, .judge = hw_pod_judge_end };
    int rc = pod_watch_run(&watch, self->backend->kube, hw_deadline_in(STATUS_DELAY_MS, cancel_fd),
                           NULL);
    HW_AUTO(hw_json) *last = watch.pod;
    if (rc < 0 || watch.verdict == -EPIPE)
        return hw_exec_explain_end(&self->exec.frames.status, why);
    /* The kubelet may call a pod running whose first process has just failed. */
    if (!self->exec.frames.has_output)
        return hw_pod_judge_start(last, why);
    return hw_fail(why, watch.verdict, "%s", watch.why.message);
}

int hw_pod_remove(hw_container *container, hw_error *err)
{
    pod *self = (pod *)container;
    hw_spares_release(&self->spares);
    if (!self->may_exist)
        return 0;
    /* From here on nothing in the pod can reach the gate, however long the kubelet takes. */
    if (self->exec.connection)
        hw_connection_hang_up(self->exec.connection);
    hw_kube *kube = self->backend->kube;
    int rc = hw_pod_delete(kube, self->name, hw_kube_deadline(kube, -1), err);
    for (int tries = 0; hw_spares_should_retry(rc, &tries);)
        rc = hw_pod_delete(kube, self->name, hw_kube_deadline(kube, -1), err);
    self->may_exist = rc < 0;
    return rc;
}

void hw_pod_release(hw_container *container)
{
    pod *self = (pod *)container;
    hw_exec_clear(&self->exec);
    hw_json_free(container->protections);
    free(self->name);
    free(self);
}
