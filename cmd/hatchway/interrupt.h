/* Turns SIGINT, SIGTERM and SIGHUP into a cancellation. A second Ctrl-C kills. */
#pragma once

#include <stdbool.h>

#include "hatchway.h"

/* Call once. The switch lives as long as the process, because a signal may come at any time. */
int cli_interrupt_watch(hw_cancel **out, hw_error *err);
/* The same, as a descriptor that becomes readable. */
int cli_interrupt_watch_fd(int *out, hw_error *err);
/* The switch, once either has been called. */
hw_cancel *cli_interrupt_switch(void);
/* Cancels as a signal would. */
void cli_interrupt_raise(void);
bool cli_interrupt_is_raised(void);
