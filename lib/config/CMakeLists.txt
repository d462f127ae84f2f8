hatchway_layer(config hw_base PkgConfig::YAML)
hatchway_embed(hw_config hw_http_request_definition http_request.json)
