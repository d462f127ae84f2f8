/* Files that hatchway_embed() in cmake/Layers.cmake compiles into the library. */
#pragma once

#include <stddef.h>
#include <string.h>

typedef struct hw_embedded {
    const char *name; /* without its folder; NULL ends a table */
    const char *text; /* NUL-terminated */
    size_t size;
} hw_embedded;

static inline const hw_embedded *hw_embedded_find(const hw_embedded *table, const char *name)
{
    for (; table->name; table++)
        if (strcmp(table->name, name) == 0)
            return table;
    return NULL;
}
