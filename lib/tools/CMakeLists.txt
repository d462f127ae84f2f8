hatchway_layer(tools
    SOURCES callback.c command.c registry.c
            pattern.c schema.c schema_containers.c schema_declared.c schema_keywords.c
            schema_logic.c schema_node.c schema_operands.c schema_trial.c schema_values.c
            signature.c signature_names.c signature_types.c
    USES hw_config PkgConfig::PCRE2)
