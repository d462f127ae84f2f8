find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

function(hatchway_require name module debian_package)
    pkg_check_modules(${name} QUIET IMPORTED_TARGET GLOBAL ${module})
    if(NOT ${name}_FOUND)
        message(FATAL_ERROR "${module} was not found. Install ${debian_package}, "
                            "or run scripts/setup to install everything that is missing.")
    endif()
endfunction()

hatchway_require(ARCHIVE libarchive libarchive-dev)
hatchway_require(CJSON libcjson libcjson-dev)
hatchway_require(CRYPTO libcrypto>=3 libssl-dev)
hatchway_require(CURL libcurl>=7.85 libcurl4-openssl-dev)
hatchway_require(EDIT libedit libedit-dev)
hatchway_require(LZMA liblzma liblzma-dev)
hatchway_require(MHD libmicrohttpd>=0.9.75 libmicrohttpd-dev)
hatchway_require(PCRE2 libpcre2-8 libpcre2-dev)
hatchway_require(SECCOMP libseccomp libseccomp-dev)
hatchway_require(SQLITE sqlite3>=3.37 libsqlite3-dev)
hatchway_require(YAML yaml-0.1 libyaml-dev)
hatchway_require(ZLIB zlib zlib1g-dev)
hatchway_require(ZSTD libzstd libzstd-dev)

# The command loads libcurl by the name that the linker would have recorded.
get_target_property(curl_files PkgConfig::CURL INTERFACE_LINK_LIBRARIES)
execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${curl_files} OUTPUT_VARIABLE curl_headers)
if(NOT curl_headers MATCHES "SONAME +(libcurl[^\n]*)")
    message(FATAL_ERROR "${curl_files} is no shared libcurl. Install libcurl4-openssl-dev.")
endif()
set(CURL_SONAME ${CMAKE_MATCH_1})

# Debian leaves out wslay's pkg-config file, so this defines what that would have.
find_path(WSLAY_INCLUDE_DIR wslay/wslay.h)
find_library(WSLAY_LIBRARY wslay)
if(NOT WSLAY_INCLUDE_DIR OR NOT WSLAY_LIBRARY)
    message(FATAL_ERROR "wslay was not found. Install libwslay-dev, "
                        "or run scripts/setup to install everything that is missing.")
endif()
set(WSLAY_LDFLAGS -lwslay)
add_library(PkgConfig::WSLAY UNKNOWN IMPORTED GLOBAL)
set_target_properties(PkgConfig::WSLAY PROPERTIES IMPORTED_LOCATION ${WSLAY_LIBRARY}
                      INTERFACE_INCLUDE_DIRECTORIES ${WSLAY_INCLUDE_DIR})

pkg_check_modules(CMOCKA QUIET IMPORTED_TARGET cmocka)
