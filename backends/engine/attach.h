/* A container's standard streams, over the engine's attach protocol. */
#pragma once

#include "backends/backend.h"
#include "backends/engine/client.h"

/* Attach before the container starts, or its first output is lost. */
int hw_attach_open(const hw_engine *engine, const char *container, hw_deadline deadline,
                   hw_connection **out, hw_error *err);

/* Splits the connection's bytes into stdout and stderr. Start from { 0 }. */
typedef struct hw_attach_splitter {
    unsigned char header[8];
    size_t header_size;
    size_t left; /* of the current frame */
} hw_attach_splitter;

/* Takes the bytes in any pieces. -EPROTO if they are not frames. */
int hw_attach_split(hw_attach_splitter *splitter, const char *data, size_t size, hw_output_fn *sink,
                    void *context);
