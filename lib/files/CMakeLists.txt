hatchway_layer(files
    SOURCES destination.c entry.c harvest.c harvest_folder.c harvest_tar.c inputs.c sink_archive.c
            sink_folder.c walk.c
    USES hw_bridge PkgConfig::ARCHIVE)
