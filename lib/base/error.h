/* Failures are described where they happen, and gain context on the way up. `err` may be NULL. */
#pragma once

#include <errno.h>

#include "hatchway.h"

#define HW_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))

HW_PRINTF(2, 3) void hw_error_set(hw_error *err, const char *format, ...);
HW_PRINTF(2, 3) void hw_error_prepend(hw_error *err, const char *format, ...);
HW_PRINTF(2, 3) int hw_error_set_errno(hw_error *err, const char *format, ...);

static inline int hw_error_negate(int code)
{
    return code > 0 && -code < 0 ? -code : -EIO;
}

/* Each yields the code to return. They are macros so that static analysis sees that code. */

/* Sets the message. */
#define hw_fail(err, code, ...) (hw_error_set(err, __VA_ARGS__), (code))
/* Sets the message to "text: strerror(errno)", and yields -errno. */
#define hw_fail_errno(err, ...) hw_error_negate(hw_error_set_errno(err, __VA_ARGS__))
/* Puts "text: " before the message. */
#define hw_wrap(err, code, ...) (hw_error_prepend(err, __VA_ARGS__), (code))
#define hw_fail_memory(err) hw_fail(err, -ENOMEM, "out of memory")
