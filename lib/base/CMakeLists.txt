hatchway_layer(base PkgConfig::CJSON PkgConfig::CRYPTO PkgConfig::CURL Threads::Threads)

# For the command alone; the file says why.
get_target_property(sources hw_base SOURCES)
list(FILTER sources EXCLUDE REGEX "/http/lazy_curl\\.c$")
set_target_properties(hw_base PROPERTIES SOURCES "${sources}")
hatchway_lazy_curl(lazy_curl ${CURL_SONAME})
