hatchway_layer(catalog hw_base)
