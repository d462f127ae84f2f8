/* The keywords that combine verdicts. Doubt spreads only where it could change the outcome. */
#include "schema/keywords.h"

hw_verdict hw_schema_judge_all(schema_trial *t, const schema_rule *rule, const schema_place *at)
{
    hw_verdict verdict = HW_HOLDS;
    for (size_t i = 0; i < rule->edge_count && (verdict != HW_FAILS || t->is_condition); i++)
        verdict = hw_trial_both(t, verdict, hw_trial_judge(t, rule->edges[i].node, at));
    return verdict;
}

/* Where the value's type picks out one alternative, that one's complaint is the useful one. */
static hw_verdict fail_alternatives(schema_trial *t, const schema_rule *rule,
                                    const schema_place *at)
{
    if (t->probes > 0)
        return HW_FAILS;
    unsigned type = hw_schema_type_of(at->value);
    unsigned types = 0;
    size_t count = 0;
    const schema_node *meant = NULL;
    for (size_t i = 0; i < rule->edge_count; i++) {
        types |= rule->edges[i].node->types;
        if (rule->edges[i].node->types & type) {
            meant = rule->edges[i].node;
            count++;
        }
    }
    if (count == 0)
        return hw_trial_fail_type(t, at, types);
    if (count == 1 && hw_trial_judge(t, meant, at) == HW_FAILS)
        return HW_FAILS;
    return hw_trial_fail(t, at, "fits none of the alternatives of '%s'", rule->keyword->name);
}

typedef struct counts {
    size_t holding;
    size_t undecided;
} counts;

static counts try_until(schema_trial *t, const schema_rule *rule, const schema_place *at,
                        size_t enough)
{
    counts seen = { 0 };
    for (size_t i = 0; i < rule->edge_count && seen.holding < enough; i++) {
        hw_verdict verdict = hw_trial_probe(t, rule->edges[i].node, at);
        seen.holding += verdict == HW_HOLDS;
        seen.undecided += verdict == HW_UNDECIDED;
    }
    return seen;
}

hw_verdict hw_schema_judge_any(schema_trial *t, const schema_rule *rule, const schema_place *at)
{
    counts seen = try_until(t, rule, at, 1);
    if (seen.holding)
        return HW_HOLDS;
    return seen.undecided ? HW_UNDECIDED : fail_alternatives(t, rule, at);
}

hw_verdict hw_schema_judge_one(schema_trial *t, const schema_rule *rule, const schema_place *at)
{
    counts seen = try_until(t, rule, at, 2);
    if (seen.holding > 1)
        return hw_trial_fail(t, at, "fits more than one alternative of 'oneOf'");
    if (seen.undecided)
        return HW_UNDECIDED;
    return seen.holding ? HW_HOLDS : fail_alternatives(t, rule, at);
}

hw_verdict hw_schema_judge_not(schema_trial *t, const schema_rule *rule, const schema_place *at)
{
    hw_verdict verdict = hw_trial_probe(t, rule->edges[0].node, at);
    if (verdict == HW_HOLDS)
        return hw_trial_fail(t, at, "must not fit the schema under 'not'");
    return verdict == HW_FAILS ? HW_HOLDS : HW_UNDECIDED;
}

static hw_verdict judge_branch(schema_trial *t, const schema_rule *rule, keyword_id id,
                               const schema_place *at)
{
    const schema_node *branch = hw_schema_child(rule->owner, id);
    return branch ? hw_trial_judge(t, branch, at) : HW_HOLDS;
}

hw_verdict hw_schema_judge_if(schema_trial *t, const schema_rule *rule, const schema_place *at)
{
    hw_verdict test = hw_trial_probe(t, rule->edges[0].node, at);
    if (test != HW_UNDECIDED)
        return judge_branch(t, rule, test == HW_HOLDS ? KW_THEN : KW_ELSE, at);
    hw_verdict then = judge_branch(t, rule, KW_THEN, at);
    return then == judge_branch(t, rule, KW_ELSE, at) ? then : HW_UNDECIDED;
}
