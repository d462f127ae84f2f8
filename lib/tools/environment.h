/* The environment of a tool's process. It answers to an untrusted program, so it inherits little.
 */
#pragma once

#include "base/buf.h"

/* Start from { 0 }. A failed allocation sticks in `failed`. */
typedef struct hw_environment {
    char **entries; /* NULL-terminated */
    size_t count;
    bool failed;
} hw_environment;

/* The few variables that any program needs, and then `own`, a list of "NAME=value". */
void hw_environment_init(hw_environment *env, const char *const *own);
/* Takes `assignment`, which replaces an earlier one of the same name. */
void hw_environment_set(hw_environment *env, char *assignment);
void hw_environment_clear(hw_environment *env);
#define HW_AUTO_ENVIRONMENT __attribute__((cleanup(hw_environment_clear)))
