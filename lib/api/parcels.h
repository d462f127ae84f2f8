/* To be merged into hatchway.h. */
#pragma once

#include "hatchway.h"

/* ---- Files of a run on another machine ---------------------------------------------------- */

/* Reads a run's `inputs`, paths included, into a list of {"name", "base64"} that can travel. */
HW_API int hw_inputs_pack(const char *inputs_json, const hw_hooks *hooks, char **packed_json,
                          hw_error *err);

/* A folder or archive that takes untrusted files, as a run's `output` does. For one thread. */
typedef struct hw_output hw_output;

/* Nothing is written into the working folder, the state folder or `config_folder` (or NULL). */
HW_API int hw_output_open(const char *path, int overwrite, const char *config_folder,
                          hw_output **out, hw_error *err);
/* -EEXIST: its path is unfit or something is in its way, but other files may follow. */
HW_API int hw_output_add(hw_output *output, const char *path, const void *data, size_t size,
                         hw_error *err);
/* Without this, an archive does not appear. */
HW_API int hw_output_finish(hw_output *output, hw_error *err);
HW_API void hw_output_free(hw_output *output);
