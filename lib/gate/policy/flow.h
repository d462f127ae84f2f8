/* The section `flow`, checked against the tools. Never changes; thread-safe. */
#pragma once

#include "gate/policy/names.h"
#include "schema/pattern.h"

#define HW_TASK_SET "task"

typedef struct hw_flow {
    const hw_flow_config *config;
    hw_pattern *links; /* for gate/policy/words.h */
} hw_flow;

/* Gives NULL if the settings have no such section. */
int hw_flow_new(const hw_checker *checker, hw_flow **out, hw_error *err);
void hw_flow_free(hw_flow *flow);

/* Whether what a call to this tool is given can get anywhere. */
bool hw_flow_is_sink(const hw_flow *flow, const hw_tool *tool);
/* Whether any call to it can be asked about. `flow` may be NULL. */
bool hw_flow_may_ask(const hw_flow *flow, const hw_tool *tool);
/* Whether a set is filled from its results, which must then be JSON. `flow` may be NULL. */
bool hw_flow_reads_results(const hw_flow *flow, const hw_tool *tool);
/* The entry that can let a call through: the one with the tool's name, else the first. Or NULL. */
const hw_sink_config *hw_flow_find_sink(const hw_flow *flow, const hw_tool *tool);
