/* Where a schema says `format: file`. */
#include <stdio.h>

#include "base/c_locale.h"
#include "schema/node.h"

#define DEEPEST 16
#define MOST_PLACES 1000

/* In any case: `format: File` must not pass for text. */
static bool is_file(const schema_node *node)
{
    return hw_strcasecmp(hw_json_get_text(node->source, "format", ""), "file") == 0;
}

static void add_edges(const schema_rule *rule, schema_set *set)
{
    for (size_t i = 0; rule && i < rule->edge_count; i++)
        hw_schema_set_add(set, rule->edges[i].node);
}

/* In doubt, it does. */
static bool leads_to_file(const schema_set *from)
{
    HW_AUTO_SET schema_set seen = { .failed = from->failed };
    for (size_t i = 0; i < from->count; i++)
        hw_schema_set_add(&seen, from->nodes[i]);
    for (size_t i = 0; i < seen.count; i++) {
        if (is_file(seen.nodes[i]))
            return true;
        for (size_t j = 0; j < seen.nodes[i]->rule_count; j++)
            add_edges(&seen.nodes[i]->rules[j], &seen);
    }
    return seen.failed;
}

typedef struct search {
    bool is_result;
    size_t places;
    int rc;
    hw_error *err;
} search;

static hw_json *places_of(search *s, const schema_set *set, unsigned depth);

static size_t count_positions(const schema_node *node)
{
    const schema_rule *tuple = hw_schema_rule(node, KW_PREFIX_ITEMS);
    const schema_rule *items = hw_schema_rule(node, KW_ITEMS);
    tuple = items && hw_json_is(items->operand, HW_JSON_ARRAY) ? items : tuple;
    return tuple ? tuple->edge_count : 0;
}

/* Of the property `name`; without one, of the item at `index`. */
static void add_member(search *s, const schema_set *parts, const char *name, size_t index,
                       unsigned depth, hw_json *members)
{
    char position[24];
    (void)snprintf(position, sizeof position, "%zu", index);
    if (s->rc < 0 || hw_json_get(members, name ?: position))
        return;
    HW_AUTO_SET schema_set below = { 0 };
    for (size_t i = 0; i < parts->count; i++) {
        const schema_node *part = parts->nodes[i];
        const schema_edge *edge =
            name ? hw_schema_edge(hw_schema_rule(part, KW_PROPERTIES), name) : NULL;
        hw_schema_set_add(&below, edge   ? edge->node
                                  : name ? hw_schema_child(part, KW_ADDITIONAL_PROPERTIES)
                                         : hw_schema_item(part, index));
    }
    hw_json_add(members, name ?: position, places_of(s, &below, depth + 1));
}

/* A file that the gate overlooked would reach the tool as a path of the program's choosing. */
static void refuse_unclear(search *s, const schema_node *part)
{
    HW_AUTO_SET schema_set unclear = { 0 };
    add_edges(hw_schema_rule(part, KW_PATTERN_PROPERTIES), &unclear);
    add_edges(hw_schema_rule(part, KW_CONTAINS), &unclear);
    if (leads_to_file(&unclear))
        s->rc = hw_fail(s->err, -EINVAL,
                        "`format: file` cannot stand under patternProperties or contains; use "
                        "additionalProperties or items");
}

static bool admits_other_text(const schema_node *part)
{
    static const keyword_id applicators[] = { KW_REF, KW_ALL_OF, KW_ANY_OF, KW_ONE_OF };
    for (size_t i = 0; i < HW_COUNT(applicators); i++)
        if (hw_schema_rule(part, applicators[i]))
            return false;
    return (part->types & TYPE_STRING) && !is_file(part);
}

/* Text that a tool only passes on would name a file of the host's. */
static void refuse_ambiguous(search *s, const schema_set *parts)
{
    for (size_t i = 0; i < parts->count; i++)
        if (admits_other_text(parts->nodes[i]))
            s->rc = hw_fail(s->err, -EINVAL,
                            "in a result, a place with `format: file` cannot hold other text too; "
                            "give the file a property of its own");
}

static hw_json *places_of(search *s, const schema_set *set, unsigned depth)
{
    hw_json *place = hw_json_new_object();
    if (s->rc < 0 || !leads_to_file(set))
        return place;
    if (depth > DEEPEST || ++s->places > MOST_PLACES) {
        s->rc = hw_fail(s->err, -EINVAL,
                        "`format: file` cannot stand in a schema that contains itself, nor in over "
                        "%d places or %d levels deep",
                        MOST_PLACES, DEEPEST);
        return place;
    }
    HW_AUTO_SET schema_set parts = { 0 };
    HW_AUTO_SET schema_set others = { 0 };
    hw_schema_set_expand(set, NULL, NULL, &parts);
    hw_json *members = hw_json_put(place, "members", hw_json_new_object());
    for (size_t i = 0; i < parts.count; i++) {
        const schema_node *part = parts.nodes[i];
        const schema_rule *properties = hw_schema_rule(part, KW_PROPERTIES);
        if (is_file(part))
            hw_json_put_bool(place, "file", true);
        refuse_unclear(s, part);
        for (size_t j = 0; properties && j < properties->edge_count; j++)
            add_member(s, &parts, properties->edges[j].name, 0, depth, members);
        for (size_t j = 0; j < count_positions(part); j++)
            add_member(s, &parts, NULL, j, depth, members);
        hw_schema_set_add(&others, hw_schema_child(part, KW_ADDITIONAL_PROPERTIES));
        hw_schema_set_add(&others, hw_schema_item(part, SIZE_MAX));
    }
    if (s->is_result && hw_place_is_file(place))
        refuse_ambiguous(s, &parts);
    hw_json_put(place, "others", places_of(s, &others, depth + 1));
    if (parts.failed)
        s->rc = hw_fail_memory(s->err);
    return place;
}

int hw_schema_file_places(const hw_schema *schema, hw_json **out, hw_error *err)
{
    bool has_file = false;
    for (const schema_node *node = schema ? schema->root : NULL; node; node = node->next)
        has_file |= is_file(node);
    if (!has_file)
        return 0;
    HW_AUTO_SET schema_set root = { 0 };
    hw_schema_set_add(&root, schema->root);
    search s = { .is_result = schema->use != HW_SCHEMA_ARGUMENTS, .err = err };
    HW_AUTO(hw_json) *places = places_of(&s, &root, 0);
    if (s.rc == 0 && !hw_json_is_whole(places))
        return hw_fail_memory(err);
    if (s.rc == 0)
        *out = HW_TAKE(places);
    return s.rc;
}

bool hw_place_is_file(const hw_json *place)
{
    return hw_json_is_true(hw_json_get(place, "file"));
}

const hw_json *hw_place_below(const hw_json *place, const hw_json *container, const hw_json *item,
                              size_t index)
{
    if (!hw_json_first(place))
        return NULL;
    const hw_json *members = hw_json_get(place, "members");
    char position[24] = "";
    if (hw_json_is(container, HW_JSON_ARRAY) && hw_json_first(members))
        (void)snprintf(position, sizeof position, "%zu", index);
    return hw_json_get(members, hw_json_is(container, HW_JSON_ARRAY) ? position : hw_json_key(item))
               ?: hw_json_get(place, "others");
}
