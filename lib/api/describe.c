/* What can be said of a runtime without an engine. */
#include <string.h>

#include "api/operation.h"
#include "base/file.h"
#include "run/runtime.h"

int hw_runtime_tools(hw_runtime *runtime, char **tools_json, hw_error *err)
{
    HW_AUTO(hw_json) *tools = hw_json_copy(runtime->registry->descriptions);
    const hw_tool *tool = runtime->registry->tools;
    HW_JSON_EACH (description, tools)
        hw_json_put_text(description, "approval", hw_policy_summarize(runtime->policy, tool++));
    return hw_operation_return(tools, tools_json, err);
}

static void check_command(const hw_config *config, const char *const *command,
                          const char *const *env, const hw_json *at, hw_json *warnings)
{
    const char *search = getenv("PATH");
    for (; env && *env; env++)
        search = strncmp(*env, "PATH=", 5) == 0 ? *env + 5 : search;
    HW_AUTO_FREE char *path = NULL;
    hw_error why;
    if (!command || !command[0] ||
        hw_path_find_program(command[0], search, config->folder, &path, &why) == 0)
        return;
    hw_config_locate(config, at, &why);
    hw_json_append(warnings, hw_json_new_text(why.message));
}

int hw_runtime_check(hw_runtime *runtime, char **report_json, hw_error *err)
{
    const hw_config *config = runtime->config;
    HW_AUTO(hw_json) *report = hw_json_new_object();
    hw_json_put_text(report, "file", config->file);
    hw_json_put_int(report, "tools", (int64_t)config->tool_count);
    hw_json_put_int(report, "rules", (int64_t)config->approval.rule_count);
    hw_json *warnings =
        hw_json_put(report, "warnings", hw_json_copy(hw_policy_warnings(runtime->policy)));

    for (const hw_tool_config *tool = config->tools; tool < config->tools + config->tool_count;
         tool++)
        check_command(config, tool->command, tool->env, hw_json_get(tool->definition, "command"),
                      warnings);
    check_command(config, config->approval.handler.command, NULL,
                  hw_json_get_path(config->tree, "approval.handler"), warnings);
    if (config->sandbox.network == HW_NETWORK_FULL)
        hw_json_append(warnings, hw_json_new_text("sandbox.network is full: the program can reach "
                                                  "the network without the gate"));
    return hw_operation_return(report, report_json, err);
}
