/* Compiles a schema into its graph of nodes. */
#include "schema/schema.h"

#include <search.h>
#include <string.h>

#include "base/text.h"
#include "schema/keywords.h"

/* How many schemas may be applied in place, one through another. */
#define MAX_CHAIN 100

static int check_known(schema_compiler *c, const hw_json *member)
{
    hw_nearest nearest = { .word = hw_json_key(member) };
    for (const schema_keyword *keyword = hw_schema_keywords; keyword->name; keyword++) {
        if (strcmp(keyword->name, nearest.word) == 0)
            return 0;
        if (keyword->judge || keyword->needs)
            hw_nearest_offer(&nearest, keyword->name);
    }
    return hw_schema_refuse(c, member, "unknown keyword '%.100s'; did you mean '%s'?", nearest.word,
                            nearest.best);
}

static int add_rule(schema_compiler *c, schema_node *node, const schema_keyword *keyword,
                    const hw_json *operand)
{
    if (c->schema->use == HW_SCHEMA_CONDITION && keyword->needs &&
        !hw_json_get(node->source, keyword->needs))
        return hw_schema_refuse(c, operand, "means nothing without '%s'", keyword->needs);
    schema_rule *rule = &node->rules[node->rule_count++];
    *rule = (schema_rule){ keyword, (size_t)(keyword - hw_schema_keywords), operand, node,
                           .types = TYPE_ANY };
    return keyword->read(c, rule);
}

static int compile_node(schema_compiler *c, schema_node *node)
{
    HW_JSON_EACH (member, node->source) {
        int rc = c->schema->use == HW_SCHEMA_CONDITION ? check_known(c, member) : 0;
        if (rc < 0)
            return rc;
    }
    node->rule_count = 0;
    node->rules = calloc(hw_json_count(node->source) + 1, sizeof *node->rules);
    if (!node->rules)
        return hw_fail_memory(c->err);
    for (const schema_keyword *keyword = hw_schema_keywords; keyword->name; keyword++) {
        const hw_json *operand = hw_json_get(node->source, keyword->name);
        int rc = operand ? add_rule(c, node, keyword, operand) : 0;
        if (rc < 0)
            return hw_wrap(c->err, rc, "%s", keyword->name);
    }
    return 0;
}

/* Narrows what is known of a node by one of its rules, whose subschemas are settled. */
static void absorb(schema_node *node, const schema_rule *rule)
{
    schema_role role = rule->keyword->role;
    unsigned alternatives = 0;
    bool all_list_members = true;
    for (size_t i = 0; i < rule->edge_count; i++) {
        const schema_node *part = rule->edges[i].node;
        if (!part)
            continue;
        if (role == ROLE_PART) {
            node->types &= part->types;
            node->lists_members |= part->lists_members;
        } else if (role == ROLE_ALTERNATIVE) {
            alternatives |= part->types;
            all_list_members &= part->lists_members || !(part->types & TYPE_OBJECT);
        }
    }
    node->types &= role == ROLE_ALTERNATIVE ? alternatives : rule->types;
    node->lists_members |= role == ROLE_ALTERNATIVE && all_list_members;
}

/* Works out `types` and `lists_members`, and refuses a loop that never descends into the value. */
static int settle(schema_compiler *c, schema_node *node, unsigned depth)
{
    if (node->state == NODE_SETTLED)
        return 0;
    if (node->state == NODE_VISITING)
        return hw_schema_refuse(c, node->source, "$ref: leads back to itself without end");
    if (depth > MAX_CHAIN)
        return hw_schema_refuse(c, node->source, "$ref: more than %d in a row", MAX_CHAIN);

    node->state = NODE_VISITING;
    bool is_false = hw_json_is(node->source, HW_JSON_BOOLEAN) && !hw_json_is_true(node->source);
    node->types = is_false ? 0 : TYPE_ANY;
    node->lists_members = hw_json_first(hw_json_get(node->source, "properties"));
    for (size_t r = 0; r < node->rule_count; r++) {
        const schema_rule *rule = &node->rules[r];
        for (size_t i = 0; rule->keyword->role != ROLE_NONE && i < rule->edge_count; i++) {
            int rc = rule->edges[i].node ? settle(c, rule->edges[i].node, depth + 1) : 0;
            if (rc < 0)
                return rc;
        }
        absorb(node, rule);
    }
    node->state = NODE_SETTLED;
    return 0;
}

static bool asserts_something(const schema_node *node)
{
    for (size_t i = 0; i < node->rule_count; i++)
        if (node->rules[i].keyword->judge)
            return true;
    return false;
}

static int check_whole(schema_compiler *c)
{
    const schema_node *root = c->schema->root;
    if (c->rebased && c->has_references)
        return hw_schema_refuse(c, c->rebased, "$id: is not supported inside a schema with $ref");
    if (c->schema->use == HW_SCHEMA_ARGUMENTS && !(root->types & TYPE_OBJECT))
        return hw_schema_refuse(c, root->source,
                                "must describe an object, with the arguments as its 'properties'");
    if (c->schema->use == HW_SCHEMA_CONDITION && !asserts_something(root))
        return hw_schema_refuse(c, root->source,
                                "the condition is empty; give a keyword, such as {maximum: 100}");
    return 0;
}

static int compile(schema_compiler *c, const hw_json *source)
{
    if (c->schema->use == HW_SCHEMA_CONDITION && !hw_json_is(source, HW_JSON_OBJECT))
        return hw_schema_refuse(c, source,
                                "a condition is made of keywords, such as {const: VALUE}, "
                                "{enum: [...]} or {maximum: 100}");
    schema_node *root = NULL;
    int rc = hw_schema_node_for(c, source, &root);
    for (schema_node *node = root; node && rc == 0; node = node->next)
        rc = compile_node(c, node);
    for (schema_node *node = root; node && rc == 0; node = node->next)
        rc = settle(c, node, 0);
    return rc < 0 ? rc : check_whole(c);
}

static void keep_node(void *node)
{
    (void)node;
}

int hw_schema_compile(const hw_json *source, hw_schema_use use, hw_schema **out,
                      const hw_json **fault, hw_error *err)
{
    HW_AUTO(hw_schema) *schema = calloc(1, sizeof *schema);
    if (!schema)
        return hw_fail_memory(err);
    schema->use = use;
    schema_compiler c = { .schema = schema, .err = err };
    int rc = compile(&c, source);
    tdestroy(c.by_source, keep_node);
    if (rc == 0)
        *out = HW_TAKE(schema);
    else if (fault)
        *fault = c.fault;
    return rc;
}

void hw_schema_hide(hw_schema *schema, const hw_json *names)
{
    schema->hidden = names;
}

static void rule_clear(schema_rule *rule)
{
    for (size_t i = 0; i < rule->edge_count; i++) {
        free(rule->edges[i].name);
        hw_pattern_free(rule->edges[i].pattern);
    }
    free(rule->edges);
}

void hw_schema_free(hw_schema *schema)
{
    while (schema && schema->root) {
        schema_node *node = schema->root;
        schema->root = node->next;
        for (size_t i = 0; i < node->rule_count; i++)
            rule_clear(&node->rules[i]);
        free(node->rules);
        free(node);
    }
    free(schema);
}
