#include "run/ending.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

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
    hw_json_free(ending->value_types);
    hw_json_free(ending->error);
}

hw_json *hw_result_new(const char *run_id)
{
    static const char blank[] =
        "{\"run_id\":null,\"status\":null,\"value\":null,\"error\":null,\"stdout\":\"\","
        "\"stderr\":\"\",\"truncated\":false,\"calls\":[],\"refused_calls\":0,\"edited_calls\":0,"
        "\"unknown_calls\":[],\"labels\":[],\"files\":[],\"files_left_out\":[],\"backend\":null,"
        "\"transport\":null,\"protections\":{},"
        "\"timing\":{\"start_ms\":0,\"run_ms\":0,\"waiting_ms\":0}}";
    hw_json *result = NULL;
    (void)hw_json_parse_text(blank, &result, NULL);
    hw_json_put_text(result, "run_id", run_id);
    return result;
}

void hw_result_end(hw_json *result, hw_ending *ending)
{
    hw_json_put_text(result, "status", hw_status_name(ending->status));
    if (ending->value && ending->value_types)
        hw_json_put(result, "value_types", HW_TAKE(ending->value_types));
    if (ending->value)
        hw_json_put(result, "value", HW_TAKE(ending->value));
    if (ending->error)
        hw_json_put(result, "error", HW_TAKE(ending->error));
}

hw_json *hw_result_of_failure(const char *run_id, hw_status status, const char *type,
                              const char *message)
{
    hw_json *result = hw_result_new(run_id);
    hw_result_end(result, &(hw_ending){ status, .error = new_error(type, message, "") });
    return result;
}

int hw_result_parse(const char *text, hw_json **out, hw_error *err)
{
    static const char *const chosen[] = { "value", "value_types", "arguments",
                                          "requested_arguments", NULL };
    static const hw_json_unparsed unparsed = { chosen, HW_JSON_DOCUMENT_DEPTH, SIZE_MAX, NULL };
    return hw_json_parse_partly(text, strlen(text), NULL, &unparsed, out, err);
}
