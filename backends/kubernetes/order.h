/* What launcher.py reads first: all that a pod spec cannot hold, or should not show. */
#pragma once

#include "backends/backend.h"

/* {MACHINE: [BPF in hexadecimal, ...]}, since nothing tells us a node's architecture beforehand. */
int hw_order_compile_filters(const hw_sandbox_config *config, hw_json **out, hw_error *err);

/* Appends four bytes of size, and JSON. `argv` starts with python3. Sets `out->failed`. */
void hw_order_write(hw_buf *out, const hw_sandbox_config *config, const hw_json *filters,
                    const char *const *argv);
