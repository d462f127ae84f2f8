#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Formats into a copy first, because an argument may be the current message. */
HW_PRINTF(3, 0)
static void compose(hw_error *err, const char *cause, const char *format, va_list arguments)
{
    hw_error next;
    (void)vsnprintf(next.message, sizeof next.message, format, arguments);
    size_t used = strlen(next.message);
    if (cause && snprintf(next.message + used, sizeof next.message - used, ": %s", cause) < 0)
        next.message[used] = '\0';
    *err = next;
}

void hw_error_set(hw_error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (err)
        compose(err, NULL, format, arguments);
    va_end(arguments);
}

void hw_error_prepend(hw_error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (err)
        compose(err, err->message, format, arguments);
    va_end(arguments);
}

int hw_error_set_errno(hw_error *err, const char *format, ...)
{
    int code = errno;
    va_list arguments;
    va_start(arguments, format);
    /* Unlike strerror(), this is thread-safe and the same in every locale. */
    if (err)
        compose(err, strerrordesc_np(code), format, arguments);
    va_end(arguments);
    return code;
}
