hatchway_layer(config
    SOURCES arena.c config.c env_file.c expand.c fields.c jsonc.c kinds_approval.c kinds_http.c
            kinds_list.c kinds_model.c kinds_packages.c kinds_scalar.c kinds_servers.c kinds_tools.c
            kubernetes.c locate.c network.c run_options.c settings.c source.c table.c table_agent.c
            table_gate.c table_sandbox.c table_tools.c units.c yaml_errors.c yaml_reader.c
            yaml_scalar.c
    USES hw_base PkgConfig::YAML)
hatchway_embed(hw_config hw_http_request_definition http_request.json)
