#include "catalog/shape.h"

#include <string.h>

/* References can make a small schema endless. */
#define DEEPEST 8
#define MOST_NODES 200

typedef struct shape {
    hw_buf *out;
    const hw_json *root;
    size_t nodes;
} shape;

static void write_schema(shape *s, const hw_json *schema, unsigned depth);

static const hw_json *follow(const hw_json *root, const char *reference)
{
    HW_AUTO_FREE char *path = reference[0] == '#' ? strdup(reference + 1) : NULL;
    const hw_json *node = path ? root : NULL;
    char *rest = NULL;
    for (char *key = path ? strtok_r(path, "/", &rest) : NULL; key;
         key = strtok_r(NULL, "/", &rest))
        node = hw_json_get(node, key);
    return node;
}

static void write_object(shape *s, const hw_json *schema, unsigned depth)
{
    const hw_json *properties = hw_json_get(schema, "properties");
    const hw_json *required = hw_json_get(schema, "required");
    const hw_json *others = hw_json_get(schema, "additionalProperties");
    if (!hw_json_first(properties)) {
        hw_buf_add_text(s->out, hw_json_first(others) ? "dict[str, " : "dict");
        if (hw_json_first(others)) {
            write_schema(s, others, depth + 1);
            hw_buf_add_char(s->out, ']');
        }
        return;
    }
    HW_JSON_EACH (property, properties) {
        const char *key = hw_json_key(property);
        /* A schema that names nothing as required is usually just terse. */
        bool optional = required && !hw_json_has_text(required, key);
        hw_buf_printf(s->out, "%s\"%s\"%s: ", property == hw_json_first(properties) ? "{" : ", ",
                      key, optional ? "?" : "");
        write_schema(s, property, depth + 1);
    }
    hw_buf_add_char(s->out, '}');
}

static void write_array(shape *s, const hw_json *schema, unsigned depth)
{
    const hw_json *items = hw_json_get(schema, "items");
    hw_buf_add_text(s->out, "list");
    if (!hw_json_is(items, HW_JSON_OBJECT))
        return;
    hw_buf_add_char(s->out, '[');
    write_schema(s, items, depth + 1);
    hw_buf_add_char(s->out, ']');
}

static void write_type(shape *s, const char *type, const hw_json *schema, unsigned depth)
{
    static const struct {
        const char *json, *python;
        void (*write)(shape *s, const hw_json *schema, unsigned depth);
    } types[] = {
        { "string", "str", NULL },        { "integer", "int", NULL },
        { "number", "float", NULL },      { "boolean", "bool", NULL },
        { "null", "None", NULL },         { "array", NULL, write_array },
        { "object", NULL, write_object },
    };
    size_t i = 0;
    while (i < HW_COUNT(types) && (!type || strcmp(type, types[i].json) != 0))
        i++;
    if (i < HW_COUNT(types) && types[i].write)
        types[i].write(s, schema, depth);
    else
        hw_buf_add_text(s->out, i < HW_COUNT(types) ? types[i].python : "Any");
}

/* Writes the members of `enum`, `anyOf`, `oneOf` or a list of types, if the schema has one. */
static bool write_choices(shape *s, const hw_json *schema, unsigned depth)
{
    enum {
        VALUES,
        TYPES,
        SCHEMAS
    };
    static const struct {
        const char *keyword;
        int holds;
    } lists[] = {
        { "enum", VALUES }, { "type", TYPES }, { "anyOf", SCHEMAS }, { "oneOf", SCHEMAS }
    };
    for (size_t i = 0; i < HW_COUNT(lists); i++) {
        const hw_json *list = hw_json_get(schema, lists[i].keyword);
        if (!hw_json_first(list) || (lists[i].holds == SCHEMAS && hw_json_get(schema, "type")))
            continue;
        HW_JSON_EACH (choice, list) {
            if (lists[i].holds == VALUES)
                hw_json_write(s->out, choice);
            else if (lists[i].holds == TYPES)
                write_type(s, hw_json_text(choice), schema, depth);
            else
                write_schema(s, choice, depth + 1);
            hw_buf_add_text(s->out, hw_json_next(choice) ? " | " : "");
        }
        return true;
    }
    return false;
}

static void write_schema(shape *s, const hw_json *schema, unsigned depth)
{
    const char *reference = hw_json_get_text(schema, "$ref", NULL);
    const char *implied = hw_json_get(schema, "properties") ? "object" : NULL;
    if (depth > DEEPEST || s->nodes++ > MOST_NODES)
        hw_buf_add_text(s->out, "...");
    else if (reference)
        write_schema(s, follow(s->root, reference), depth + 1);
    else if (hw_json_get(schema, "const"))
        hw_json_write(s->out, hw_json_get(schema, "const"));
    else if (!write_choices(s, schema, depth))
        write_type(s, hw_json_get_text(schema, "type", implied), schema, depth);
}

void hw_shape_write(hw_buf *out, const hw_json *schema, const hw_json *root)
{
    write_schema(&(shape){ .out = out, .root = root }, schema, 0);
}
