hatchway_layer(sql SOURCES sql.c USES hw_base PkgConfig::SQLITE)
