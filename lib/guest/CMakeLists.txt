hatchway_layer(guest hw_base)
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} hatchway_*.py)
# Each file of the package is embedded under the name of its module.
file(GLOB codec CONFIGURE_DEPENDS hatchway_codec/*.py)
foreach(source IN LISTS codec)
    get_filename_component(name ${source} NAME)
    string(REPLACE ".__init__" "" name hatchway_codec.${name})
    configure_file(${source} ${name} COPYONLY)
    list(APPEND modules ${CMAKE_CURRENT_BINARY_DIR}/${name})
endforeach()
hatchway_embed(hw_guest hw_guest_files boot.py ${modules} probe.py)
hatchway_embed(hw_guest hw_probe_modules
    probe_observe.py probe_limits.py probe_privileges.py probe_reach.py probe_report.py)
