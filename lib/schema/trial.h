/* The state of judging one value: work left, and the reasons found. Private. */
#pragma once

#include "schema/node.h"

/* A value, and the way to it from the top. */
typedef struct schema_place {
    const hw_json *value;
    const struct schema_place *parent;
    size_t index; /* within a list */
} schema_place;

typedef struct schema_trial {
    bool is_condition;
    const hw_json *hidden; /* see hw_schema_hide() */
    int64_t work_left;
    unsigned depth;
    unsigned probes;  /* how many enclosing subschemas are only being tried */
    hw_error failure; /* the latest reason for HW_FAILS outside any probe */
    hw_error doubt;   /* the latest reason for HW_UNDECIDED */
} schema_trial;

typedef hw_verdict schema_judge_fn(schema_trial *t, const schema_rule *rule,
                                   const schema_place *at);

schema_trial hw_trial_start(hw_schema_use use);
/* False once the work is used up. */
bool hw_trial_spend(schema_trial *t, size_t steps);

hw_verdict hw_trial_judge(schema_trial *t, const schema_node *node, const schema_place *at);
/* The same, where failing is no fault of the value. */
hw_verdict hw_trial_probe(schema_trial *t, const schema_node *node, const schema_place *at);
hw_verdict hw_trial_match(schema_trial *t, const hw_pattern *pattern, const char *text,
                          const schema_place *at);

/* Each records a reason and returns its verdict: HW_FAILS, or HW_UNDECIDED. */
HW_PRINTF(3, 4)
hw_verdict hw_trial_fail(schema_trial *t, const schema_place *at, const char *format, ...);
HW_PRINTF(3, 4)
hw_verdict hw_trial_doubt(schema_trial *t, const schema_place *at, const char *format, ...);
hw_verdict hw_trial_fail_type(schema_trial *t, const schema_place *at, unsigned types);
/* Suggests the nearest name that `parts` declare. */
hw_verdict hw_trial_fail_undeclared(schema_trial *t, const schema_place *at,
                                    const schema_set *parts);

/* "And" over different values. */
hw_verdict hw_verdict_both(hw_verdict a, hw_verdict b);
/* "And" over one value, where in a condition doubt outweighs failure. */
hw_verdict hw_trial_both(const schema_trial *t, hw_verdict a, hw_verdict b);

/*
 * Whether `properties` or `patternProperties` of `node` covers the member `key` of the object
 * `at`. The subschemas that do are added to `found`, unless that is NULL.
 */
hw_verdict hw_trial_covers(schema_trial *t, const schema_node *node, const char *key,
                           const schema_place *at, schema_set *found);
/* Whether the object `at` is free, at every depth, of members that the schema does not declare. */
hw_verdict hw_trial_judge_declared(schema_trial *t, const schema_node *root,
                                   const schema_place *at);
