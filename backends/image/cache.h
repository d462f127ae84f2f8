/* Private: the writing half of hw_image_recall(). */
#pragma once

#include "backends/image/image.h"
#include "base/json/json.h"

/*
 * Notes that `launcher` and `packages` give this image while the files in `watch` stay as they are.
 * A failure only costs the next run a survey, so it is not reported.
 */
void hw_image_remember(const char *launcher, const char *const *packages, const hw_json *watch,
                       const hw_image_name *name);
