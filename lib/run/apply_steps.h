/* Private to applying a plan: from its review to its last call. */
#pragma once

#include "gate/plan/document.h"
#include "run/gating.h"
#include "store/plans.h"

typedef struct hw_application {
    hw_runtime *runtime;
    hw_control control;
    bool recheck;
    hw_plan plan;
    int64_t expires_ms;
    size_t count;          /* of the plan's calls */
    hw_progress *progress; /* of each; it is ours to change while we hold the lease */
    hw_lease lease;
    char *reviewer;
    hw_gating gating;
    hw_ending ending;
} hw_application;

size_t hw_application_count(const hw_application *a, hw_progress progress);
/* -EINVAL once the plan has expired. */
int hw_application_check_expiry(const hw_application *a, hw_error *err);

/* Needs the lease and an open gate. Sets `ending` unless every call is done afterwards. */
void hw_application_carry_out(hw_application *a);

/* Adds to a result's "unknown_calls". */
void hw_application_list_unknown(const hw_application *a, hw_json *list);
