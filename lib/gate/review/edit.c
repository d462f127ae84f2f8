#include "gate/review/edit.h"

#include <string.h>

hw_json *hw_edit_form_new(const hw_tool *tool, const hw_json *arguments)
{
    hw_json *form = hw_json_new_object();
    if (tool->config->parameters)
        hw_json_put(form, "parameters", hw_json_borrow(tool->config->parameters));
    hw_json *bound = hw_json_put(form, "bound", hw_json_new_object());
    hw_json *filled = hw_json_put(form, "filled", hw_json_new_object());
    HW_JSON_EACH (fallback, tool->defaults)
        hw_json_put(filled, hw_json_key(fallback), hw_json_borrow(fallback));
    HW_JSON_EACH (binding, tool->config->bind) {
        const char *name = hw_json_key(binding);
        hw_json_put_bool(bound, name, true);
        if (!hw_json_has_text(tool->unlisted, name) && hw_json_get(arguments, name))
            hw_json_put(filled, name, hw_json_borrow(hw_json_get(arguments, name)));
    }
    return form;
}

static int check_names(const hw_json *parameters, const hw_json *arguments, hw_error *err)
{
    HW_JSON_EACH (argument, arguments) {
        const char *name = hw_json_key(argument);
        if (!strchr(name, '.') && !hw_schema_admits_path(parameters, name))
            return hw_fail(err, -EINVAL, "%.64s: the tool has no such argument", name);
    }
    HW_JSON_EACH (name, hw_json_get(parameters, "required"))
        if (hw_json_text(name) && !hw_json_get(arguments, hw_json_text(name)))
            return hw_fail(err, -EINVAL, "%.64s: is required", hw_json_text(name));
    return 0;
}

int hw_edit_check(const hw_json *form, const hw_json *edit, hw_error *err)
{
    const hw_json *parameters = hw_json_get(form, "parameters");
    if (!parameters)
        return 0;
    HW_AUTO(hw_json) *arguments = hw_json_copy(hw_json_get(form, "filled"));
    HW_JSON_EACH (argument, edit)
        if (!hw_json_get(hw_json_get(form, "bound"), hw_json_key(argument)))
            hw_json_put(arguments, hw_json_key(argument), hw_json_borrow(argument));
    HW_AUTO_FREE char *text = hw_json_print(arguments);
    if (!text)
        return hw_fail_memory(err);
    /* A mask says nothing of the value that it stands for. */
    if (strstr(text, "[redacted:"))
        return check_names(parameters, arguments, err);

    HW_AUTO(hw_schema) *schema = NULL;
    int rc = hw_schema_compile(parameters, HW_SCHEMA_ARGUMENTS, &schema, NULL, err);
    if (rc < 0)
        return rc;
    return hw_schema_judge(schema, arguments, err) == HW_FAILS ? -EINVAL : 0;
}
