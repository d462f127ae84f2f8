/* A plan as JSON, and what makes it trustworthy. docs/plan.md has the format. */
#pragma once

#include "gate/gate.h"

#define HW_PLAN_VERSION 1

/* A plan that this state folder made, and nobody has changed. Start from { 0 }. */
typedef struct hw_plan {
    hw_json *document; /* owns the rest */
    const char *id;
    const char *program;
    const hw_json *context;
    const hw_json *calls; /* each has "tool" and "arguments" */
    const hw_json *reads; /* each has those, "answer" and "stale" */
} hw_plan;

/*
 * -EINVAL unless `text` is such a plan, made for this caller and for the tools as they are now, and
 * by this submitter unless that is NULL.
 */
int hw_plan_open(hw_plan *plan, const hw_gate_shared *shared, const char *text, const char *caller,
                 const char *submitter, hw_error *err);
void hw_plan_clear(hw_plan *plan);

/* Adds "tools", for the document's calls and reads, and then "mac". */
int hw_plan_sign(hw_json *document, const hw_gate_shared *shared, hw_error *err);

/* What a plan keeps of a read's answer. `reason` counts only if `value` is NULL. */
int hw_plan_digest_answer(const hw_gate_shared *shared, const hw_json *value, const char *reason,
                          hw_digest *out, hw_error *err);
