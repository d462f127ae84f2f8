hatchway_layer(journal
    SOURCES dir.c erase.c export.c fault.c head.c journal.c key_files.c keys.c notes.c reader.c
            record.c recovery.c snapshot.c text_check.c texts.c verify.c view.c writer.c
    USES hw_base)
