/* The {name} in a template. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum hw_source {
    HW_SOURCE_ARGUMENT,
    HW_SOURCE_CALLER,
    HW_SOURCE_CONTEXT, /* {context}, or a path such as {context.tenant} */
    HW_SOURCE_CALL_ID, /* {call.id} */
} hw_source;

typedef struct hw_placeholder {
    char name[128];
    size_t size; /* with its braces */
    hw_source source;
} hw_placeholder;

/* Whether `text` starts with one. */
bool hw_placeholder_read(const char *text, hw_placeholder *out);
