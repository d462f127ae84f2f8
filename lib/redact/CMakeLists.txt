hatchway_layer(redact hw_journal hw_tools PkgConfig::ARCHIVE PkgConfig::LZMA PkgConfig::ZLIB
               PkgConfig::ZSTD)
