hatchway_layer(files
    SOURCES destination.c entry.c haul.c haul_folder.c haul_tar.c inputs.c sink_archive.c
            sink_folder.c walk.c
    USES hw_config PkgConfig::ARCHIVE)
