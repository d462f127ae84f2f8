/* Allocations that are all freed together. An empty arena is a NULL pointer. */
#pragma once

#include <stddef.h>

typedef struct hw_arena hw_arena;

/* Zeroed, or NULL. */
void *hw_arena_alloc(hw_arena **arena, size_t count, size_t size);
/* A copy. NULL if memory ran out, now or when `text` was made. */
const char *hw_arena_text(hw_arena **arena, const char *text);
void hw_arena_free(hw_arena *arena);
