/* The revisions of MCP that Hatchway speaks, and how they differ. */
#pragma once

#include "base/json/json.h"

/* Keys of `_meta` under a stateless revision. */
#define HW_MCP_META_REVISION "io.modelcontextprotocol/protocolVersion"
#define HW_MCP_META_CLIENT "io.modelcontextprotocol/clientInfo"
#define HW_MCP_META_CAPABILITIES "io.modelcontextprotocol/clientCapabilities"
#define HW_MCP_META_SERVER "io.modelcontextprotocol/serverInfo"

typedef struct hw_mcp_revision {
    const char *name;
    bool stateless; /* no `initialize`: each request names its revision in `_meta` */
    bool batches;
    bool structured_content;
    bool elicitation;
} hw_mcp_revision;

/* NULL if `name` is NULL, or is not one of ours. */
const hw_mcp_revision *hw_mcp_revision_find(const char *name);
const hw_mcp_revision *hw_mcp_revision_newest(bool stateless);
/* The newest of ours in a peer's array of names, or NULL. */
const hw_mcp_revision *hw_mcp_revision_choose(const hw_json *names);
/* A new array, newest first. */
hw_json *hw_mcp_revision_names(void);

/* Hatchway's own `clientInfo` or `serverInfo`. */
hw_json *hw_mcp_implementation(void);
