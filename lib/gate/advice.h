/* What a gate with a rehearsal in its scope would make of a call. Nobody is asked. */
#pragma once

#include "gate/gate.h"

/* See hw_runtime_check_call(). NULL when out of memory. */
hw_json *hw_gate_advise(hw_gate *gate, const char *tool, const hw_json *arguments);

/* A call as the journal has it. */
typedef struct hw_past_call {
    const char *tool;
    const char *id;           /* as its tool saw it */
    const hw_json *arguments; /* with the bound ones */
    hw_outcome outcome;
} hw_past_call;

/* The same, and the call then counts, as it would have, for those that follow. */
hw_json *hw_gate_advise_past(hw_gate *gate, const hw_past_call *past);
