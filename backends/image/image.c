/*
 * The name covers everything but the bytecode, which follows from the sources and the interpreter.
 * Compiling can then wait until an engine turns out to lack the image.
 */
#include "backends/image/image.h"

#include <stdio.h>

#include "backends/image/cache.h"
#include "backends/image/python.h"
#include "backends/image/tar.h"

struct hw_image {
    hw_json *manifest;
    hw_digest digest;
};

int hw_image_survey(const hw_stage *stage, hw_deadline deadline, hw_image **out, hw_error *err)
{
    HW_AUTO(hw_image) *image = calloc(1, sizeof *image);
    if (!image)
        return hw_fail_memory(err);
    HW_AUTO_FREE char *launcher = NULL;
    HW_AUTO_BUF hw_buf installed = { 0 };
    int rc = hw_python_find(&launcher, err);
    if (rc == 0 && stage)
        rc = hw_stage_install(stage, launcher, deadline, &installed, err);
    if (rc == 0)
        rc = hw_python_survey(launcher, installed.data, deadline, &image->manifest, err);
    if (rc == 0)
        rc = hw_tar_digest(image->manifest, deadline, &image->digest, err);
    if (rc < 0)
        return rc;

    hw_image_name name = hw_image_get_name(image);
    hw_image_remember(launcher, hw_stage_packages(stage), hw_json_get(image->manifest, "watch"),
                      &name);
    *out = HW_TAKE(image);
    return 0;
}

void hw_image_free(hw_image *image)
{
    if (image)
        hw_json_free(image->manifest);
    free(image);
}

hw_image_name hw_image_get_name(const hw_image *image)
{
    hw_image_name name;
    (void)snprintf(name.text, sizeof name.text, "hatchway-python:%.32s", image->digest.hex);
    return name;
}

const char *hw_image_describe(const hw_image *image)
{
    return hw_json_get_text(image->manifest, "description", "Python");
}

int hw_image_write(const hw_image *image, int fd, hw_deadline deadline, hw_error *err)
{
    HW_AUTO_BUF hw_buf bytecode = { 0 };
    hw_digest written;
    int rc = hw_python_compile(image->manifest, deadline, &bytecode, err);
    if (rc == 0)
        rc = hw_tar_write(image->manifest, &bytecode, fd, deadline, &written, err);
    if (rc == 0 && strcmp(written.hex, image->digest.hex) != 0)
        return hw_fail(err, -ESTALE, "%s changed while its image was built; try again",
                       hw_image_describe(image));
    return rc;
}
