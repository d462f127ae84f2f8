hatchway_layer(journal hw_base)
