/* Files as the body of an HTTP tool's request. */
#include <string.h>

#include "tools/http/http.h"

/* It is a reference while the call is judged, and the path of a copy when it is made. */
static bool is_file(const hw_invocation *invocation, const hw_json *value)
{
    return invocation->files
               ? hw_json_text(value) && hw_json_get(invocation->files, hw_json_text(value))
               : hw_json_get(value, "$file") && hw_json_get(value, "sha256");
}

bool hw_http_has_file(const hw_invocation *invocation, const hw_json *arguments)
{
    HW_JSON_EACH (item, arguments)
        if (is_file(invocation, item) || hw_http_has_file(invocation, item))
            return true;
    return false;
}

static int add_field(const hw_invocation *invocation, const char *name, const hw_json *value,
                     hw_outgoing *out, hw_error *err)
{
    bool sends_file = is_file(invocation, value);
    if (!sends_file && hw_http_has_file(invocation, value))
        return hw_fail(err, -EINVAL,
                       "%.128s: a form takes a file, or a list of files, only by itself", name);
    if (hw_json_is(value, HW_JSON_NULL))
        return 0;
    hw_http_field *fields = reallocarray(out->fields, out->field_count + 1, sizeof *fields);
    if (!fields)
        return hw_fail_memory(err);
    out->fields = fields;
    hw_http_field *field = &fields[out->field_count++];
    *field = (hw_http_field){ .name = name, .path = sends_file ? hw_json_text(value) : NULL };
    if (!sends_file && hw_json_text(value))
        hw_json_text_bytes(&field->text, hw_json_text(value));
    else if (!sends_file)
        hw_json_write(&field->text, value);
    return 0;
}

static int add_whole(const hw_invocation *invocation, const hw_json *arguments, hw_outgoing *out,
                     hw_error *err)
{
    const hw_json *file = hw_json_first(arguments);
    if (hw_json_next(file) || !is_file(invocation, file))
        return hw_fail(err, -EINVAL,
                       "the tool sets Content-Type, so its body is one file, and its URL must take "
                       "each other argument");
    out->body_path = strdup(hw_json_text(file) ?: "");
    return out->body_path ? 0 : hw_fail_memory(err);
}

int hw_http_add_files(const hw_invocation *invocation, const hw_json *arguments, hw_outgoing *out,
                      hw_error *err)
{
    if (hw_headers_has(&out->headers, "Content-Type"))
        return add_whole(invocation, arguments, out, err);
    int rc = 0;
    HW_JSON_EACH (argument, arguments) {
        bool is_repeated =
            hw_json_is(argument, HW_JSON_ARRAY) && hw_http_has_file(invocation, argument);
        for (const hw_json *value = is_repeated ? hw_json_first(argument) : argument;
             value && rc == 0; value = is_repeated ? hw_json_next(value) : NULL)
            rc = add_field(invocation, hw_json_key(argument), value, out, err);
    }
    return rc;
}
