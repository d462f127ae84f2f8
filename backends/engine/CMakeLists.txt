hatchway_layer(engine
    SOURCES attach.c backend.c cli_files.c client.c container.c create.c credentials.c endpoint.c
            images.c info.c oom.c owner.c sweep.c
    USES hw_config hw_image hw_seccomp PkgConfig::CRYPTO)
