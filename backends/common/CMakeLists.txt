hatchway_layer(common SOURCES environment.c owner.c USES hw_config)
