/* Getting the sandbox image into the engine. */
#pragma once

#include "backends/backend.h"
#include "backends/engine/client.h"

/*
 * Pulls the image `name` if the engine lacks it; for NULL, builds and imports the default one.
 * Gives the engine's description of it, with its name added under "Name".
 */
int hw_engine_image_ensure(const hw_engine *engine, const char *name, hw_task task, hw_json **out,
                           hw_error *err);
