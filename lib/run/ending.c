#include "run/ending.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const status_names[] = {
    [HW_STATUS_OK] = "ok",
    [HW_STATUS_UNRESOLVED] = "unresolved",
    [HW_STATUS_ERROR] = "error",
    [HW_STATUS_STOPPED] = "stopped",
    [HW_STATUS_OUT_OF_MEMORY] = "out_of_memory",
    [HW_STATUS_TIMEOUT] = "timeout",
    [HW_STATUS_FAILED] = "failed",
    [HW_STATUS_CANCELLED] = "cancelled",
};

const char *hw_status_name(hw_status status)
{
    return status_names[status];
}

hw_status hw_status_named(const char *name)
{
    for (size_t i = 0; i < HW_COUNT(status_names); i++)
        if (strcmp(name, status_names[i]) == 0)
            return (hw_status)i;
    return HW_STATUS_FAILED;
}

static hw_json *new_error(const char *type, const char *message, const char *traceback)
{
    hw_json *error = hw_json_new_object();
    hw_json_put_text(error, "type", type);
    hw_json_put_text(error, "message", message);
    hw_json_put_text(error, "traceback", traceback);
    return error;
}

void hw_ending_set(hw_ending *ending, hw_status status, const char *type, const char *format, ...)
{
    char message[sizeof(hw_error) + 128];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    HW_AUTO(hw_json) *earlier = ending->error;
    ending->status = status;
    ending->error = new_error(type, message, hw_json_get_text(earlier, "traceback", ""));
}

void hw_ending_cancel(hw_ending *ending, const char *what)
{
    hw_ending_set(ending, HW_STATUS_CANCELLED, "Cancelled", "the %s was cancelled", what);
}

void hw_ending_raise(hw_ending *ending, const hw_json *error)
{
    ending->status = HW_STATUS_ERROR;
    ending->error =
        new_error(hw_json_get_text(error, "type", "Exception"),
                  hw_json_get_text(error, "message", ""), hw_json_get_text(error, "traceback", ""));
}

void hw_ending_clear(hw_ending *ending)
{
    hw_json_free(ending->value);
    hw_json_free(ending->error);
}
