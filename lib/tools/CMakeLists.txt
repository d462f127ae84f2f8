hatchway_layer(tools hw_config hw_mcp hw_schema)
