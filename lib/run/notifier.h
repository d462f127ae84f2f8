/* Sends the notifications that are due, on threads that no run waits for. */
#pragma once

#include "run/runtime.h"

typedef struct hw_notifier hw_notifier;

int hw_notifier_new(hw_runtime *runtime, hw_notifier **out, hw_error *err);
/* Waits briefly for those that are due, or under way. */
void hw_notifier_free(hw_notifier *notifier);
