/* What a tree takes in memory, which is up to 40 times its text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* For a text that comes in pieces. Start from { 0 }. */
typedef struct hw_json_meter {
    size_t overhead;
    bool is_in_string, is_escaped;
} hw_json_meter;

void hw_json_meter_add(hw_json_meter *meter, const char *piece, size_t size);
/* About the most memory that the tree of this text takes, beyond the size of the text. */
size_t hw_json_overhead(const char *text, size_t size);
