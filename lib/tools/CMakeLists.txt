hatchway_layer(tools
    SOURCES callback.c command.c ending.c environment.c registry.c result.c
            http/address.c http/allowlist.c http/endpoint.c http/exchange.c http/headers.c
            http/http.c http/placeholder.c http/request.c http/template.c http/template_check.c
            http/url.c
            pattern.c schema.c schema_containers.c schema_declared.c schema_keywords.c
            schema_logic.c schema_node.c schema_operands.c schema_strays.c schema_trial.c schema_values.c
            signature.c signature_names.c signature_types.c
            mcp/call.c mcp/catalog.c mcp/content.c mcp/handshake.c mcp/http.c mcp/http_trip.c
            mcp/link.c mcp/listing.c mcp/mirror.c mcp/server.c mcp/stdio.c
    USES hw_config hw_mcp PkgConfig::PCRE2)
