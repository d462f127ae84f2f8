#include "api/variables.h"

#include <string.h>

#include "base/text.h"
#include "tools/signature_names.h"

#define MAX_NAME_SHOWN 64

static int check_name(const char *name, hw_error *err)
{
    const char *fault = hw_python_global_fault(name);
    if (fault) {
        HW_AUTO_BUF hw_buf shown = { 0 };
        hw_text_escape(&shown, name, strnlen(name, MAX_NAME_SHOWN), HW_ESCAPE_LINE);
        return hw_fail(err, -EINVAL, "'%s' %s; choose another name", hw_buf_text(&shown), fault);
    }
    return 0;
}

int hw_variables_check(const hw_runtime *runtime, const hw_json *vars, hw_error *err)
{
    if (!hw_json_is(vars, HW_JSON_OBJECT))
        return hw_fail(err, -EINVAL, "must be an object of names and values");
    HW_JSON_EACH (var, vars) {
        int rc = check_name(hw_json_key(var), err);
        if (rc < 0)
            return rc;
    }
    /* Once more when the run starts, against its own tools and those of MCP servers too. */
    if (hw_toolset_check_vars(hw_toolbox_own(runtime->toolbox), vars, err) < 0)
        return -EINVAL;
    HW_AUTO_FREE char *text = hw_json_print(vars);
    if (!text)
        return hw_fail_memory(err);
    int64_t limit = runtime->config->sandbox.max_message_bytes;
    if (strlen(text) > (size_t)limit)
        return hw_fail(err, -EINVAL, "they are over %s; use an input, or raise sandbox.max_message",
                       hw_size_text(limit).text);
    return 0;
}
