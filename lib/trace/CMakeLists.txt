hatchway_layer(trace hw_redact)
target_compile_definitions(hw_trace PRIVATE HW_VERSION="${PROJECT_VERSION}")
