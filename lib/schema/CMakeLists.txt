hatchway_layer(schema hw_base PkgConfig::PCRE2)
