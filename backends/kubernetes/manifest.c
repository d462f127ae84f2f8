#include "backends/kubernetes/manifest.h"

#include <endian.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "backends/common/common.h"
#include "backends/seccomp/profile.h"
#include "base/digest.h"

static int add_filter(hw_json *list, const hw_json *profile, hw_error *err)
{
    HW_AUTO_BUF hw_buf program = { 0 };
    int rc = hw_seccomp_compile(profile, hw_json_key(list), &program, err);
    if (rc < 0)
        return rc;
    HW_AUTO_FREE char *text = malloc(2 * program.size + 1);
    if (!text)
        return hw_fail_memory(err);
    hw_hex_encode(program.data, program.size, text);
    return hw_json_append(list, hw_json_new_text(text)) ? 0 : hw_fail_memory(err);
}

static int add_profile(hw_json *filters, const char *path, const char *built_in, hw_error *err)
{
    HW_AUTO(hw_json) *profile = NULL;
    int rc = hw_seccomp_load(path, built_in, &profile, err);
    for (hw_json *list = hw_json_first(filters); rc == 0 && list; list = hw_json_next(list))
        rc = add_filter(list, profile, err);
    return rc;
}

int hw_order_compile_filters(const hw_sandbox_config *config, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *filters = hw_json_new_object();
    if (!hw_json_put(filters, "x86_64", hw_json_new_array()) ||
        !hw_json_put(filters, "aarch64", hw_json_new_array()))
        return hw_fail_memory(err);
    /* A filter of its own, so that it holds whatever the user's profile allows. */
    int rc = config->network == HW_NETWORK_FULL ? 0 : add_profile(filters, NULL, "offline", err);
    if (rc == 0)
        rc = add_profile(filters, config->seccomp_profile, "docker", err);
    if (rc < 0)
        return hw_wrap(err, rc, "sandbox.seccomp_profile");
    *out = HW_TAKE(filters);
    return 0;
}

hw_hardening hw_pod_hardening(const hw_sandbox_config *config, const hw_container_spec *spec)
{
    return hw_hardening_of(config, spec, HW_TASKS_BY_UID);
}

void hw_order_write(hw_buf *out, const hw_sandbox_config *config, const hw_json *filters,
                    const hw_container_spec *spec)
{
    hw_hardening h = hw_pod_hardening(config, spec);
    HW_AUTO(hw_json) *order = hw_json_new_object();
    hw_json *limits = hw_json_put(order, "limits", hw_json_new_object());
    for (size_t i = 0; i < h.rlimit_count; i++)
        hw_json_put_int(limits, h.rlimits[i].name, h.rlimits[i].value);
    hw_json_put(order, "filters", hw_json_borrow(filters));
    hw_json_put(order, "env", hw_guest_environment(config));
    hw_json_put(order, "arguments", hw_json_new_texts(spec->argv + 1));

    HW_AUTO_SECRET hw_buf text = { 0 };
    hw_json_write(&text, order);
    uint32_t size = htobe32((uint32_t)text.size);
    hw_buf_add(out, &size, sizeof size);
    hw_buf_add(out, text.data, text.size);
    out->failed |= text.failed;
}

static hw_json *put_object(hw_json *parent, const char *key)
{
    return hw_json_put(parent, key, hw_json_new_object());
}

static hw_json *put_list(hw_json *parent, const char *key)
{
    return hw_json_put(parent, key, hw_json_new_array());
}

static hw_json *add_named(hw_json *list, const char *name)
{
    hw_json *item = hw_json_append(list, hw_json_new_object());
    hw_json_put_text(item, "name", name);
    return item;
}

/* Quantities, labels and arguments are all strings. */
static hw_json *number_text(int64_t value, const char *unit)
{
    return hw_json_adopt_text(hw_format("%" PRId64 "%s", value, unit));
}

static int64_t seconds(int64_t ms)
{
    return howmany(ms, 1000);
}

static void add_metadata(const hw_sandbox_config *config, const hw_container_spec *spec,
                         const hw_owner *owner, hw_json *metadata)
{
    hw_json_put_text(metadata, "name", spec->name);
    hw_json *labels = put_object(metadata, "labels");
    hw_json_put_text(labels, HW_POD_LABEL, HW_POD_LABEL_VALUE);
    hw_json_put_text(labels, "hatchway.network",
                     config->network == HW_NETWORK_FULL ? "full" : "none");
    /* A label's value may not hold a colon, nor be this long. */
    hw_json *notes = put_object(metadata, "annotations");
    int64_t life_ms = config->kubernetes.start_timeout_ms + spec->lifetime_ms;
    hw_owner_put_labels(owner, life_ms, notes);
}

static void add_amounts(hw_json *amounts, int64_t millicpus, int64_t memory_bytes)
{
    hw_json_put(amounts, "cpu", number_text(millicpus, "m"));
    hw_json_put(amounts, "memory", number_text(memory_bytes, ""));
}

static void add_resources(const hw_hardening *h, const hw_requests_config *requests,
                          hw_json *resources)
{
    add_amounts(put_object(resources, "limits"), h->millicpus, h->memory_bytes);
    add_amounts(put_object(resources, "requests"), MIN(requests->millicpus, h->millicpus),
                MIN(requests->memory_bytes, h->memory_bytes));
}

