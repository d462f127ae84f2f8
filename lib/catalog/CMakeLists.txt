hatchway_layer(catalog SOURCES define.c index.c search.c shape.c USES hw_base)
