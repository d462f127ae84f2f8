# hatchway_layer(NAME USES...): the C files in and below this folder, as the static library hw_NAME.
function(hatchway_layer name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
    add_library(hw_${name} STATIC ${sources})
    target_include_directories(hw_${name} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/lib
                                                 ${PROJECT_SOURCE_DIR}/lib/include)
    target_link_libraries(hw_${name} PUBLIC ${ARGN})
endfunction()

# hatchway_lazy_curl(TARGET SONAME): objects that stand in for libcurl, and load SONAME on first use.
function(hatchway_lazy_curl target soname)
    add_library(${target} OBJECT ${PROJECT_SOURCE_DIR}/lib/base/http/lazy_curl.c)
    target_compile_definitions(${target} PRIVATE HW_CURL_SONAME="${soname}")
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/lib ${CURL_INCLUDE_DIRS})
endfunction()

# hatchway_embed(TARGET SYMBOL FILE ...): defines `const hw_embedded SYMBOL[]`; see base/embedded.h.
function(hatchway_embed target symbol)
    set(files ${ARGN})
    list(TRANSFORM files PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ REGEX "^[^/]")
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
    set(script ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
    add_custom_command(
        OUTPUT ${output}
        COMMAND ${CMAKE_COMMAND} -DSYMBOL=${symbol} "-DFILES=${files}" -DOUTPUT=${output}
                -P ${script}
        DEPENDS ${files} ${script}
        VERBATIM)
    target_sources(${target} PRIVATE ${output})
endfunction()
