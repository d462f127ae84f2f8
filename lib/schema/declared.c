/*
 * Which members a tool's schema declares. This is a pass of its own, over all the subschemas that
 * speak of one object at once: closing them one by one would break `allOf` and invert under `not`.
 */
#include <string.h>

#include "schema/trial.h"

#define STEPS_PER_VISIT 4
#define NAMES_PER_STEP 4

static bool is_closed(const schema_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->nodes[i]->lists_members)
            return true;
    return false;
}

/* Whether `parts` declare or admit the member `key`; its subschemas go to `found`, or nowhere. */
static hw_verdict find_member(schema_trial *t, const schema_set *parts, const char *key,
                              const schema_place *at, schema_set *found)
{
    if (!hw_trial_spend(t, parts->count))
        return HW_UNDECIDED;
    hw_verdict verdict = HW_FAILS;
    for (size_t i = 0; i < parts->count; i++) {
        const schema_node *others = hw_schema_child(parts->nodes[i], KW_ADDITIONAL_PROPERTIES);
        const schema_rule *required = hw_schema_rule(parts->nodes[i], KW_REQUIRED);
        hw_verdict covered = hw_trial_covers(t, parts->nodes[i], key, at, found);
        if (covered == HW_UNDECIDED)
            return covered;
        bool admitted = covered == HW_FAILS && others && others->types;
        if (admitted && found)
            hw_schema_set_add(found, others);
        const hw_json *names =
            required && covered == HW_FAILS && !admitted ? required->operand : NULL;
        if (!hw_trial_spend(t, hw_json_count(names) / NAMES_PER_STEP))
            return HW_UNDECIDED;
        if (covered == HW_HOLDS || admitted || hw_json_has_text(names, key))
            verdict = HW_HOLDS;
    }
    return verdict;
}

typedef struct visit {
    schema_trial *trial;
    const schema_place *at;
    bool closed;
    schema_set all;     /* a name counts as declared in any branch */
    schema_set fitting; /* but only a branch that the value takes can close what lies within */
} visit;

static void visit_clear(visit *v)
{
    hw_schema_set_clear(&v->all);
    hw_schema_set_clear(&v->fitting);
}

static bool is_taken(const schema_node *branch, void *user_data)
{
    const visit *v = user_data;
    return hw_trial_probe(v->trial, branch, v->at) != HW_FAILS;
}

static bool is_container(const hw_json *value)
{
    return hw_json_is(value, HW_JSON_OBJECT) || hw_json_is(value, HW_JSON_ARRAY);
}

static bool has_containers(const hw_json *value)
{
    HW_JSON_EACH (child, value)
        if (is_container(child))
            return true;
    return false;
}

static hw_verdict judge_container(schema_trial *t, const schema_set *set, const schema_place *at);

static hw_verdict judge_inside(const visit *v, const schema_place *child)
{
    HW_AUTO_SET schema_set inner = { 0 };
    if (hw_json_is(v->at->value, HW_JSON_ARRAY)) {
        for (size_t i = 0; i < v->fitting.count; i++)
            hw_schema_set_add(&inner, hw_schema_item(v->fitting.nodes[i], child->index));
    } else if (find_member(v->trial, &v->fitting, hw_json_key(child->value), v->at, &inner) ==
               HW_UNDECIDED) {
        return HW_UNDECIDED;
    }
    return inner.count || inner.failed ? judge_container(v->trial, &inner, child) : HW_HOLDS;
}

static hw_verdict judge_child(const visit *v, const schema_place *child)
{
    hw_verdict verdict = HW_HOLDS;
    if (v->closed)
        verdict = find_member(v->trial, &v->all, hw_json_key(child->value), v->at, NULL);
    if (verdict == HW_FAILS)
        return hw_trial_fail_undeclared(v->trial, child, &v->all);
    return verdict == HW_HOLDS && is_container(child->value) ? judge_inside(v, child) : verdict;
}

static hw_verdict judge_container(schema_trial *t, const schema_set *set, const schema_place *at)
{
    __attribute__((cleanup(visit_clear))) visit v = {
        .trial = t,
        .at = at,
        .closed = hw_json_is(at->value, HW_JSON_OBJECT) && (!at->parent || is_closed(set)),
    };
    hw_schema_set_expand(set, NULL, NULL, &v.all);
    if (has_containers(at->value))
        hw_schema_set_expand(set, is_taken, &v, &v.fitting);
    if (v.all.failed || v.fitting.failed)
        return hw_trial_doubt(t, at, "out of memory");
    if (!hw_trial_spend(t, v.all.count * (STEPS_PER_VISIT + v.all.count / 64)))
        return HW_UNDECIDED;

    hw_verdict verdict = HW_HOLDS;
    schema_place child = { hw_json_first(at->value), at, 0 };
    for (; child.value && verdict == HW_HOLDS; child.index++) {
        verdict = judge_child(&v, &child);
        child.value = hw_json_next(child.value);
    }
    return verdict;
}

hw_verdict hw_trial_judge_declared(schema_trial *t, const schema_node *root, const schema_place *at)
{
    return judge_container(t, &(schema_set){ .nodes = &root, .count = 1 }, at);
}

static bool admits(schema_trial *t, const schema_set *set, bool closed, char *path)
{
    unsigned types = set->count ? 0 : TYPE_ANY;
    for (size_t i = 0; i < set->count; i++)
        types |= set->nodes[i]->types;
    if (!path)
        return types != 0;
    if (!(types & TYPE_OBJECT))
        return false;

    HW_AUTO_SET schema_set parts = { 0 };
    HW_AUTO_SET schema_set inner = { 0 };
    hw_schema_set_expand(set, NULL, NULL, &parts);
    const char *key = strsep(&path, ".");
    if (find_member(t, &parts, key, &(schema_place){ 0 }, &inner) != HW_HOLDS)
        return !closed;
    return inner.count == 0 || admits(t, &inner, is_closed(&inner), path);
}

bool hw_schema_admits_path(const hw_json *source, const char *path)
{
    if (!source)
        return true;
    HW_AUTO(hw_schema) *schema = NULL;
    HW_AUTO_FREE char *keys = strdup(path);
    if (!keys || hw_schema_compile(source, HW_SCHEMA_ARGUMENTS, &schema, NULL, NULL) < 0)
        return false;
    const schema_node *root = schema->root;
    schema_trial t = hw_trial_start(HW_SCHEMA_ARGUMENTS);
    return admits(&t, &(schema_set){ .nodes = &root, .count = 1 }, true, keys);
}
