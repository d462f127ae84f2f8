/* What the public functions share: reading hooks, and returning JSON. */
#pragma once

#include "backends/backend.h"

/* Checks their size. `hooks` may be NULL, and whatever they lack is zero. */
int hw_hooks_read(const hw_hooks *hooks, hw_hooks *out, hw_error *err);
/* Of hooks that have been read; -1 if they have no `cancel`. */
int hw_hooks_cancel_fd(const hw_hooks *hooks);

/* For a long function that is no run: its hooks, as the layers below take them. */
int hw_control_init(hw_control *control, const hw_hooks *hooks, hw_error *err);
/* Delivers the last events. */
void hw_control_clear(hw_control *control);
#define HW_AUTO_CONTROL __attribute__((cleanup(hw_control_clear)))

/* Prints a document for the caller to keep. */
int hw_operation_return(const hw_json *document, char **out, hw_error *err);
