hatchway_layer(base PkgConfig::CJSON PkgConfig::CRYPTO PkgConfig::CURL Threads::Threads)
