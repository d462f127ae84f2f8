/* Judges a whole value against a compiled schema. */
#include "schema/trial.h"

/* Beyond the fixed limit, so that no value is refused only for having many parts. */
#define STEPS_PER_VALUE 32

static hw_verdict judge_top(schema_trial *t, const hw_schema *schema, const schema_place *top)
{
    if (!top->value)
        return hw_trial_doubt(t, top, "is absent");
    if (schema->use != HW_SCHEMA_ARGUMENTS)
        return hw_trial_judge(t, schema->root, top);
    if (!hw_json_is(top->value, HW_JSON_OBJECT))
        return hw_trial_fail_type(t, top, TYPE_OBJECT);
    /* Names first: a misspelt one is better reported as such than as a missing one. */
    hw_verdict names = hw_trial_judge_declared(t, schema->root, top);
    return names == HW_FAILS ? names : hw_verdict_both(names, hw_trial_judge(t, schema->root, top));
}

hw_verdict hw_schema_judge(const hw_schema *schema, const hw_json *value, hw_error *why)
{
    schema_trial t = hw_trial_start(schema->use);
    t.work_left += (int64_t)(STEPS_PER_VALUE * hw_json_count_values(value));
    t.hidden = schema->hidden;
    hw_verdict verdict = judge_top(&t, schema, &(schema_place){ .value = value });
    if (verdict == HW_FAILS)
        hw_error_set(why, "%s", t.failure.message);
    else if (verdict == HW_UNDECIDED)
        hw_error_set(why, "%s", t.work_left < 0 ? "takes too much work to check" : t.doubt.message);
    return verdict;
}
