/* The keywords that look into lists and objects. */
#include <inttypes.h>
#include <string.h>

#include "schema/keywords.h"

/* Judges one item or member of `at->parent`. */
typedef hw_verdict child_fn(schema_trial *t, const schema_rule *rule, const schema_place *at);

static hw_verdict judge_each(schema_trial *t, const schema_rule *rule, const schema_place *at,
                             child_fn *judge)
{
    hw_verdict verdict = HW_HOLDS;
    schema_place child = { hw_json_first(at->value), at, 0 };
    for (; child.value && verdict != HW_FAILS; child.index++) {
        if (t->work_left < 0)
            return HW_UNDECIDED;
        verdict = hw_verdict_both(verdict, judge(t, rule, &child));
        child.value = hw_json_next(child.value);
    }
    return verdict;
}

static hw_verdict judge_item(schema_trial *t, const schema_rule *rule, const schema_place *at)
{
    const schema_node *node = hw_schema_item(rule->owner, at->index);
    return node ? hw_trial_judge(t, node, at) : HW_HOLDS;
}

hw_verdict hw_schema_judge_items(schema_trial *t, const schema_rule *rule, const schema_place *at)
{
    /* Where both stand, `prefixItems` has done the work of `items` too. */
    const schema_rule *prefix = hw_schema_rule(rule->owner, KW_PREFIX_ITEMS);
    return prefix && prefix != rule ? HW_HOLDS : judge_each(t, rule, at, judge_item);
}

static int64_t count_of(const schema_node *node, keyword_id id, int64_t fallback)
{
    const schema_rule *rule = hw_schema_rule(node, id);
    return rule ? hw_json_int(rule->operand, INT64_MAX) : fallback;
}

