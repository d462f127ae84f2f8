/* The rules, guards and flow, checked against the tools and compiled. Never changes; thread-safe.
 */
#pragma once

#include "gate/policy/flow.h"
#include "gate/policy/guards.h"

typedef struct hw_policy hw_policy;

/* `config` and `registry` must outlive it. */
int hw_policy_new(const hw_config *config, const hw_registry *registry, hw_policy **out,
                  hw_error *err);
/* The same, but a name that fits no tool or argument is a warning. Such a rule allows nothing. */
int hw_policy_new_lenient(const hw_config *config, const hw_registry *registry, hw_policy **out,
                          hw_error *err);
void hw_policy_free(hw_policy *policy);
HW_DEFINE_CLEANUP(hw_policy, hw_policy_free)

/* A list of texts. */
const hw_json *hw_policy_warnings(const hw_policy *policy);

/* Adds those that only `check` gives, since what they point out may be intended. */
int hw_policy_advise(const hw_policy *policy, hw_json *warnings, hw_error *err);

const hw_guards *hw_policy_guards(const hw_policy *policy);
/* NULL unless the settings have `flow`. */
const hw_flow *hw_policy_flow(const hw_policy *policy);

typedef struct hw_ruling {
    hw_action action; /* never HW_ACTION_AUTO */
    char setting[48]; /* which one decided, such as "approval.rules[2]" */
    hw_error reason;  /* for the reviewer and the program */
} hw_ruling;

/* By the approval rules alone. `who` is from hw_principal_describe(). */
void hw_policy_judge(const hw_policy *policy, const hw_tool *tool, const hw_json *arguments,
                     const hw_json *who, hw_ruling *out);

/* Whether the values of its arguments may decide what becomes of a call. */
bool hw_policy_reads_arguments(const hw_policy *policy, const hw_tool *tool);

/* "allow", "ask", "deny", or "by rule" where that depends on the call. */
const char *hw_policy_summarize(const hw_policy *policy, const hw_tool *tool);

/* The entries of approval.reviewers that name this tool, as policy/reviewers.h takes them. */
hw_json *hw_policy_reviewers(const hw_policy *policy, const hw_tool *tool);
