/* Private: finds the host's Python, and runs this layer's scripts in it. */
#pragma once

#include "base/embedded.h"
#include "base/json/json.h"
#include "base/os/deadline.h"

extern const hw_embedded hw_image_scripts[];

/* The `python3` on PATH: an interpreter, a link to one, or a shim. */
int hw_python_find(char **out, hw_error *err);

/* Installs `packages` below `folder`, and gives what install.py prints. `out` starts empty. */
int hw_python_install(const char *launcher, const char *folder, const char *const *packages,
                      hw_deadline deadline, hw_buf *out, hw_error *err);

/* Gives the manifest that survey.py describes. `installed` is from hw_python_install(), or NULL. */
int hw_python_survey(const char *launcher, const char *installed, hw_deadline deadline,
                     hw_json **out, hw_error *err);

/* Gives the records that bytecode.py describes. `out` starts empty. */
int hw_python_compile(const hw_json *manifest, hw_deadline deadline, hw_buf *out, hw_error *err);
