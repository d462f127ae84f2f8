/* UTF-8, and making untrusted text safe to show. Nothing here depends on the locale. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

/* Decodes one character and returns its length, or 0 if the bytes are malformed or cut short. */
size_t hw_utf8_decode(const char *data, size_t size, uint32_t *out);
void hw_utf8_encode(hw_buf *out, uint32_t code_point);
/* The length of the longest well-formed prefix. */
size_t hw_utf8_valid_size(const char *data, size_t size);
/* `size`, less any unfinished character at the end. */
size_t hw_utf8_whole_size(const char *data, size_t size);

/* For what a person has saved: drops a byte order mark, and fails unless the rest is UTF-8 text. */
int hw_text_decode(hw_buf *text, hw_error *err);
/* The number of the line that `offset` is in, from 1. */
int hw_text_line_at(const char *text, size_t offset);
/* Rewrites text from the named iconv encoding as UTF-8. */
int hw_text_convert(hw_buf *text, const char *encoding, hw_error *err);

typedef enum hw_escape {
    HW_ESCAPE_OUTPUT, /* keeps line breaks, tabs, and the joiners that scripts and emoji need */
    HW_ESCAPE_LINE,   /* one line, in which nothing is invisible */
} hw_escape;

/* Appends `data`, with whatever could steer a terminal or mislead its reader spelt out. */
void hw_text_escape(hw_buf *out, const char *data, size_t size, hw_escape mode);
/* The same for a string, with HW_ESCAPE_LINE. */
void hw_text_escape_line(hw_buf *out, const char *text);

/* Finds the nearest spelling: start from { .word = w }, offer each candidate, read `best`. */
typedef struct hw_nearest {
    const char *word;
    const char *best;
    size_t distance;
} hw_nearest;

void hw_nearest_offer(hw_nearest *nearest, const char *candidate);

/* 3 if it starts with a byte order mark, else 0. */
size_t hw_utf8_mark_size(const char *text);

/* The rest of it from that line on, counted from 1; empty if it has no such line. */
const char *hw_text_from_line(const char *text, int64_t number);
