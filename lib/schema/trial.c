/* Judges a value against a node, within a budget of work, and words the reasons. */
#include "schema/trial.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "schema/keywords.h"

/* A step is about one keyword on one small value. */
#define WORK_LIMIT 20000000
#define BYTES_PER_STEP 32
#define STEPS_PER_REASON 32
#define STEPS_PER_SEARCH 4
#define MAX_DEPTH 1000
#define MAX_KEY_SHOWN 64
#define MAX_PATH_SHOWN 512

schema_trial hw_trial_start(hw_schema_use use)
{
    return (schema_trial){ .is_condition = use == HW_SCHEMA_CONDITION, .work_left = WORK_LIMIT };
}

bool hw_trial_spend(schema_trial *t, size_t steps)
{
    t->work_left -= (int64_t)steps;
    return t->work_left >= 0;
}

static void add_key(hw_buf *out, const char *key)
{
    size_t size = strnlen(key, MAX_KEY_SHOWN);
    hw_text_escape(out, key, hw_utf8_whole_size(key, size), HW_ESCAPE_LINE);
    hw_buf_add_text(out, key[size] ? "..." : "");
}

static void add_path(hw_buf *out, const schema_place *at)
{
    if (!at->parent)
        return;
    add_path(out, at->parent);
    if (out->size > MAX_PATH_SHOWN)
        return;
    if (hw_json_is(at->parent->value, HW_JSON_ARRAY)) {
        hw_buf_printf(out, "[%zu]", at->index);
    } else {
        hw_buf_add_text(out, out->size ? "." : "");
        add_key(out, hw_json_key(at->value));
    }
    hw_buf_add_text(out, out->size > MAX_PATH_SHOWN ? "..." : "");
}

HW_PRINTF(4, 0)
static void record(schema_trial *t, hw_error *reason, const schema_place *at, const char *format,
                   va_list arguments)
{
    HW_AUTO_BUF hw_buf path = { 0 };
    if (t->work_left < 0 && reason == &t->doubt)
        return;
    (void)vsnprintf(reason->message, sizeof reason->message, format, arguments);
    add_path(&path, at);
    if (path.size > 0)
        hw_error_prepend(reason, "%s", path.data);
    (void)hw_trial_spend(t, STEPS_PER_REASON + path.size);
}

hw_verdict hw_trial_fail(schema_trial *t, const schema_place *at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (t->probes == 0)
        record(t, &t->failure, at, format, arguments);
    va_end(arguments);
    return HW_FAILS;
}

hw_verdict hw_trial_doubt(schema_trial *t, const schema_place *at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(t, &t->doubt, at, format, arguments);
    va_end(arguments);
    return HW_UNDECIDED;
}

hw_verdict hw_trial_fail_type(schema_trial *t, const schema_place *at, unsigned types)
{
    if (t->probes > 0 || types == 0)
        return hw_trial_fail(t, at, "is not allowed");
    bool needs_whole = types & TYPE_INTEGER && hw_json_is(at->value, HW_JSON_NUMBER);
    HW_AUTO_BUF hw_buf wanted = { 0 };
    while (types) {
        const schema_type *type = hw_schema_type_take(&types);
        hw_buf_printf(&wanted, "%s%s", wanted.size ? " or " : "", type->phrase);
    }
    return hw_trial_fail(t, at, "must be %s, not %s", hw_buf_text(&wanted),
                         needs_whole ? "a fraction"
                                     : hw_json_type_name(hw_json_type_of(at->value)));
}

static void offer(hw_nearest *nearest, const char *name, const hw_json *hidden)
{
    if (!hw_json_get(hidden, name))
        hw_nearest_offer(nearest, name);
}

hw_verdict hw_trial_fail_undeclared(schema_trial *t, const schema_place *at,
                                    const schema_set *parts)
{
    hw_nearest nearest = { .word = hw_json_key(at->value) };
    const hw_json *hidden = at->parent->parent ? NULL : t->hidden;
    for (size_t i = 0; i < parts->count && t->probes == 0; i++) {
        HW_JSON_EACH (property, hw_json_get(parts->nodes[i]->source, "properties"))
            offer(&nearest, hw_json_key(property), hidden);
        HW_JSON_EACH (name, hw_json_get(parts->nodes[i]->source, "required"))
            offer(&nearest, hw_json_text(name), hidden);
    }
    if (!nearest.best || strcmp(nearest.best, nearest.word) == 0)
        return hw_trial_fail(t, at, "is not declared");
    return hw_trial_fail(t, at, "is not declared; did you mean '%s'?", nearest.best);
}

