#include "config/table.h"

#include <string.h>

#include "base/embedded.h"

extern const hw_embedded hw_http_request_definition[];

static bool is_restricted(const hw_json *tree)
{
    return strcmp(hw_json_get_text(hw_json_get(tree, "sandbox"), "network", ""), "restricted") == 0;
}

bool hw_network_owns_tool(const hw_reading *r, const char *name)
{
    return strcmp(name, HW_HTTP_REQUEST) == 0 && is_restricted(r->config->tree);
}

/* Whoever writes a program needs the list, and a plan or a journal then covers it too. */
static void describe_hosts(hw_json *definition, const hw_json *hosts)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_printf(&text, "%s\nAllowed hosts: ", hw_json_get_text(definition, "description", ""));
    hw_json_write(&text, hosts);
    hw_json_put(definition, "description", text.failed ? NULL : hw_json_new_text(text.data));
}

static int adopt_limits(const hw_reading *r, const hw_json *given, hw_json *definition)
{
    if (given && !hw_json_is(given, HW_JSON_OBJECT) && !hw_json_is(given, HW_JSON_NULL))
        return hw_refuse_type(r, given, "settings as 'key: value'");
    HW_JSON_EACH (setting, given) {
        const char *key = hw_json_key(setting);
        if (strcmp(key, "timeout") != 0 && strcmp(key, "cost") != 0)
            return hw_refuse(r, setting,
                             "sandbox.network: restricted brings this tool, which takes only "
                             "'timeout' and 'cost'; give your own another name");
        hw_json_set_line(hw_json_put(definition, key, hw_json_copy(setting)),
                         hw_json_line(setting));
    }
    return 0;
}

int hw_network_add_tool(const hw_reading *r, hw_json *tree)
{
    const hw_json *hosts = hw_json_get_path(tree, "sandbox.allow_hosts");
    hw_json *tools = hw_json_get(tree, "tools");
    if (!is_restricted(tree))
        return 0;
    if (!tools || hw_json_is(tools, HW_JSON_NULL))
        tools = hw_json_put(tree, "tools", hw_json_new_object());
    else if (!hw_json_is(tools, HW_JSON_OBJECT))
        return 0; /* its reader refuses it */

    const hw_embedded *source = hw_http_request_definition;
    HW_AUTO(hw_json) *definition = NULL;
    int rc = hw_json_parse(source->text, source->size, NULL, &definition, r->err);
    if (rc == 0)
        rc = adopt_limits(r, hw_json_get(tools, HW_HTTP_REQUEST), definition);
    if (rc < 0)
        return rc;
    if (hosts)
        describe_hosts(definition, hosts);
    hw_json_put(tools, HW_HTTP_REQUEST, HW_TAKE(definition));
    return hw_json_is_whole(tree) ? 0 : hw_fail_memory(r->err);
}

int hw_network_check(const hw_reading *r)
{
    const hw_sandbox_config *sandbox = &r->config->sandbox;
    bool restricted = sandbox->network == HW_NETWORK_RESTRICTED;
    if (restricted && hw_json_count(sandbox->allow_hosts) == 0)
        return hw_refuse(r, hw_json_get_path(r->config->tree, "sandbox.network"),
                         "'restricted' needs sandbox.allow_hosts, such as [api.example.com]");
    if (!restricted && hw_json_count(sandbox->allow_hosts) > 0)
        return hw_refuse(r, sandbox->allow_hosts, "applies only with sandbox.network: restricted");
    return 0;
}
