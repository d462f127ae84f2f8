/* Files as tar over a container's streams, for a transport that shares no folder with the host. */
#pragma once

#include "files/haul.h"
#include "files/inputs.h"
#include "run/sandbox.h"

/* Supplies the job's sink, and returns once the guest has unpacked everything. */
int hw_shipment_send(hw_sandbox *sandbox, const hw_json *inputs, hw_inputs_job *job, hw_error *err);

/* With `halt`, the guest first kills the program, and is given less time. */
void hw_shipment_fetch(hw_sandbox *sandbox, hw_haul *haul, bool halt);
