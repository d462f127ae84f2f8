hatchway_layer(journal
    SOURCES folder.c head.c journal.c key_files.c keys.c reader.c record.c recovery.c snapshot.c
            writer.c
    USES hw_base)
