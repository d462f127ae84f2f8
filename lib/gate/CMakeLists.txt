hatchway_layer(gate hw_redact hw_store hw_trace)
