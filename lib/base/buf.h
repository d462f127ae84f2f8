/*
 * A growing byte buffer that is always NUL-terminated. Start from { 0 }. A failed allocation sticks
 * in `failed`, so a run of appends needs one check at its end.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

typedef struct hw_buf {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
} hw_buf;

void hw_buf_clear(hw_buf *buf);
#define HW_AUTO_BUF __attribute__((cleanup(hw_buf_clear)))

/* Like hw_buf_clear(), and wipes the contents first. */
void hw_secret_clear(hw_buf *secret);
#define HW_AUTO_SECRET __attribute__((cleanup(hw_secret_clear)))

void hw_buf_add(hw_buf *buf, const void *data, size_t size);
void hw_buf_add_text(hw_buf *buf, const char *text);
void hw_buf_add_char(hw_buf *buf, char c);
HW_PRINTF(2, 3) void hw_buf_printf(hw_buf *buf, const char *format, ...);

/* Returns room for `size` more bytes, or NULL. Call hw_buf_resize() after filling some of it. */
char *hw_buf_reserve(hw_buf *buf, size_t size);
/* `size` must be within what is held or reserved. */
void hw_buf_resize(hw_buf *buf, size_t size);
void hw_buf_drop_front(hw_buf *buf, size_t size);

/* Never NULL. */
const char *hw_buf_text(const hw_buf *buf);
/* Hands over the contents and leaves the buffer empty. NULL if any append failed. */
char *hw_buf_take(hw_buf *buf);

/* A new string, or NULL. */
HW_PRINTF(1, 2) char *hw_format(const char *format, ...);
