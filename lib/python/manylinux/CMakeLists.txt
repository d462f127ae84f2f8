# The command and the library, linked again from the same objects, for scripts/wheel.

# Linked statically:
#   libarchive  because the shared one brings libxml2 and 33 MB of ICU, for a format that we never use
#   SQLite      because its symbols have no versions, so a copy that Python exports would replace it
set(static_modules ARCHIVE SQLITE)

# Not a second entry for lazy_curl.c: the linters and tests expect each entry to have been built.
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/manylinux)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/manylinux)

# The layers as plain files, since their targets would bring the shared libraries with them.
hatchway_layers_under(${PROJECT_SOURCE_DIR} layers)
set(archives "")
set(modules "")
foreach(layer IN LISTS layers)
    list(APPEND archives $<TARGET_FILE:${layer}>)
    get_target_property(uses ${layer} LINK_LIBRARIES)
    list(FILTER uses INCLUDE REGEX "^PkgConfig::")
    list(TRANSFORM uses REPLACE "^PkgConfig::" "")
    list(APPEND modules ${uses})
endforeach()
list(REMOVE_DUPLICATES modules)

set(libraries "")
set(static_files "")
foreach(module IN LISTS modules)
    if(module IN_LIST static_modules)
        list(POP_FRONT ${module}_STATIC_LIBRARIES name)
        set(file ${${module}_LIBDIR}/lib${name}.a)
        list(APPEND static_files ${file})
        list(APPEND libraries ${file} ${${module}_STATIC_LIBRARIES})
    else()
        list(APPEND libraries PkgConfig::${module})
    endif()
endforeach()
list(REMOVE_ITEM libraries xml2)
list(JOIN static_files "\n" static_files)
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/manylinux/static.txt CONTENT "${static_files}\n")

# As bundle.py renames it.
string(REPLACE ".so" "-hatchway.so" bundled_curl ${CURL_SONAME})
hatchway_lazy_curl(manylinux_curl ${bundled_curl})

add_executable(manylinux_cli libarchive_support.c $<TARGET_OBJECTS:hatchway_cli>)
target_link_libraries(manylinux_cli PRIVATE manylinux_curl PkgConfig::EDIT)

get_target_property(objects hatchway SOURCES)
get_target_property(options hatchway LINK_OPTIONS)
get_target_property(version_script hatchway LINK_DEPENDS)
add_library(manylinux_library SHARED libarchive_support.c ${objects})
target_link_options(manylinux_library PRIVATE ${options} LINKER:--no-undefined)
set_target_properties(manylinux_library PROPERTIES LINK_DEPENDS ${version_script})

foreach(target manylinux_cli manylinux_library)
    target_link_libraries(${target} PRIVATE -Wl,--start-group ${archives} -Wl,--end-group
                                            ${libraries} Threads::Threads)
    target_include_directories(${target} PRIVATE ${ARCHIVE_INCLUDE_DIRS})
    target_link_options(${target} PRIVATE LINKER:--strip-all)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME hatchway)
    add_dependencies(${target} hatchway_cli)
endforeach()
add_custom_target(manylinux DEPENDS manylinux_cli manylinux_library)
