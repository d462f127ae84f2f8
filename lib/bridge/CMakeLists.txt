hatchway_layer(bridge
    SOURCES bridge.c channel.c files.c folder.c message.c responses.c stream.c transport.c
            watcher.c
    USES hw_backends)
