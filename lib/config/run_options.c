#include "config/settings.h"

#include <sys/param.h>

#include "config/table.h"
#include "config/units.h"

#define MAX_OWN_TOOLS 128
#define LARGEST_OWN_TOOLS (256 * HW_KIB)
#define ONE_CALL INT64_C(1000000)

/* Each limit's largest value is its setting. */
int hw_run_limits_read(const hw_config *config, const hw_json *limits, hw_run_limits *out,
                       hw_error *err)
{
    const hw_sandbox_config *sandbox = &config->sandbox;
    const hw_field fields[] = {
        { "timeout", &hw_kind_duration, offsetof(hw_run_limits, timeout_ms), .min = 1,
          .max = sandbox->timeout_ms },
        { "max_tool_calls", &hw_kind_count, offsetof(hw_run_limits, max_tool_calls),
          .max = config->max_tool_calls },
        { "max_output", &hw_kind_size, offsetof(hw_run_limits, max_output_bytes), .min = 16,
          .max = sandbox->max_output_bytes },
        { 0 },
    };
    hw_run_limits read = { sandbox->timeout_ms, config->max_tool_calls, sandbox->max_output_bytes };
    hw_reading r = { .config = &(hw_config){ .tree = limits }, .err = err };
    int rc = limits ? hw_fields_read(&r, fields, limits, &read) : 0;
    if (rc == 0)
        *out = read;
    return rc;
}

/* Nothing here can name a command, an address or a value of the host's. */
static const hw_field own_tool_fields[] = {
    { "description", &hw_kind_text, offsetof(hw_tool_config, description), .min = 0 },
    { "effect", &hw_kind_choice, offsetof(hw_tool_config, effect), "write",
      .choices = hw_effect_choices },
    { "idempotent", &hw_kind_switch, offsetof(hw_tool_config, idempotent), .min = 0 },
    { "parameters", &hw_kind_json, offsetof(hw_tool_config, parameters), .min = 0 },
    { "returns", &hw_kind_json, offsetof(hw_tool_config, returns), .min = 0 },
    { "timeout", &hw_kind_duration, offsetof(hw_tool_config, timeout_ms), "60s", .min = 1,
      .max = HW_DAY_MS },
    { 0 },
};

static int read_own_tool(const hw_reading *r, const hw_config *host, const hw_json *entry,
                         hw_tool_config *tool)
{
    static const char *const nothing[] = { NULL };
    *tool = (hw_tool_config){
        .name = hw_json_key(entry),
        .definition = entry,
        .cost = ONE_CALL,
        .command = nothing,
        .env = nothing,
        .kind = HW_TOOL_CALLBACK,
        .is_own = true,
    };
    int rc = hw_tool_name_check(tool->name, r->err);
    if (rc == 0)
        rc = hw_fields_read(r, own_tool_fields, entry, tool);
    /* The operator's `effects` may think worse of it, and never better. */
    hw_effect effect = tool->effect;
    (void)hw_config_override_effect(host, tool->name, NULL, &effect);
    tool->effect = MAX(tool->effect, effect);
    return rc;
}

static int check_size(const hw_json *definitions, hw_error *err)
{
    if (!hw_json_is(definitions, HW_JSON_OBJECT))
        return hw_fail(err, -EINVAL, "must be an object of tools' names and definitions");
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_json_write(&text, definitions);
    if (hw_json_count(definitions) > MAX_OWN_TOOLS || text.size > LARGEST_OWN_TOOLS)
        return hw_fail(err, -EINVAL, "must be at most %d tools, within %s", MAX_OWN_TOOLS,
                       hw_size_text(LARGEST_OWN_TOOLS).text);
    return 0;
}

int hw_own_tools_read(const hw_config *config, const hw_json *definitions, hw_config **out,
                      hw_error *err)
{
    HW_AUTO(hw_config) *own = NULL;
    hw_reading r = { .err = err };
    int rc = check_size(definitions, err);
    if (rc == 0)
        rc = hw_config_new_blank(definitions, &own, &r);
    if (rc < 0)
        return rc;
    hw_tool_config *tools = hw_arena_alloc(r.arena, hw_json_count(definitions) + 1, sizeof *tools);
    if (!tools)
        return hw_fail_memory(err);
    own->tools = tools;
    own->sandbox.max_message_bytes = config->sandbox.max_message_bytes;
    HW_JSON_EACH (entry, own->tree) {
        rc = read_own_tool(&r, config, entry, &tools[own->tool_count++]);
        if (rc < 0)
            return rc;
    }
    *out = HW_TAKE(own);
    return 0;
}
