#include "tools/registry.h"

#include <string.h>

#include "base/text.h"

/* Also keeps a literal within Python's own limits on nesting and on the digits of an integer. */
#define MAX_LITERAL_SIZE 256
#define MAX_CHOICES_SIZE 512
#define MAX_NODES_VISITED 64

static bool is_visible(const char *character, size_t size)
{
    HW_AUTO_BUF hw_buf shown = { 0 };
    hw_text_escape(&shown, character, size, HW_ESCAPE_LINE);
    return shown.size == size;
}

static void add_string(hw_buf *out, const char *text)
{
    HW_AUTO_BUF hw_buf bytes = { 0 };
    hw_json_text_bytes(&bytes, text);
    out->failed |= bytes.failed;
    hw_buf_add_char(out, '"');
    for (size_t at = 0; at < bytes.size && out->size <= MAX_LITERAL_SIZE;) {
        uint32_t c = 0xFFFD;
        size_t length = hw_utf8_decode(bytes.data + at, bytes.size - at, &c);
        if (c == '"' || c == '\\' || c == '\n')
            hw_buf_printf(out, "\\%c", c == '\n' ? 'n' : (int)c);
        else if (length > 0 && is_visible(bytes.data + at, length))
            hw_buf_add(out, bytes.data + at, length);
        else
            hw_buf_printf(out, c < 0x10000 ? "\\u%04x" : "\\U%08x", c);
        at += length ? length : 1;
    }
    hw_buf_add_char(out, '"');
}

static void add_value(hw_buf *out, const hw_json *value);

static void add_container(hw_buf *out, const hw_json *container)
{
    bool keyed = hw_json_is(container, HW_JSON_OBJECT);
    hw_buf_add_char(out, keyed ? '{' : '[');
    HW_JSON_EACH (item, container) {
        if (keyed) {
            add_string(out, hw_json_key(item));
            hw_buf_add_text(out, ": ");
        }
        add_value(out, item);
        hw_buf_add_text(out, hw_json_next(item) ? ", " : "");
    }
    hw_buf_add_char(out, keyed ? '}' : ']');
}

static void add_value(hw_buf *out, const hw_json *value)
{
    switch (hw_json_type_of(value)) {
    case HW_JSON_ABSENT:
    case HW_JSON_NULL:
        hw_buf_add_text(out, "None");
        break;
    case HW_JSON_BOOLEAN:
        hw_buf_add_text(out, hw_json_is_true(value) ? "True" : "False");
        break;
    case HW_JSON_NUMBER:
        hw_buf_add_text(out, hw_json_digits(value));
        break;
    case HW_JSON_STRING:
        add_string(out, hw_json_text(value));
        break;
    case HW_JSON_ARRAY:
    case HW_JSON_OBJECT:
        add_container(out, value);
        break;
    }
}

bool hw_python_literal(hw_buf *out, const hw_json *value)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    add_value(&text, value);
    out->failed |= text.failed;
    if (text.size > MAX_LITERAL_SIZE)
        return false;
    hw_buf_add_text(out, hw_buf_text(&text));
    return true;
}

/* A union in the making. `choices`, `lists` and `names` are sets of source text, held as keys. */
typedef struct union_type {
    unsigned types;
    unsigned choice_types;
    hw_json *choices;
    hw_json *lists;
    hw_json *names;
} union_type;

/* The way from the top to one node. */
typedef struct gating {
    const schema_node *node;
    const struct gating *parent;
    int *visits_left;
} gating;

static void add_annotation(hw_buf *out, const schema_set *set, bool or_none, const gating *from);

static void remember(hw_json *set, const hw_buf *text)
{
    hw_json_put(set, hw_buf_text(text), text->failed ? NULL : hw_json_new_null());
}

/* Literal[] takes only strings, integers and booleans; the others count by their type. */
static void add_choice(union_type *u, const hw_json *value, unsigned allowed)
{
    unsigned type = hw_schema_type_of(value) & allowed;
    const char *digits = hw_json_digits(value);
    HW_AUTO_BUF hw_buf text = { 0 };
    if (type & (TYPE_STRING | TYPE_INTEGER | TYPE_BOOLEAN) && !(digits && strpbrk(digits, ".eE")) &&
        hw_json_count(u->choices) < MAX_CHOICES_SIZE && hw_python_literal(&text, value)) {
        remember(u->choices, &text);
        u->choice_types |= type;
    } else {
        u->types |= type;
    }
}

static void add_types(union_type *u, unsigned types, const gating *here)
{
    const schema_node *item = hw_schema_item(here->node, SIZE_MAX);
    HW_AUTO_BUF hw_buf text = { 0 };
    if (types & TYPE_ARRAY && item && item == hw_schema_item(here->node, 0))
        add_annotation(&text, &(schema_set){ .nodes = &item, .count = 1 }, false, here);
    if (text.size > 0 || text.failed) {
        remember(u->lists, &text);
        types &= ~(unsigned)TYPE_ARRAY;
    }
    u->types |= types;
}

static bool may_enter(const schema_node *node, const gating *from)
{
    for (const gating *step = from; step; step = step->parent)
        if (step->node == node)
            return false;
    return --*from->visits_left >= 0;
}

