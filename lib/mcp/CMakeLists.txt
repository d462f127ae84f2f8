hatchway_layer(mcp hw_base)
target_compile_definitions(hw_mcp PRIVATE HW_MCP_OWN_VERSION="${PROJECT_VERSION}")
