#include "base/buf.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void hw_buf_clear(hw_buf *buf)
{
    free(buf->data);
    *buf = (hw_buf){ 0 };
}

char *hw_buf_reserve(hw_buf *buf, size_t size)
{
    if (buf->failed || size > SIZE_MAX / 4 - buf->size) {
        buf->failed = true;
        return NULL;
    }
    size_t needed = buf->size + size + 1;
    if (!buf->data || needed > buf->capacity) {
        size_t capacity = needed + 64 > buf->capacity * 2 ? needed + 64 : buf->capacity * 2;
        char *data = realloc(buf->data, capacity);
        if (!data) {
            buf->failed = true;
            return NULL;
        }
        data[buf->size] = '\0';
        buf->data = data;
        buf->capacity = capacity;
    }
    return buf->data + buf->size;
}

void hw_buf_resize(hw_buf *buf, size_t size)
{
    if (!buf->data)
        return;
    buf->size = size;
    buf->data[size] = '\0';
}

void hw_buf_drop_front(hw_buf *buf, size_t size)
{
    if (size > 0 && size < buf->size)
        memmove(buf->data, buf->data + size, buf->size - size);
    hw_buf_resize(buf, size < buf->size ? buf->size - size : 0);
}

void hw_buf_add(hw_buf *buf, const void *data, size_t size)
{
    char *room = hw_buf_reserve(buf, size);
    if (!room || size == 0)
        return;
    memcpy(room, data, size);
    hw_buf_resize(buf, buf->size + size);
}

void hw_buf_add_text(hw_buf *buf, const char *text)
{
    hw_buf_add(buf, text, strlen(text));
}

void hw_buf_add_char(hw_buf *buf, char c)
{
    hw_buf_add(buf, &c, 1);
}

void hw_buf_printf(hw_buf *buf, const char *format, ...)
{
    char brief[512];
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(brief, sizeof brief, format, arguments);
    va_end(arguments);
    if (size >= 0 && (size_t)size < sizeof brief) {
        hw_buf_add(buf, brief, (size_t)size);
        return;
    }
    /* Not straight into the buffer, to which an argument may point. */
    char *text = NULL;
    va_start(arguments, format);
    size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0) {
        buf->failed = true;
        return;
    }
    hw_buf_add(buf, text, (size_t)size);
    free(text);
}

const char *hw_buf_text(const hw_buf *buf)
{
    return buf->data ? buf->data : "";
}

char *hw_buf_take(hw_buf *buf)
{
    char *data = hw_buf_reserve(buf, 0) ? buf->data : NULL;
    if (data)
        buf->data = NULL;
    hw_buf_clear(buf);
    return data;
}

char *hw_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return size < 0 ? NULL : text;
}

void hw_secret_clear(hw_buf *secret)
{
    if (secret->data)
        explicit_bzero(secret->data, secret->capacity);
    hw_buf_clear(secret);
}
