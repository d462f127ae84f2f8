hatchway_layer(mcp SOURCES header.c lines.c revision.c rpc.c USES hw_base)
target_compile_definitions(hw_mcp PRIVATE HW_MCP_OWN_VERSION="${PROJECT_VERSION}")
