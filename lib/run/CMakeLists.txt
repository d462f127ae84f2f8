file(GLOB sources CONFIGURE_DEPENDS *.c)
hatchway_layer(run SOURCES ${sources} USES hw_bridge hw_gate hw_guest)
