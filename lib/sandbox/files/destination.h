/* The folder or archive that the user named for a run's files. */
#pragma once

#include "sandbox/files/sink.h"

typedef struct hw_destination_options {
    const char *path;
    bool overwrite;
    const char *config_folder; /* these two, and the working folder, are never written into */
    const char *state_folder;
} hw_destination_options;

/*
 * Fails with -EINVAL now, before the program has had its effects, if files could not go there. A
 * folder is created at once. An archive appears when the sink is finished.
 */
int hw_destination_open(const hw_destination_options *options, hw_sink **out, hw_error *err);
