/* Images for the model, as parts of a message: those that it is given, and those that it draws. */
#pragma once

#include "run/run.h"

/* In one request, as base64. Both are within what the providers take. */
#define HW_MOST_IMAGES 20
#define HW_MOST_IMAGE_BYTES ((size_t)20 << 20)

typedef struct hw_image_load {
    size_t count, bytes;
} hw_image_load;

/* Of a list of parts. */
hw_image_load hw_images_measure(const hw_json *parts);

/* Reads the option `images`. -EINVAL if one cannot be read, or is no image. */
int hw_images_read(const hw_json *option, hw_json **out, hw_error *err);

/* The first few images among the `files` of a task's program. `names` gets their paths. */
hw_json *hw_images_drawn(const hw_run *task, const hw_json *files, hw_buf *names);
