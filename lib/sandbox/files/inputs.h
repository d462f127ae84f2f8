/* What a run is given: a JSON list of paths, {"name", "path"} and {"name", "base64"}. */
#pragma once

#include "base/events.h"
#include "config/config.h"
#include "sandbox/files/sink.h"

typedef struct hw_inputs_transfer {
    const hw_files_config *limits;
    hw_sink *sink;     /* NULL to check them only */
    hw_events *events; /* if not NULL, is warned of a folder's FIFOs, sockets and devices */
    hw_deadline deadline;

    /* Both count towards the limits, and grow. A session starts them at what it has had. */
    int64_t count, bytes;
    hw_json *manifest; /* if not NULL, an array that gets {"name", "bytes"} for each input */
} hw_inputs_transfer;

/* A path that is named may be a link. A link within a folder must stay inside that folder. */
int hw_inputs_send(const hw_json *inputs, hw_inputs_transfer *transfer, hw_error *err);
