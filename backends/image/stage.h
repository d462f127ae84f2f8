/* Private to the image: the steps by which it is built. */
#pragma once

#include "backends/image/image.h"
#include "base/embedded.h"

/* NULL for no stage. */
const char *const *hw_stage_packages(const hw_stage *stage);

/* Runs the pip of `launcher`, and gives what install.py prints. `out` starts empty. */
int hw_stage_install(const hw_stage *stage, const char *launcher, hw_deadline deadline, hw_buf *out,
                     hw_error *err);

/* ---- Finds the host's Python, and runs this layer's scripts in it ---- */

extern const hw_embedded hw_image_scripts[];

/* The `python3` on PATH: an interpreter, a link to one, or a shim. */
int hw_python_find(char **out, hw_error *err);

/* Gives the manifest that survey.py describes. `installed` is from hw_python_install(), or NULL. */
int hw_python_survey(const char *launcher, const char *installed, hw_deadline deadline,
                     hw_json **out, hw_error *err);

/* Gives the records that bytecode.py describes. `out` starts empty. */
int hw_python_compile(const hw_json *manifest, hw_deadline deadline, hw_buf *out, hw_error *err);

/* ---- Turns a manifest (see survey.py) into a digest, or into a tar archive ---- */

/* Covers every entry's path, mode and contents, and nothing about where the host keeps them. */
int hw_tar_digest(const hw_json *manifest, hw_deadline deadline, hw_digest *out, hw_error *err);

/* Writes the entries, then the records of bytecode.py. `out` is the digest of what was read. */
int hw_tar_write(const hw_json *manifest, const hw_buf *bytecode, int fd, hw_deadline deadline,
                 hw_digest *out, hw_error *err);
