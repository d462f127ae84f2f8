#include "backends/image/image.h"

#include <sys/mman.h>

static int recall(const hw_image_store *store, const char *const *packages, hw_error *err)
{
    hw_image_name name;
    return hw_image_recall(packages, &name) ? store->find(store->context, name.text, err) : -ENXIO;
}

static int build(const hw_image_store *store, const hw_stage *stage, hw_events *events,
                 hw_deadline deadline, hw_error *err)
{
    HW_AUTO(hw_image) *image = NULL;
    int rc = hw_image_survey(stage, deadline, &image, err);
    if (rc < 0)
        return rc;
    hw_image_name name = hw_image_get_name(image);
    rc = store->find_or_claim(store->context, name.text, err);
    if (rc != -ENXIO)
        return rc;

    hw_events_say(events, "progress", "building the sandbox image from %s, once",
                  hw_image_describe(image));
    HW_AUTO_FD int tar_fd = memfd_create("hatchway-image", MFD_CLOEXEC);
    if (tar_fd < 0)
        return hw_fail_errno(err, "create a file for the image");
    rc = hw_image_write(image, tar_fd, deadline, err);
    if (rc == 0)
        rc = store->add(store->context, name.text, tar_fd, deadline, err);
    return rc < 0 ? rc : store->find(store->context, name.text, err);
}

int hw_image_ensure(const hw_image_store *store, const char *const *packages, hw_events *events,
                    int cancel_fd, hw_error *err)
{
    int rc = recall(store, packages, err);
    if (rc != -ENXIO)
        return rc;
    HW_AUTO(hw_stage) *stage = NULL;
    if (packages) {
        rc = hw_stage_new(packages, events, hw_deadline_in(HW_IMAGE_TIMEOUT_MS, cancel_fd), &stage,
                          err);
        /* Whoever had the stage before us has probably built this very image. */
        if (rc < 0 || (rc = recall(store, packages, err)) != -ENXIO)
            return rc;
    }
    return build(store, stage, events, hw_deadline_in(HW_IMAGE_TIMEOUT_MS, cancel_fd), err);
}
