/* The `stream` transport: calls travel on the container's standard streams, and nothing is shared.
 */
#pragma once

#include "sandbox/transport/transport.h"

/* `config` must outlive it. */
int hw_stream_new(const hw_sandbox_config *config, hw_transport **out, hw_error *err);
