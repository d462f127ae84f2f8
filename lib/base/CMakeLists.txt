hatchway_layer(base
    SOURCES allowance.c buf.c c_locale.c deadline.c decimal.c digest.c error.c events.c file.c
            fork.c http.c http_connection.c http_easy.c json.c json_canonical.c json_index.c
            json_parse.c memory_limit.c process.c spares.c sse.c text.c tree.c
    USES PkgConfig::CJSON PkgConfig::CRYPTO PkgConfig::CURL Threads::Threads)
