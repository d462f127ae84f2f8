#include "backends/kubernetes/watch.h"

#include <string.h>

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

int hw_pod_watch_run(hw_pod_watch *watch, hw_kube *kube, hw_deadline deadline, hw_error *err)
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
