/* Removing pods: our own, and those that no owner will. */

#include "backends/common/common.h"
#include "backends/kubernetes/internal.h"
#include "backends/kubernetes/manifest.h"

#define OURS "labelSelector=" HW_POD_LABEL "%3D" HW_POD_LABEL_VALUE
#define METADATA_ONLY                                                                              \
    "Accept: application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"

typedef struct sweeper {
    hw_kube *kube;
    hw_owner self;
    int cancel_fd;
    bool ended; /* which of the two kinds of pod it is looking at */
    hw_sweep_count count;
} sweeper;

int hw_pod_delete(hw_kube *kube, const char *name, hw_deadline deadline, hw_error *err)
{
    HW_AUTO_BUF hw_buf path = { 0 };
    hw_buf_printf(&path, "%s/", kube->pods);
    hw_http_escape(&path, name);
    /* With 0 the scheduler would count on room that the node has not yet freed. */
    hw_buf_add_text(&path, "?gracePeriodSeconds=1");
    hw_kube_request request = { .method = "DELETE", .path = path.failed ? NULL : path.data };
    int rc = hw_kube_call(kube, &request, deadline, NULL, err);
    return rc == 0 || rc == -ENXIO ? 0 : hw_wrap(err, rc, "remove the pod %s", name);
}

/* A pod ends with its exec session, which is how the death of an owner elsewhere shows. */
static bool is_abandoned(const sweeper *s, const hw_json *notes)
{
    const char *label = hw_json_get_text(notes, HW_OWNER_LABEL, NULL);
    if (!label)
        return false;
    hw_owner_state owner = hw_owner_judge(&s->self, label);
    if (owner == HW_OWNER_DEAD || (s->ended && owner != HW_OWNER_ALIVE))
        return true;
    return hw_owner_deadline_has_passed(&s->self, notes);
}

static void sweep_page(sweeper *s, const hw_json *page)
{
    HW_JSON_EACH (pod, hw_json_get(page, "items")) {
        const hw_json *metadata = hw_json_get(pod, "metadata");
        const char *name = hw_json_get_text(metadata, "name", "");
        if (s->count.over || !*name || hw_json_get(metadata, "deletionTimestamp") ||
            !is_abandoned(s, hw_json_get(metadata, "annotations")))
            continue;
        hw_error why;
        int rc = hw_pod_delete(s->kube, name, hw_kube_deadline(s->kube, s->cancel_fd), &why);
        hw_sweep_count_add(&s->count, rc, &why);
    }
}

static int sweep_kind(sweeper *s, bool ended, hw_error *err)
{
    HW_AUTO_BUF hw_buf next = { 0 };
    s->ended = ended;
    do {
        HW_AUTO_FREE char *path =
            hw_format("%s?%s&fieldSelector=status.phase%sSucceeded&limit=500&continue=%s",
                      s->kube->pods, OURS, ended ? "%3D" : "%21%3D", hw_buf_text(&next));
        hw_kube_request request = { .method = "GET", .path = path, .accept = METADATA_ONLY };
        HW_AUTO(hw_json) *page = NULL;
        int rc =
            hw_kube_call(s->kube, &request, hw_kube_deadline(s->kube, s->cancel_fd), &page, err);
        if (rc < 0)
            return hw_wrap(err, rc, "list the pods");
        sweep_page(s, page);
        hw_buf_clear(&next);
        hw_http_escape(&next, hw_json_get_text(hw_json_get(page, "metadata"), "continue", ""));
    } while (next.size > 0 && !s->count.over);
    return 0;
}

int hw_kube_sweep(hw_backend *backend, hw_control control, int64_t *removed, hw_error *err)
{
    hw_kube_backend *self = (hw_kube_backend *)backend;
    int rc = hw_kube_backend_connect(self, err);
    if (rc < 0)
        return rc;
    sweeper s = { .kube = self->kube, .cancel_fd = control.cancel_fd };
    rc = hw_owner_self(&s.self, err);
    /* In this order, so that a pod which ends meanwhile is in one list or the other. */
    if (rc == 0)
        rc = sweep_kind(&s, false, err);
    if (rc == 0 && !s.count.over)
        rc = sweep_kind(&s, true, err);
    int failure = hw_sweep_count_report(&s.count, removed, err);
    return failure < 0 ? failure : rc;
}
