hatchway_layer(common SOURCES environment.c owner.c tally.c USES hw_config)
