hatchway_layer(model SOURCES callback.c fault.c model.c reply.c USES hw_config)