hw_verdict hw_schema_judge_contains(schema_trial *t, const schema_rule *rule,
                                    const schema_place *at)
{
    int64_t least = count_of(rule->owner, KW_MIN_CONTAINS, 1);
    int64_t most = count_of(rule->owner, KW_MAX_CONTAINS, INT64_MAX);
    int64_t sure = 0;
    int64_t possible = 0;
    size_t index = 0;
    HW_JSON_EACH (item, at->value) {
        hw_verdict one = hw_trial_probe(t, rule->edges[0].node, &(schema_place){ item, at, index });
        sure += one == HW_HOLDS;
        possible += one != HW_FAILS;
        index++;
    }
    if (possible < least)
        return hw_trial_fail(t, at, "at least %" PRId64 " of its items must fit 'contains'", least);
    if (sure > most)
        return hw_trial_fail(t, at, "at most %" PRId64 " of its items may fit 'contains'", most);
    return sure >= least && possible <= most ? HW_HOLDS : HW_UNDECIDED;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* By sorting: comparing every pair would let one list stall the host. */
hw_verdict hw_schema_judge_unique(schema_trial *t, const schema_rule *rule, const schema_place *at)
{
    size_t count = hw_json_count(at->value);
    if (!hw_json_is_true(rule->operand) || count < 2)
        return HW_HOLDS;
    HW_AUTO_BUF hw_buf texts = { 0 };
    HW_JSON_EACH (item, at->value) {
        hw_json_canonical(&texts, item);
        hw_buf_add_char(&texts, '\0');
    }
    if (!hw_trial_spend(t, texts.size))
        return HW_UNDECIDED;
    HW_AUTO_FREE const char **sorted = calloc(count, sizeof(char *));
    if (texts.failed || !sorted)
        return hw_trial_doubt(t, at, "out of memory");

    const char *text = hw_buf_text(&texts);
    for (size_t i = 0; i < count; i++, text += strlen(text) + 1)
        sorted[i] = text;
    qsort(sorted, count, sizeof(char *), compare_texts);
    for (size_t i = 1; i < count; i++)
        if (strcmp(sorted[i - 1], sorted[i]) == 0)
            return hw_trial_fail(t, at, "must not have the same item twice");
    return HW_HOLDS;
}

/* Pays for looking up so many names in the object. */
static bool spend_lookups(schema_trial *t, const schema_place *at, size_t count)
{
    return hw_trial_spend(t, count * (1 + hw_json_count(at->value) / 4));
}

static hw_verdict require(schema_trial *t, const hw_json *names, const char *because,
                          const schema_place *at)
{
    if (!spend_lookups(t, at, hw_json_count(names)))
        return HW_UNDECIDED;
    HW_JSON_EACH (item, names) {
        const char *name = hw_json_text(item);
        if (hw_json_get(at->value, name))
            continue;
        return because ? hw_trial_fail(t, at, "'%s' is required along with '%s'", name, because)
                       : hw_trial_fail(t, at, "'%s' is required", name);
    }
    return HW_HOLDS;
}

hw_verdict hw_schema_judge_required(schema_trial *t, const schema_rule *rule,
                                    const schema_place *at)
{
    return require(t, rule->operand, NULL, at);
}

static hw_verdict judge_name(schema_trial *t, const schema_rule *rule, const schema_place *at)
{
    const char *key = hw_json_key(at->value);
    HW_AUTO(hw_json) *name = hw_json_new_text(key);
    (void)hw_trial_spend(t, strlen(key) / 8);
    if (!name)
        return hw_trial_doubt(t, at, "out of memory");
    hw_verdict verdict = hw_trial_probe(t, rule->edges[0].node, &(schema_place){ .value = name });
    return verdict == HW_FAILS ? hw_trial_fail(t, at, "the name must fit 'propertyNames'")
                               : verdict;
}

hw_verdict hw_schema_judge_names(schema_trial *t, const schema_rule *rule, const schema_place *at)
{
    return judge_each(t, rule, at, judge_name);
}

static hw_verdict judge_property(schema_trial *t, const schema_rule *rule, const schema_place *at)
{
    const schema_edge *edge = hw_schema_edge(rule, hw_json_key(at->value));
    return edge ? hw_trial_judge(t, edge->node, at) : HW_HOLDS;
}

hw_verdict hw_schema_judge_properties(schema_trial *t, const schema_rule *rule,
                                      const schema_place *at)
{
    hw_verdict verdict = judge_each(t, rule, at, judge_property);
    if (verdict != HW_HOLDS || !t->is_condition)
        return verdict;
    /* As with a dotted name, a condition on a member that is absent cannot be judged. */
    if (!spend_lookups(t, at, rule->edge_count))
        return HW_UNDECIDED;
    for (size_t i = 0; i < rule->edge_count; i++)
        if (!hw_json_get(at->value, rule->edges[i].name))
            return hw_trial_doubt(t, at, "'%s' is absent", rule->edges[i].name);
    return HW_HOLDS;
}

static hw_verdict judge_by_patterns(schema_trial *t, const schema_rule *rule,
                                    const schema_place *at)
{
    hw_verdict verdict = HW_HOLDS;
    for (size_t i = 0; i < rule->edge_count; i++) {
        const schema_edge *edge = &rule->edges[i];
        hw_verdict match = hw_trial_match(t, edge->pattern, hw_json_key(at->value), at);
        if (match != HW_FAILS)
            verdict = hw_trial_both(t, verdict,
                                    match == HW_HOLDS ? hw_trial_judge(t, edge->node, at) : match);
    }
    return verdict;
}

hw_verdict hw_schema_judge_pattern_properties(schema_trial *t, const schema_rule *rule,
                                              const schema_place *at)
{
    return judge_each(t, rule, at, judge_by_patterns);
}

hw_verdict hw_trial_covers(schema_trial *t, const schema_node *node, const char *key,
                           const schema_place *at, schema_set *found)
{
    const schema_edge *named = hw_schema_edge(hw_schema_rule(node, KW_PROPERTIES), key);
    const schema_rule *patterns = hw_schema_rule(node, KW_PATTERN_PROPERTIES);
    hw_verdict verdict = named ? HW_HOLDS : HW_FAILS;
    if (named && found)
        hw_schema_set_add(found, named->node);
    for (size_t i = 0; patterns && i < patterns->edge_count; i++) {
        hw_verdict match = hw_trial_match(t, patterns->edges[i].pattern, key, at);
        if (match == HW_HOLDS && found)
            hw_schema_set_add(found, patterns->edges[i].node);
        if (verdict != HW_HOLDS && match != HW_FAILS)
            verdict = match;
    }
    return verdict;
}

static hw_verdict judge_other(schema_trial *t, const schema_rule *rule, const schema_place *at)
{
    const schema_node *owner = rule->owner;
    hw_verdict covered = hw_trial_covers(t, owner, hw_json_key(at->value), at->parent, NULL);
    if (covered != HW_FAILS)
        return covered;
    if (rule->edges[0].node->types == 0)
        return hw_trial_fail_undeclared(t, at, &(schema_set){ .nodes = &owner, .count = 1 });
    return hw_trial_judge(t, rule->edges[0].node, at);
}

hw_verdict hw_schema_judge_other_properties(schema_trial *t, const schema_rule *rule,
                                            const schema_place *at)
{
    return judge_each(t, rule, at, judge_other);
}

hw_verdict hw_schema_judge_dependencies(schema_trial *t, const schema_rule *rule,
                                        const schema_place *at)
{
    if (!spend_lookups(t, at, rule->edge_count))
        return HW_UNDECIDED;
    hw_verdict verdict = HW_HOLDS;
    for (const schema_edge *edge = rule->edges; edge < rule->edges + rule->edge_count; edge++)
        if (hw_json_get(at->value, edge->name))
            verdict = hw_trial_both(t, verdict,
                                    edge->node ? hw_trial_judge(t, edge->node, at)
                                               : require(t, edge->source, edge->name, at));
    return verdict;
}
