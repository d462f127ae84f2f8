/* Checks what an embedder gives with a program, and makes a request of it. */
#pragma once

#include "run/program.h"

/* Each takes some of the options. */
typedef enum hw_options_use {
    HW_OPTIONS_RUN = 1 << 0,
    HW_OPTIONS_SESSION = 1 << 1,
    HW_OPTIONS_STEP = 1 << 2,
    HW_OPTIONS_TASK = 1 << 3,
    HW_OPTIONS_APPLY = 1 << 4,
} hw_options_use;

/* `text` may be NULL. */
int hw_options_read(const hw_runtime *runtime, hw_options_use use, const char *text, hw_json **out,
                    hw_error *err);

int hw_program_check(const hw_runtime *runtime, const char *code, hw_error *err);

/* Borrows from all three. `standing` is a session's options, or else `options` again. */
hw_program hw_request_of(const char *code, const hw_json *options, const hw_json *standing);
