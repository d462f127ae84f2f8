/* The default image as a file, for a registry. */
#pragma once

#include "base/events.h"
#include "base/os/deadline.h"

/*
 * Writes a new file that is both an OCI archive and what `docker save` writes, and puts "image"
 * and "id" into `report`. `packages` may be NULL. A failure leaves no file.
 */
int hw_image_export(const char *const *packages, const char *path, hw_events *events, int cancel_fd,
                    hw_json *report, hw_error *err);
