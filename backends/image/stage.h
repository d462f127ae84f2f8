/* Where pip packages lie between their installation and the end of an image's build. */
#pragma once

#include "base/cleanup.h"
#include "base/events.h"
#include "base/os/deadline.h"

typedef struct hw_stage hw_stage;

/*
 * Takes the folder for these requirements, in the user's cache, and waits while another build has
 * it. `packages` ends with NULL, is vetted by the configuration, and must outlive the stage.
 */
int hw_stage_new(const char *const *packages, hw_events *events, hw_deadline deadline,
                 hw_stage **out, hw_error *err);
/* Empties the folder, and lets the next build have it. */
void hw_stage_free(hw_stage *stage);
HW_DEFINE_CLEANUP(hw_stage, hw_stage_free)

/* NULL for no stage. */
const char *const *hw_stage_packages(const hw_stage *stage);

/* Runs the pip of `launcher`, and gives what install.py prints. `out` starts empty. */
int hw_stage_install(const hw_stage *stage, const char *launcher, hw_deadline deadline, hw_buf *out,
                     hw_error *err);
