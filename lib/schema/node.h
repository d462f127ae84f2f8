/* The compiled form of a schema: a graph of nodes, each with a rule per keyword. Private. */
#pragma once

#include "schema/pattern.h"
#include "schema/schema.h"

/* Sets of types. A number is either an integer or a fraction. */
enum {
    TYPE_STRING = 1 << 0,
    TYPE_INTEGER = 1 << 1,
    TYPE_FRACTION = 1 << 2,
    TYPE_BOOLEAN = 1 << 3,
    TYPE_ARRAY = 1 << 4,
    TYPE_OBJECT = 1 << 5,
    TYPE_NULL = 1 << 6,
    TYPE_NUMBER = TYPE_INTEGER | TYPE_FRACTION,
    TYPE_ANY = (1 << 7) - 1,
};

typedef struct schema_type {
    unsigned types;
    const char *name;
    const char *phrase;
    const char *python;
} schema_type;

unsigned hw_schema_type_of(const hw_json *value);
/* Removes the first named type from a set and returns it; NULL once none is left. */
const schema_type *hw_schema_type_take(unsigned *types);

/* In the order in which they are judged, which puts the plainest complaint first. */
typedef enum keyword_id {
    KW_TYPE,
    KW_CONST,
    KW_ENUM,
    KW_MINIMUM,
    KW_MAXIMUM,
    KW_EXCLUSIVE_MINIMUM,
    KW_EXCLUSIVE_MAXIMUM,
    KW_MULTIPLE_OF,
    KW_MIN_LENGTH,
    KW_MAX_LENGTH,
    KW_PATTERN,
    KW_MIN_ITEMS,
    KW_MAX_ITEMS,
    KW_PREFIX_ITEMS,
    KW_ITEMS,
    KW_ADDITIONAL_ITEMS,
    KW_CONTAINS,
    KW_MIN_CONTAINS,
    KW_MAX_CONTAINS,
    KW_UNIQUE_ITEMS,
    KW_MIN_PROPERTIES,
    KW_MAX_PROPERTIES,
    KW_REQUIRED,
    KW_PROPERTY_NAMES,
    KW_PROPERTIES,
    KW_PATTERN_PROPERTIES,
    KW_ADDITIONAL_PROPERTIES,
    KW_DEPENDENT_REQUIRED,
    KW_DEPENDENT_SCHEMAS,
    KW_DEPENDENCIES,
    KW_REF,
    KW_ALL_OF,
    KW_ANY_OF,
    KW_ONE_OF,
    KW_NOT,
    KW_IF,
    KW_THEN,
    KW_ELSE,
} keyword_id;

typedef struct schema_node schema_node;
typedef struct schema_keyword schema_keyword;

/* One part of a keyword's operand. Which members are set depends on the keyword. */
typedef struct schema_edge {
    char *name; /* its key in the operand; for `const` and `enum`, its canonical text */
    const hw_json *source;
    schema_node *node;
    hw_pattern *pattern;
} schema_edge;

typedef struct schema_rule {
    const schema_keyword *keyword;
    size_t id; /* its row in the table, which for some is a keyword_id */
    const hw_json *operand;
    const schema_node *owner;
    schema_edge *edges; /* sorted by name, if they have names */
    size_t edge_count;
    unsigned types; /* of the values that may pass */
} schema_rule;

struct schema_node {
    const hw_json *source;
    schema_rule *rules;
    size_t rule_count;
    unsigned types;     /* of the values that may pass */
    bool lists_members; /* each way for an object to pass goes through some `properties` */
    enum {
        NODE_NEW,
        NODE_VISITING,
        NODE_SETTLED
    } state;
    schema_node *next;
};

struct hw_schema {
    hw_schema_use use;
    schema_node *root; /* heads the list of all nodes */
    size_t node_count;
    const hw_json *hidden;
};

/* Each gives NULL if there is none, and accepts a NULL rule. */
const schema_rule *hw_schema_rule(const schema_node *node, keyword_id id);
const schema_edge *hw_schema_edge(const schema_rule *rule, const char *name);
/* The subschema of a keyword that takes just one. */
const schema_node *hw_schema_child(const schema_node *node, keyword_id id);
/* The subschema that governs one position of a list. */
const schema_node *hw_schema_item(const schema_node *node, size_t index);

/* The schemas that speak of one value. Start from { 0 }. A failed allocation sticks in `failed`. */
typedef struct schema_set {
    const schema_node **nodes;
    size_t count;
    void *later; /* all but the first few again, as a tsearch() tree */
    bool failed;
} schema_set;

void hw_schema_set_clear(schema_set *set);
#define HW_AUTO_SET __attribute__((cleanup(hw_schema_set_clear)))
/* Ignores a NULL node, and one that is there already. */
void hw_schema_set_add(schema_set *set, const schema_node *node);

/*
 * Adds to `parts` the nodes of `set`, what they apply in place through `$ref` and `allOf`, and
 * those of their branches (`anyOf`, `then`, ...) that `follow` accepts. NULL accepts all.
 */
typedef bool schema_follow_fn(const schema_node *branch, void *user_data);
void hw_schema_set_expand(const schema_set *set, schema_follow_fn *follow, void *user_data,
                          schema_set *parts);