/* The first part of `$ref` or `allOf` that says anything about types. */
static const schema_node *telling_part(const schema_node *node, keyword_id id)
{
    const schema_rule *rule = hw_schema_rule(node, id);
    for (size_t i = 0; rule && i < rule->edge_count; i++)
        if (rule->edges[i].node->types != TYPE_ANY)
            return rule->edges[i].node;
    return NULL;
}

/* What a Python tool's schema may say under `x-python`. Other text never reaches a signature. */
static const char *const python_types[] = {
    "date",      "time",         "datetime",   "timedelta",      "Decimal",
    "bytes",     "Image",        "np.ndarray", "dict[int, Any]", "pd.DataFrame",
    "pd.Series", "pl.DataFrame", "pl.Series",  "FilePath",
};

static const char *name_of(const schema_node *node)
{
    const char *given = hw_json_get_text(node->source, "x-python", "");
    for (size_t i = 0; i < HW_COUNT(python_types); i++)
        if (strcmp(given, python_types[i]) == 0)
            return python_types[i];
    return strcmp(hw_json_get_text(node->source, "format", ""), "file") == 0 ? "FilePath" : NULL;
}

static void add_node(union_type *u, const schema_node *node, unsigned allowed, const gating *from)
{
    allowed &= node->types;
    if (!may_enter(node, from)) {
        u->types |= allowed;
        return;
    }
    const gating here = { node, from, from->visits_left };
    const hw_json *constant = hw_json_get(node->source, "const");
    const hw_json *choices = hw_json_get(node->source, "enum");
    const schema_rule *options = hw_schema_rule(node, KW_ANY_OF);
    const schema_node *part = telling_part(node, KW_REF);
    options = options ? options : hw_schema_rule(node, KW_ONE_OF);
    part = part ? part : telling_part(node, KW_ALL_OF);
    const char *name = name_of(node);

    if (name) {
        hw_json_put(u->names, name, hw_json_new_null());
        u->types |= node->types == TYPE_ANY ? 0 : allowed & TYPE_NULL;
    } else if (constant) {
        add_choice(u, constant, allowed);
    } else if (choices) {
        HW_JSON_EACH (choice, choices)
            add_choice(u, choice, allowed);
    } else if (part) {
        add_node(u, part, allowed, &here);
    } else if (options && !hw_schema_rule(node, KW_ITEMS)) {
        for (size_t i = 0; i < options->edge_count; i++)
            add_node(u, options->edges[i].node, allowed, &here);
    } else {
        add_types(u, allowed, &here);
    }
}

static const char *separator(const hw_buf *out)
{
    return out->size ? " | " : "";
}

/* `out` starts empty. */
static void add_union(hw_buf *out, const union_type *u)
{
    unsigned types = u->types;
    HW_AUTO_BUF hw_buf choices = { 0 };
    HW_JSON_EACH (choice, u->choices)
        hw_buf_printf(&choices, "%s%s", choices.size ? ", " : "", hw_json_key(choice));
    out->failed |= choices.failed || !hw_json_is_whole(u->choices) || !hw_json_is_whole(u->lists) ||
                   !hw_json_is_whole(u->names);
    if (choices.size > MAX_CHOICES_SIZE)
        types |= u->choice_types;
    else if (u->choice_types & ~types)
        hw_buf_printf(out, "Literal[%s]", hw_buf_text(&choices));

    HW_JSON_EACH (name, u->names)
        hw_buf_printf(out, "%s%s", separator(out), hw_json_key(name));
    for (unsigned left = types & ~(unsigned)TYPE_NULL; left;)
        hw_buf_printf(out, "%s%s", separator(out), hw_schema_type_take(&left)->python);
    HW_JSON_EACH (item, types & TYPE_ARRAY ? NULL : u->lists)
        hw_buf_printf(out, "%slist[%s]", separator(out), hw_json_key(item));
    if (types & TYPE_NULL)
        hw_buf_printf(out, "%sNone", separator(out));
}

static void add_annotation(hw_buf *out, const schema_set *set, bool or_none, const gating *from)
{
    HW_AUTO(hw_json) *choices = hw_json_new_object();
    HW_AUTO(hw_json) *lists = hw_json_new_object();
    HW_AUTO(hw_json) *names = hw_json_new_object();
    union_type u = {
        .types = or_none ? TYPE_NULL : 0, .choices = choices, .lists = lists, .names = names
    };
    for (size_t i = 0; i < set->count; i++)
        add_node(&u, set->nodes[i], TYPE_ANY, from);
    if (set->count > 0 && (u.types | TYPE_ARRAY) != TYPE_ANY)
        add_union(out, &u);
}

void hw_python_annotation(hw_buf *out, const char *prefix, const schema_set *set, bool or_none)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    add_annotation(&text, set, or_none, &(gating){ .visits_left = &(int){ MAX_NODES_VISITED } });
    out->failed |= text.failed || set->failed;
    if (text.size > 0)
        hw_buf_printf(out, "%s%s", prefix, text.data);
}
