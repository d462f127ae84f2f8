#include "mcp/revision.h"

#include <string.h>

static const hw_mcp_revision revisions[] = {
    { "2026-07-28", .stateless = true, .structured_content = true, .elicitation = true },
    { "2025-11-25", .structured_content = true, .elicitation = true },
    { "2025-06-18", .structured_content = true, .elicitation = true },
    { "2025-03-26", .batches = true },
    { .name = "2024-11-05" },
};

const hw_mcp_revision *hw_mcp_revision_find(const char *name)
{
    for (size_t i = 0; name && i < HW_COUNT(revisions); i++)
        if (strcmp(revisions[i].name, name) == 0)
            return &revisions[i];
    return NULL;
}

const hw_mcp_revision *hw_mcp_revision_newest(bool stateless)
{
    const hw_mcp_revision *revision = revisions;
    while (revision->stateless != stateless)
        revision++;
    return revision;
}

const hw_mcp_revision *hw_mcp_revision_choose(const hw_json *names)
{
    for (size_t i = 0; i < HW_COUNT(revisions); i++)
        if (hw_json_has_text(names, revisions[i].name))
            return &revisions[i];
    return NULL;
}

hw_json *hw_mcp_revision_names(void)
{
    hw_json *names = hw_json_new_array();
    for (size_t i = 0; i < HW_COUNT(revisions); i++)
        hw_json_append(names, hw_json_new_text(revisions[i].name));
    return names;
}

hw_json *hw_mcp_implementation(void)
{
    hw_json *implementation = hw_json_new_object();
    hw_json_put_text(implementation, "name", "hatchway");
    hw_json_put_text(implementation, "version", HW_MCP_OWN_VERSION);
    return implementation;
}
