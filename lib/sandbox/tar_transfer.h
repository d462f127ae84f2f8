/* Files as tar over a container's streams, for a transport that shares no folder with the host. */
#pragma once

#include "sandbox/files/inputs.h"
#include "sandbox/files/outputs.h"
#include "sandbox/sandbox.h"

/* Supplies the transfer's sink, and returns once the guest has unpacked everything. */
int hw_tar_transfer_send(hw_sandbox *sandbox, const hw_json *inputs, hw_inputs_transfer *transfer,
                         hw_error *err);

/* With `halt`, the guest first kills the program, and is given less time. */
void hw_tar_transfer_fetch(hw_sandbox *sandbox, hw_outputs *outputs, bool halt);
