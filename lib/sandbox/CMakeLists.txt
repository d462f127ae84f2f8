hatchway_layer(sandbox hw_backends hw_guest)
