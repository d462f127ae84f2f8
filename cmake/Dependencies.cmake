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
hatchway_require(CURL libcurl>=7.84 libcurl4-openssl-dev)
hatchway_require(PCRE2 libpcre2-8 libpcre2-dev)
hatchway_require(SECCOMP libseccomp libseccomp-dev)
hatchway_require(SQLITE sqlite3>=3.37 libsqlite3-dev)
hatchway_require(YAML yaml-0.1 libyaml-dev)

pkg_check_modules(CMOCKA QUIET IMPORTED_TARGET cmocka)
