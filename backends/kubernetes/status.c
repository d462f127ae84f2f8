#include "backends/kubernetes/manifest.h"

#include <string.h>

#define PULL_CURE "check sandbox.image and sandbox.kubernetes.pull_secrets"

/* The kubelet would keep trying, but a run should not wait for someone to mend these. */
static const struct {
    const char *reason, *what, *cure;
} fatal_reasons[] = {
    { "ErrImagePull", "cannot pull the image", PULL_CURE },
    { "ImagePullBackOff", "cannot pull the image", PULL_CURE },
    { "ErrImageNeverPull", "does not have the image", "check sandbox.image" },
    { "InvalidImageName", "cannot read the image's name", "correct sandbox.image" },
    { "CreateContainerConfigError", "cannot create the container", "check the sandbox settings" },
    { "CreateContainerError", "cannot create the container", "check the sandbox settings" },
    { "RunContainerError", "cannot start the container", "check the sandbox settings" },
};

static const hw_json *find(const hw_json *list, const char *key, const char *value)
{
    HW_JSON_EACH (item, list)
        if (strcmp(hw_json_get_text(item, key, ""), value) == 0)
            return item;
    return NULL;
}

static bool says(const hw_json *object, const char *key, const char *value)
{
    return strcmp(hw_json_get_text(object, key, ""), value) == 0;
}

static const char *message_of(const hw_json *object)
{
    return hw_json_get_text(object, "message", "no reason is given");
}

static const hw_json *condition(const hw_json *pod, const char *type)
{
    return find(hw_json_get_path(pod, "status.conditions"), "type", type);
}

const hw_json *hw_pod_container_status(const hw_json *pod)
{
    return find(hw_json_get_path(pod, "status.containerStatuses"), "name", HW_POD_CONTAINER);
}

static const hw_json *state(const hw_json *pod, const char *name)
{
    return hw_json_get(hw_json_get(hw_pod_container_status(pod), "state"), name);
}

/* What the cluster did to it, if anything. */
static int judge_fate(const hw_json *pod, hw_error *why)
{
    const hw_json *status = hw_json_get(pod, "status");
    const hw_json *disruption = condition(pod, "DisruptionTarget");
    if (says(status, "reason", "Evicted"))
        return hw_fail(why, -EIO,
                       "the node evicted the pod: %.300s; if memory was short, raise "
                       "sandbox.kubernetes.requests.memory",
                       message_of(status));
    if (says(disruption, "status", "True"))
        return hw_fail(why, -EIO, "the pod was evicted (%s): %.300s",
                       hw_json_get_text(disruption, "reason", ""), message_of(disruption));
    if (says(status, "phase", "Failed") && hw_json_get(status, "reason"))
        return hw_fail(why, -EIO, "the node ended the pod (%s): %.300s",
                       hw_json_get_text(status, "reason", ""), message_of(status));
    if (!pod || hw_json_get_path(pod, "metadata.deletionTimestamp"))
        return hw_fail(why, -EIO, "the pod was deleted or evicted");
    if (says(state(pod, "terminated"), "reason", "OOMKilled"))
        return hw_fail(why, -ENOMEM, "the pod ran out of memory; raise sandbox.memory");
    return 0;
}

/* Only before any program has run: a program could write the message. */
static int explain_early_end(const hw_json *ended, hw_error *why)
{
    const char *message = message_of(ended);
    if (strstr(message, "python3") && strstr(message, "executable"))
        return hw_fail(why, -ENOEXEC,
                       "the image has no python3 on its PATH; name one that has in sandbox.image");
    size_t size = strlen(message);
    while (size > 0 && message[size - 1] == '\n')
        size--;
    const char *break_at = memrchr(message, '\n', size);
    const char *last = break_at ? break_at + 1 : message;
    return hw_fail(why, -EIO, "the pod ended as it started: %.*s; check sandbox.image",
                   (int)(message + size - last), last);
}

static int explain_wait(const hw_json *pod, hw_error *why)
{
    const hw_json *waiting = state(pod, "waiting");
    /* The kubelet's own limit on pulls a second passes by itself. */
    bool throttled = strstr(message_of(waiting), "pull QPS exceeded");
    for (size_t i = 0; !throttled && i < HW_COUNT(fatal_reasons); i++)
        if (says(waiting, "reason", fatal_reasons[i].reason))
            return hw_fail(why, -EIO, "the node %s: %.340s; %s", fatal_reasons[i].what,
                           message_of(waiting), fatal_reasons[i].cure);
    /* Other pods may end, or an autoscaler add a node. */
    const hw_json *scheduled = condition(pod, "PodScheduled");
    if (says(scheduled, "status", "False"))
        return hw_fail(why, -EINPROGRESS,
                       "no node can take it: %.260s; add room, or check the requests, "
                       "node_selector and tolerations of sandbox.kubernetes",
                       message_of(scheduled));
    const char *node = hw_json_get_text(hw_json_get(pod, "spec"), "nodeName", NULL);
    if (!node)
        return hw_fail(why, -EINPROGRESS, "no scheduler has looked at it; check the cluster");
    return hw_fail(why, -EINPROGRESS,
                   "the node %s is still preparing it; see the namespace's events, or raise "
                   "sandbox.kubernetes.start_timeout",
                   node);
}

int hw_pod_judge_start(const hw_json *pod, hw_error *why)
{
    int rc = judge_fate(pod, why);
    if (rc < 0)
        return rc;
    if (state(pod, "terminated"))
        return explain_early_end(state(pod, "terminated"), why);
    return state(pod, "running") ? 0 : explain_wait(pod, why);
}

int hw_pod_judge_end(const hw_json *pod, hw_error *why)
{
    int rc = judge_fate(pod, why);
    if (rc < 0)
        return rc;
    const hw_json *ended = state(pod, "terminated");
    if (!ended)
        return hw_fail(why, -EINPROGRESS, "its exec session ended, though the pod still runs");
    int64_t code = hw_json_int(hw_json_get(ended, "exitCode"), 0);
    if (code == 0)
        return hw_fail(why, -EPIPE, "its exec session ended");
    return hw_fail(why, -EIO, "its container was killed on the node (exit code %lld)",
                   (long long)code);
}

int hw_exec_explain_end(const hw_buf *status, hw_error *why)
{
    HW_AUTO(hw_json) *said = NULL;
    if (hw_json_parse(hw_buf_text(status), status->size, NULL, &said, NULL) < 0)
        return hw_fail(why, -EIO, "the connection to the pod was lost");
    if (says(said, "status", "Success") || says(said, "reason", "NonZeroExitCode"))
        return hw_fail(why, -EIO, "the runner in the pod was killed");
    return hw_fail(why, -EIO, "the connection to the pod was lost: %.300s", message_of(said));
}
