/* Planning: a run's reads are made and noted, and its other calls only recorded. Thread-safe. */
#pragma once

#include "gate/gate.h"

typedef struct hw_planner hw_planner;

int hw_planner_new(hw_planner **out, hw_error *err);
void hw_planner_free(hw_planner *planner);

/* The authenticated plan of the run that `gate` served. No call may be under way. */
int hw_planner_seal(hw_planner *planner, hw_gate *gate, hw_json **plan, hw_error *err);
