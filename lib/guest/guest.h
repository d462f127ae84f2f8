/* The Python that runs in the container. */
#pragma once

#include "base/embedded.h"

/* The runner's modules have names that start with this; the other files are whole programs. */
#define HW_GUEST_MODULE_PREFIX "hatchway_"

extern const hw_embedded hw_guest_files[];
/* For probe.py, each after those that it imports. */
extern const hw_embedded hw_probe_modules[];
