#include "config/arena.h"

#include <stdlib.h>
#include <string.h>

struct hw_arena {
    hw_arena *next;
    max_align_t data[];
};

void *hw_arena_alloc(hw_arena **arena, size_t count, size_t size)
{
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) ||
        __builtin_add_overflow(bytes, sizeof(hw_arena), &bytes))
        return NULL;
    hw_arena *block = calloc(1, bytes);
    if (!block)
        return NULL;
    block->next = *arena;
    *arena = block;
    return block->data;
}

const char *hw_arena_text(hw_arena **arena, const char *text)
{
    char *copy = text ? hw_arena_alloc(arena, strlen(text) + 1, 1) : NULL;
    return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

void hw_arena_free(hw_arena *arena)
{
    while (arena) {
        hw_arena *next = arena->next;
        free(arena);
        arena = next;
    }
}
