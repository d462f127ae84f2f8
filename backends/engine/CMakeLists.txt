hatchway_layer(engine
    SOURCES attach.c backend.c cli_files.c client.c container.c create.c credentials.c endpoint.c
            images.c info.c oom.c removal.c sweep.c
    USES hw_common hw_image hw_seccomp)
