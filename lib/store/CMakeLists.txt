hatchway_layer(store hw_journal hw_config PkgConfig::ARCHIVE PkgConfig::SQLITE)
file(GLOB migrations CONFIGURE_DEPENDS schema/*.sql)
hatchway_embed(hw_store hw_store_migrations ${migrations})