static void add_confinement(const hw_hardening *h, hw_json *security)
{
    hw_json_put_bool(security, "runAsNonRoot", true);
    hw_json_put_int(security, "runAsUser", h->uid);
    hw_json_put_int(security, "runAsGroup", h->gid);
    hw_json_put_bool(security, "readOnlyRootFilesystem", h->read_only_root);
    hw_json_put_bool(security, "allowPrivilegeEscalation", !h->no_new_privileges);
    if (h->no_capabilities)
        hw_json_append(put_list(put_object(security, "capabilities"), "drop"),
                       hw_json_new_text("ALL"));
    /* Ours would have to be a file on every node. The launcher puts it on top of this one. */
    hw_json_put_text(put_object(security, "seccompProfile"), "type", "RuntimeDefault");
    if (!h->apparmor_profile)
        return;
    hw_json *apparmor = put_object(security, "appArmorProfile");
    hw_json_put_text(apparmor, "type", "Localhost");
    hw_json_put_text(apparmor, "localhostProfile", h->apparmor_profile);
}

static void add_volumes(const hw_hardening *h, hw_json *volumes, hw_json *mounts)
{
    for (const hw_tmpfs *t = h->tmpfs; t < h->tmpfs + h->tmpfs_count; t++) {
        hw_json *folder = put_object(add_named(volumes, t->name), "emptyDir");
        hw_json_put_text(folder, "medium", "Memory");
        hw_json_put(folder, "sizeLimit", number_text(t->bytes, ""));
        /* A volume is root's and open to all, so the guest cannot close it by its mode. */
        bool is_closed = !(t->mode & S_IWUSR);
        if (is_closed)
            hw_json_put(add_named(mounts, t->name), "mountPath",
                        hw_json_adopt_text(hw_format("/run/hatchway-%s", t->name)));
        hw_json *mount = add_named(mounts, t->name);
        hw_json_put_text(mount, "mountPath", t->path);
        if (is_closed)
            hw_json_put_bool(mount, "readOnly", true);
    }
}

static void add_container(const hw_sandbox_config *config, const hw_container_spec *spec,
                          hw_json *pod)
{
    hw_json *container = add_named(put_list(pod, "containers"), HW_POD_CONTAINER);
    hw_json_put_text(container, "image", config->image);
    hw_json_put_text(container, "workingDir", HW_GUEST_WORKSPACE);
    const char *words[] = { "python3", "-IBS", "-c",
                            hw_embedded_find(hw_kube_scripts, "keeper.py")->text };
    hw_json *command = put_list(container, "command");
    for (size_t i = 0; i < HW_COUNT(words); i++)
        hw_json_append(command, hw_json_new_text(words[i]));
    hw_json_append(command, number_text(seconds(config->kubernetes.start_timeout_ms), ""));
    /* Only the first process writes to the log, and only about its own failure. */
    hw_json_put_text(container, "terminationMessagePolicy", "FallbackToLogsOnError");
    hw_hardening h = hw_pod_hardening(config, spec);
    add_resources(&h, &config->kubernetes.requests, put_object(container, "resources"));
    add_confinement(&h, put_object(container, "securityContext"));
    add_volumes(&h, put_list(pod, "volumes"), put_list(container, "volumeMounts"));
}

static void add_placement(const hw_kubernetes_config *settings, hw_json *pod)
{
    if (settings->runtime_class)
        hw_json_put_text(pod, "runtimeClassName", settings->runtime_class);
    if (settings->node_selector)
        hw_json_put(pod, "nodeSelector", hw_json_copy(settings->node_selector));
    if (settings->tolerations)
        hw_json_put(pod, "tolerations", hw_json_copy(settings->tolerations));
    hw_json *secrets = put_list(pod, "imagePullSecrets");
    HW_JSON_EACH (name, settings->pull_secrets)
        add_named(secrets, hw_json_text(name));

    /* By itself the scheduler spreads only the pods of a controller or a Service. */
    hw_json *spread =
        hw_json_append(put_list(pod, "topologySpreadConstraints"), hw_json_new_object());
    hw_json_put_int(spread, "maxSkew", 1);
    hw_json_put_text(spread, "topologyKey", "kubernetes.io/hostname");
    hw_json_put_text(spread, "whenUnsatisfiable", "ScheduleAnyway");
    hw_json_put_text(put_object(put_object(spread, "labelSelector"), "matchLabels"), HW_POD_LABEL,
                     HW_POD_LABEL_VALUE);
}

hw_json *hw_pod_manifest(const hw_sandbox_config *config, const hw_container_spec *spec,
                         const hw_owner *owner)
{
    hw_json *manifest = hw_json_new_object();
    hw_json_put_text(manifest, "apiVersion", "v1");
    hw_json_put_text(manifest, "kind", "Pod");
    add_metadata(config, spec, owner, put_object(manifest, "metadata"));

    hw_json *pod = put_object(manifest, "spec");
    hw_json_put_text(pod, "hostname", HW_GUEST_HOSTNAME);
    hw_json_put_text(pod, "restartPolicy", "Never");
    hw_json_put_bool(pod, "automountServiceAccountToken", false);
    hw_json_put_bool(pod, "enableServiceLinks", false);
    hw_json_put_int(pod, "terminationGracePeriodSeconds", 1);
    /* The kubelet counts from before the pull, and the host from when the pod runs. */
    hw_json_put_int(pod, "activeDeadlineSeconds",
                    seconds(config->kubernetes.start_timeout_ms + spec->lifetime_ms));
    add_container(config, spec, pod);
    add_placement(&config->kubernetes, pod);
    return manifest;
}
