/* Getting the sandbox image into the engine. */
#pragma once

#include "backends/backend.h"
#include "backends/engine/client.h"

/*
 * Pulls `sandbox.image` if the engine lacks it; with none, builds and imports the default one.
 * Gives the engine's description of it, with its name added under "Name".
 */
int hw_engine_image_ensure(const hw_engine *engine, const hw_sandbox_config *config,
                           hw_control control, hw_json **out, hw_error *err);
