file(GLOB sources CONFIGURE_DEPENDS *.c)
hatchway_layer(gate SOURCES ${sources} USES hw_journal hw_store hw_tools)
