hatchway_layer(api hw_agent)
target_compile_definitions(hw_api PRIVATE HW_VERSION="${PROJECT_VERSION}")

# libhatchway.so: the layers, of which only the functions in hatchway.map show.
add_library(hatchway SHARED $<TARGET_OBJECTS:hw_api> $<TARGET_OBJECTS:hw_agent> $<TARGET_OBJECTS:hw_run>)
target_link_libraries(hatchway PRIVATE hw_agent)
target_include_directories(hatchway INTERFACE ${PROJECT_SOURCE_DIR}/lib/include)
target_link_options(hatchway PRIVATE LINKER:--no-undefined-version
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/hatchway.map)
set_target_properties(hatchway PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/hatchway.map)
