#include "schema/node.h"

#include <search.h>
#include <string.h>

#include "base/json/decimal.h"
#include "schema/keywords.h"

#define SORTED_FROM 16

unsigned hw_schema_type_of(const hw_json *value)
{
    static const unsigned types[] = {
        [HW_JSON_NULL] = TYPE_NULL,       [HW_JSON_BOOLEAN] = TYPE_BOOLEAN,
        [HW_JSON_NUMBER] = TYPE_FRACTION, [HW_JSON_STRING] = TYPE_STRING,
        [HW_JSON_ARRAY] = TYPE_ARRAY,     [HW_JSON_OBJECT] = TYPE_OBJECT,
    };
    const char *digits = hw_json_digits(value);
    return digits && hw_decimal_is_integer(digits) ? TYPE_INTEGER : types[hw_json_type_of(value)];
}

const schema_type *hw_schema_type_take(unsigned *types)
{
    static const schema_type named[] = {
        { TYPE_STRING, "string", "a string", "str" },
        { TYPE_NUMBER, "number", "a number", "float" },
        { TYPE_INTEGER, "integer", "an integer", "int" },
        { TYPE_BOOLEAN, "boolean", "a boolean", "bool" },
        { TYPE_ARRAY, "array", "a list", "list" },
        { TYPE_OBJECT, "object", "an object", "dict" },
        { TYPE_NULL, "null", "null", "None" },
    };
    for (const schema_type *type = named; type < named + HW_COUNT(named); type++) {
        /* Integers alone do not make "number". */
        if (*types & (type->types == TYPE_NUMBER ? TYPE_FRACTION : type->types)) {
            *types &= ~type->types;
            return type;
        }
    }
    return NULL;
}

const schema_rule *hw_schema_rule(const schema_node *node, keyword_id id)
{
    for (size_t i = 0; i < node->rule_count; i++)
        if (node->rules[i].id == id)
            return &node->rules[i];
    return NULL;
}

static int compare_name(const void *name, const void *edge)
{
    return strcmp(name, ((const schema_edge *)edge)->name);
}

const schema_edge *hw_schema_edge(const schema_rule *rule, const char *name)
{
    if (!rule)
        return NULL;
    return bsearch(name, rule->edges, rule->edge_count, sizeof *rule->edges, compare_name);
}

const schema_node *hw_schema_child(const schema_node *node, keyword_id id)
{
    const schema_rule *rule = hw_schema_rule(node, id);
    return rule ? rule->edges[0].node : NULL;
}

const schema_node *hw_schema_item(const schema_node *node, size_t index)
{
    const schema_rule *items = hw_schema_rule(node, KW_ITEMS);
    bool is_draft_7 = items && hw_json_is(items->operand, HW_JSON_ARRAY);
    const schema_rule *tuple = is_draft_7 ? items : hw_schema_rule(node, KW_PREFIX_ITEMS);
    if (tuple && index < tuple->edge_count)
        return tuple->edges[index].node;
    return hw_schema_child(node, is_draft_7 ? KW_ADDITIONAL_ITEMS : KW_ITEMS);
}

static void keep_node(void *node)
{
    (void)node;
}

static int compare_nodes(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static bool contains(const schema_set *set, const schema_node *node)
{
    for (size_t i = 0; i < set->count && i < SORTED_FROM; i++)
        if (set->nodes[i] == node)
            return true;
    return tfind(node, &set->later, compare_nodes);
}

void hw_schema_set_clear(schema_set *set)
{
    tdestroy(set->later, keep_node);
    free(set->nodes);
    *set = (schema_set){ 0 };
}

void hw_schema_set_add(schema_set *set, const schema_node *node)
{
    if (!node || contains(set, node))
        return;
    const schema_node **nodes = reallocarray(set->nodes, set->count + 1, sizeof(schema_node *));
    if (!nodes) {
        set->failed = true;
        return;
    }
    nodes[set->count++] = node;
    set->nodes = nodes;
    if (set->count > SORTED_FROM && !tsearch(node, &set->later, compare_nodes))
        set->failed = true;
}

static void add_applied(const schema_rule *rule, schema_follow_fn *follow, void *user_data,
                        schema_set *parts)
{
    schema_role role = rule->keyword->role;
    if (role == ROLE_NONE || role == ROLE_TEST)
        return;
    for (size_t i = 0; i < rule->edge_count; i++) {
        const schema_node *node = rule->edges[i].node;
        if (node && (role == ROLE_PART || !follow || follow(node, user_data)))
            hw_schema_set_add(parts, node);
    }
}

void hw_schema_set_expand(const schema_set *set, schema_follow_fn *follow, void *user_data,
                          schema_set *parts)
{
    parts->failed |= set->failed;
    for (size_t i = 0; i < set->count; i++)
        hw_schema_set_add(parts, set->nodes[i]);
    for (size_t i = 0; i < parts->count; i++)
        for (size_t j = 0; j < parts->nodes[i]->rule_count; j++)
            add_applied(&parts->nodes[i]->rules[j], follow, user_data, parts);
}
