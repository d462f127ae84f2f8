hatchway_layer(run hw_gate hw_sandbox)
