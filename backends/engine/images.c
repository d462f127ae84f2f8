#include "backends/engine/images.h"

#include <string.h>
#include <sys/mman.h>

#include "backends/engine/credentials.h"
#include "backends/image/image.h"

#define TRANSFER_TIMEOUT_MS (INT64_C(30) * 60 * 1000)
#define PROGRESS_INTERVAL_NS (100 * HW_NS_PER_MS)

typedef struct progress {
    hw_events *events;
    const char *verb;
    const char *image;
    int64_t next_ns;
} progress;

static void report_progress(void *context, const hw_json *message)
{
    progress *p = context;
    const hw_json *detail = hw_json_get(message, "progressDetail");
    int64_t total = hw_json_int(hw_json_get(detail, "total"), 0);
    if (total <= 0 || hw_now_ns() < p->next_ns)
        return;
    p->next_ns = hw_now_ns() + PROGRESS_INTERVAL_NS;
    hw_events_say(p->events, "progress", "%s %s: %s %s, %lld of %lld KiB", p->verb, p->image,
                  hw_json_get_text(message, "status", ""), hw_json_get_text(message, "id", ""),
                  (long long)hw_json_int(hw_json_get(detail, "current"), 0) / 1024,
                  (long long)total / 1024);
}

static int inspect(const hw_engine *engine, const char *name, hw_control control, hw_json **out,
                   hw_error *err)
{
    HW_AUTO_FREE char *path = hw_engine_path("/images/", name, "/json");
    int rc = hw_engine_call(engine, &(hw_engine_request){ .method = "GET", .path = path },
                            hw_engine_deadline(engine, control.cancel_fd), out, err);
    if (rc == 0)
        hw_json_put_text(*out, "Name", name);
    return rc;
}

static int pull(const hw_engine *engine, const char *name, hw_control control, hw_error *err)
{
    /* With neither tag nor digest, the engine would pull every tag of the repository. */
    bool pinned = strpbrk(basename(name), ":@");
    HW_AUTO_FREE char *path =
        hw_engine_path("/images/create?fromImage=", name, pinned ? "" : "&tag=latest");
    hw_deadline deadline = hw_deadline_in(TRANSFER_TIMEOUT_MS, control.cancel_fd);
    HW_AUTO_SECRET hw_buf login = { 0 };
    int rc = hw_credentials_header(name, deadline, &login, err);
    if (rc < 0)
        return hw_wrap(err, rc, "cannot pull the image '%s'", name);

    progress p = { control.events, "pulling", name, 0 };
    hw_engine_request request = {
        .method = "POST",
        .path = path,
        .header = login.data,
        .on_message = report_progress,
        .context = &p,
    };
    hw_events_say(control.events, "progress", "pulling %s", name);
    rc = hw_engine_call(engine, &request, deadline, NULL, err);
    if (rc < 0)
        return hw_wrap(err, rc,
                       "cannot pull the image '%s' (check sandbox.image and `docker login`, or "
                       "leave the setting out to use this machine's Python)",
                       name);
    return 0;
}

static int import(const hw_engine *engine, const hw_image *image, hw_control control, hw_error *err)
{
    hw_deadline deadline = hw_deadline_in(TRANSFER_TIMEOUT_MS, control.cancel_fd);
    hw_events_say(control.events, "progress", "building the sandbox image from %s, once",
                  hw_image_describe(image));
    HW_AUTO_FD int tar = memfd_create("hatchway-image", MFD_CLOEXEC);
    if (tar < 0)
        return hw_fail_errno(err, "create a file for the image");
    int rc = hw_image_write(image, tar, deadline, err);
    if (rc < 0)
        return rc;

    hw_image_name name = hw_image_get_name(image);
    HW_AUTO_FREE char *path = hw_engine_path("/images/create?fromSrc=-&repo=", name.text, "");
    progress p = { control.events, "importing", name.text, 0 };
    hw_engine_request request = {
        .method = "POST", .path = path, .tar_fd = &tar, .on_message = report_progress, .context = &p
    };
    rc = hw_engine_call(engine, &request, deadline, NULL, err);
    return rc < 0 ? hw_wrap(err, rc, "import the sandbox image") : 0;
}

static int recall(const hw_engine *engine, const char *const *packages, hw_control control,
                  hw_json **out, hw_error *err)
{
    hw_image_name name;
    return hw_image_recall(packages, &name) ? inspect(engine, name.text, control, out, err)
                                            : -ENXIO;
}

static int build(const hw_engine *engine, const hw_stage *stage, hw_control control, hw_json **out,
                 hw_error *err)
{
    HW_AUTO(hw_image) *image = NULL;
    int rc =
        hw_image_survey(stage, hw_deadline_in(TRANSFER_TIMEOUT_MS, control.cancel_fd), &image, err);
    if (rc < 0)
        return rc;
    hw_image_name name = hw_image_get_name(image);
    rc = inspect(engine, name.text, control, out, err);
    if (rc != -ENXIO)
        return rc;
    rc = import(engine, image, control, err);
    return rc < 0 ? rc : inspect(engine, name.text, control, out, err);
}

static int ensure_default(const hw_engine *engine, const char *const *packages, hw_control control,
                          hw_json **out, hw_error *err)
{
    int rc = recall(engine, packages, control, out, err);
    if (rc != -ENXIO)
        return rc;
    if (!packages)
        return build(engine, NULL, control, out, err);

    HW_AUTO(hw_stage) *stage = NULL;
    rc = hw_stage_new(packages, control.events,
                      hw_deadline_in(TRANSFER_TIMEOUT_MS, control.cancel_fd), &stage, err);
    if (rc < 0)
        return rc;
    /* Whoever had the stage before us has probably built this very image. */
    rc = recall(engine, packages, control, out, err);
    return rc == -ENXIO ? build(engine, stage, control, out, err) : rc;
}

int hw_engine_image_ensure(const hw_engine *engine, const hw_sandbox_config *config,
                           hw_control control, hw_json **out, hw_error *err)
{
    const char *name = config->image;
    if (!name)
        return ensure_default(engine, config->packages, control, out, err);
    int rc = inspect(engine, name, control, out, err);
    if (rc != -ENXIO)
        return rc < 0 ? hw_wrap(err, rc, "sandbox.image '%s'", name) : 0;
    rc = pull(engine, name, control, err);
    return rc < 0 ? rc : inspect(engine, name, control, out, err);
}