hw_verdict hw_trial_match(schema_trial *t, const hw_pattern *pattern, const char *text,
                          const schema_place *at)
{
    if (!hw_trial_spend(t, STEPS_PER_SEARCH))
        return HW_UNDECIDED;
    HW_AUTO_BUF hw_buf bytes = { 0 };
    hw_json_text_bytes(&bytes, text);
    hw_search search = { .pattern = pattern, .text = hw_buf_text(&bytes), .size = bytes.size };
    hw_match match = bytes.failed ? HW_MATCH_UNKNOWN : hw_search_next(&search);
    (void)hw_trial_spend(t, search.steps + bytes.size / BYTES_PER_STEP);
    if (match == HW_MATCH_UNKNOWN)
        return hw_trial_doubt(t, at, "takes too much work to match against the pattern");
    return match == HW_MATCH_FOUND ? HW_HOLDS : HW_FAILS;
}

hw_verdict hw_verdict_both(hw_verdict a, hw_verdict b)
{
    return a == HW_HOLDS || b == HW_FAILS ? b : a;
}

/* {allOf: [{type: number}, {minimum: 500}]} must not let "890" slip past a rule that denies. */
hw_verdict hw_trial_both(const schema_trial *t, hw_verdict a, hw_verdict b)
{
    bool doubted = a == HW_UNDECIDED || b == HW_UNDECIDED;
    return t->is_condition && doubted ? HW_UNDECIDED : hw_verdict_both(a, b);
}

/* The cost of one pass over a value, without what it contains. */
static size_t steps_to_scan(const hw_json *value)
{
    const char *text = hw_json_text(value) ? hw_json_text(value) : hw_json_digits(value);
    return text ? strlen(text) / BYTES_PER_STEP : hw_json_count(value);
}

static bool is_out_of_subject(const schema_rule *rule, unsigned type)
{
    return rule->keyword->subject && !(rule->keyword->subject & type);
}

/* Whether the rule's failure stands beside any doubt: it cannot come from a mere change of type. */
static bool is_conclusive(const schema_rule *rule)
{
    for (size_t i = 0; i < rule->edge_count; i++)
        if (rule->edges[i].node)
            return false;
    return rule->keyword->subject != 0;
}

static hw_verdict judge_rules(schema_trial *t, const schema_node *node, const schema_place *at)
{
    const schema_rule *end = node->rules + node->rule_count;
    unsigned type = hw_schema_type_of(at->value);
    for (const schema_rule *rule = node->rules; t->is_condition && rule < end; rule++)
        if (is_out_of_subject(rule, type))
            return hw_trial_doubt(t, at, "is %s, which '%s' cannot judge",
                                  hw_json_type_name(hw_json_type_of(at->value)),
                                  rule->keyword->name);

    hw_verdict verdict = HW_HOLDS;
    for (const schema_rule *rule = node->rules; rule < end; rule++) {
        if (!rule->keyword->judge || is_out_of_subject(rule, type))
            continue;
        bool scans = rule->keyword->subject || type & TYPE_NUMBER;
        if (!hw_trial_spend(t, 1 + (scans ? steps_to_scan(at->value) : 0)))
            return HW_UNDECIDED;
        hw_verdict next = rule->keyword->judge(t, rule, at);
        if (next == HW_FAILS && (!t->is_condition || is_conclusive(rule)))
            return HW_FAILS;
        verdict = hw_trial_both(t, verdict, next);
    }
    return verdict;
}

hw_verdict hw_trial_judge(schema_trial *t, const schema_node *node, const schema_place *at)
{
    if (t->work_left < 0 ||
        !hw_trial_spend(t, 1 + (hw_json_digits(at->value) ? steps_to_scan(at->value) : 0)))
        return HW_UNDECIDED;
    if (node->rule_count == 0)
        return node->types ? HW_HOLDS : hw_trial_fail(t, at, "is not allowed");
    if (t->depth >= MAX_DEPTH)
        return hw_trial_doubt(t, at, "is nested too deep to check");
    t->depth++;
    hw_verdict verdict = judge_rules(t, node, at);
    t->depth--;
    return verdict;
}

hw_verdict hw_trial_probe(schema_trial *t, const schema_node *node, const schema_place *at)
{
    t->probes++;
    hw_verdict verdict = hw_trial_judge(t, node, at);
    t->probes--;
    return verdict;
}
