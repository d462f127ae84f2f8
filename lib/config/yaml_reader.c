/* Reads events rather than libyaml's document, so that each limit holds before it is passed. */
#include "config/yaml_reader.h"

#include <string.h>

#include "config/expand.h"
#include "config/units.h"
#include "config/yaml_errors.h"
#include "config/yaml_scalar.h"

/* Roughly a node's bytes. Aliases of aliases would otherwise grow it exponentially. */
#define NODE_WEIGHT 128
#define MAX_KEYS 10000

typedef struct reader {
    yaml_parser_t parser;
    yaml_event_t event; /* the next to be read */
    const char *text;
    const char *file; /* or NULL */
    hw_buf key;       /* dotted, of the value being read */
    hw_json *anchors; /* name: a copy of the value */
    size_t weight;
    bool foreign;
    hw_error *err;
} reader;

static int read_value(reader *r, unsigned depth, hw_json **out);

static int current_line(const reader *r)
{
    return (int)r->event.start_mark.line + 1;
}

#define refuse_at(r, line, format, ...)                                                            \
    hw_fail((r)->err, -EINVAL, "line %d: " format, line, ##__VA_ARGS__)
#define refuse(r, ...) refuse_at(r, current_line(r), __VA_ARGS__)

static int advance(reader *r)
{
    yaml_event_delete(&r->event);
    if (!yaml_parser_parse(&r->parser, &r->event))
        return hw_yaml_explain(&r->parser, r->text, r->err);
    return 0;
}

/* Counts `value`, and all below it, against the limits. */
static int weigh(reader *r, const hw_json *value, unsigned depth)
{
    const char *text = hw_json_text(value) ? hw_json_text(value) : hw_json_digits(value);
    r->weight += NODE_WEIGHT + strlen(hw_json_key(value)) + (text ? strlen(text) : 0);
    if (r->weight > HW_MAX_EXPANDED)
        return refuse(r, HW_TOO_LARGE_EXPANDED);
    if (depth > HW_JSON_MAX_DEPTH)
        return refuse(r, "values are nested too deep (the limit is %d)", HW_JSON_MAX_DEPTH);
    HW_JSON_EACH (item, value) {
        int rc = weigh(r, item, depth + 1);
        if (rc < 0)
            return rc;
    }
    return 0;
}

static int check_tag(const reader *r, const yaml_char_t *tag, const char *allowed)
{
    if (tag && strcmp((const char *)tag, allowed) != 0)
        return refuse(r,
                      "the tag '%.60s' is not supported; put a value that starts with ! in quotes",
                      (const char *)tag);
    return 0;
}

static bool is_plain(const yaml_event_t *scalar)
{
    return scalar->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && !scalar->data.scalar.tag;
}

static int read_foreign_scalar(const reader *r, hw_json **out)
{
    const char *text = (const char *)r->event.data.scalar.value;
    bool is_null =
        is_plain(&r->event) && (!*text || strcmp(text, "null") == 0 || strcmp(text, "~") == 0);
    *out = is_null ? hw_json_new_null() : hw_json_new_bytes(text, r->event.data.scalar.length);
    return *out ? 0 : hw_fail_memory(r->err);
}

/* YAML joins such a comment to the next item of a list, which would be lost without a word. */
static bool is_json_comment(const yaml_event_t *scalar)
{
    const char *text = (const char *)scalar->data.scalar.value;
    return is_plain(scalar) && text[0] == '/' && (text[1] == '/' || text[1] == '*') &&
           strpbrk(text, " \n");
}

static int read_scalar(reader *r, hw_json **out)
{
    int rc = check_tag(r, r->event.data.scalar.tag, YAML_STR_TAG);
    if (rc < 0)
        return rc;
    if (r->foreign)
        return read_foreign_scalar(r, out);
    if (is_json_comment(&r->event))
        return refuse(r, HW_YAML_COMMENT_CURE ", or put the value in quotes");
    rc = hw_yaml_scalar((const char *)r->event.data.scalar.value, r->event.data.scalar.length,
                        is_plain(&r->event), hw_buf_text(&r->key), r->file, out, r->err);
    return rc < 0 ? hw_wrap(r->err, rc, "line %d", current_line(r)) : 0;
}

static int read_alias(const reader *r, hw_json **out)
{
    const char *name = (const char *)r->event.data.alias.anchor;
    const hw_json *value = hw_json_get(r->anchors, name);
    if (!value)
        return refuse(r,
                      "no anchor &%.60s is complete before this alias; put a value that starts "
                      "with * in quotes",
                      name);
    *out = hw_json_copy(value);
    return 0;
}

static int read_items(reader *r, unsigned depth, hw_json *list)
{
    while (r->event.type != YAML_SEQUENCE_END_EVENT) {
        hw_json *item = NULL;
        int rc = read_value(r, depth, &item);
        if (rc < 0)
            return rc;
        if (!hw_json_append(list, item))
            return hw_fail_memory(r->err);
    }
    return advance(r);
}

/* Copies the members that `object` lacks. */
static int inherit(const reader *r, hw_json *object, const hw_json *source)
{
    if (!hw_json_is(source, HW_JSON_OBJECT))
        return refuse_at(r, hw_json_line(source), "<< takes a mapping, or a list of mappings");
    HW_JSON_EACH (member, source)
        if (!hw_json_get(object, hw_json_key(member)))
            hw_json_add(object, hw_json_key(member), hw_json_copy(member));
    return 0;
}

/* Among the sources the first wins. The mapping's own keys, later, win over them all. */
static int read_merge(reader *r, unsigned depth, hw_json **inherited)
{
    if (*inherited)
        return refuse(r, "duplicate key '<<'; merge several mappings with <<: [*a, *b]");
    HW_AUTO(hw_json) *sources = NULL;
    *inherited = hw_json_new_object();
    int rc = *inherited ? advance(r) : hw_fail_memory(r->err);
    if (rc == 0)
        rc = read_value(r, depth, &sources);
    if (rc < 0)
        return rc;
    if (!hw_json_is(sources, HW_JSON_ARRAY))
        return inherit(r, *inherited, sources);
    for (const hw_json *s = hw_json_first(sources); s && rc == 0; s = hw_json_next(s))
        rc = inherit(r, *inherited, s);
    return rc;
}

static int read_keyed_value(reader *r, unsigned depth, const char *key, hw_json **out)
{
    size_t outer_size = r->key.size;
    hw_buf_printf(&r->key, "%s%s", outer_size ? "." : "", key);
    int rc = r->key.failed ? hw_fail_memory(r->err) : advance(r);
    if (rc == 0)
        rc = read_value(r, depth, out);
    hw_buf_resize(&r->key, outer_size);
    return rc;
}

static int read_member(reader *r, unsigned depth, hw_json *object)
{
    int line = current_line(r);
    HW_AUTO(hw_json) *name =
        hw_json_new_bytes((const char *)r->event.data.scalar.value, r->event.data.scalar.length);
    const char *key = hw_json_text(name);
    if (!key)
        return hw_fail_memory(r->err);
    const hw_json *earlier = hw_json_get(object, key);
    if (earlier)
        return refuse(r, "duplicate key '%.100s'; it is also on line %d", key,
                      hw_json_line(earlier));

    r->weight += strlen(key);
    hw_json *value = NULL;
    int rc = read_keyed_value(r, depth, key, &value);
    if (rc < 0)
        return rc;
    hw_json_set_line(value, line);
    return hw_json_add(object, key, value) ? 0 : hw_fail_memory(r->err);
}

/* Gives `*object` the inherited members, which come first in its order. */
static void adopt(hw_json **object, hw_json *inherited)
{
    HW_JSON_EACH (member, *object)
        hw_json_put(inherited, hw_json_key(member), hw_json_copy(member));
    hw_json_free(*object);
    *object = inherited;
}

static int read_members(reader *r, unsigned depth, hw_json **object)
{
    HW_AUTO(hw_json) *inherited = NULL;
    for (size_t count = 0; r->event.type != YAML_MAPPING_END_EVENT; count++) {
        if (r->event.type != YAML_SCALAR_EVENT)
            return refuse(r, "a key must be text; put it in quotes");
        if (!r->foreign && is_json_comment(&r->event))
            return refuse(r, HW_YAML_COMMENT_CURE);
        if (count == MAX_KEYS)
            return refuse(r, "a mapping has more than %d keys", MAX_KEYS);
        bool merges =
            is_plain(&r->event) && strcmp((const char *)r->event.data.scalar.value, "<<") == 0;
        int rc = merges ? read_merge(r, depth, &inherited) : read_member(r, depth, *object);
        if (rc < 0)
            return rc;
    }
    if (inherited)
        adopt(object, HW_TAKE(inherited));
    return advance(r);
}

/* Reads a scalar or an alias, or opens a container. */
static int read_token(reader *r, hw_json **out)
{
    switch (r->event.type) {
    case YAML_SEQUENCE_START_EVENT:
        *out = hw_json_new_array();
        return check_tag(r, r->event.data.sequence_start.tag, YAML_SEQ_TAG);
    case YAML_MAPPING_START_EVENT:
        *out = hw_json_new_object();
        return check_tag(r, r->event.data.mapping_start.tag, YAML_MAP_TAG);
    case YAML_ALIAS_EVENT:
        return read_alias(r, out);
    default:
        return read_scalar(r, out);
    }
}

/* The usual messages quote the tag, alias or malformed reference that a secret looked like. */
static bool is_literal_secret(const reader *r)
{
    if (strcmp(hw_buf_text(&r->key), "approval.handler.secret") != 0)
        return false;
    return r->event.type != YAML_SCALAR_EVENT ||
           strncmp((const char *)r->event.data.scalar.value, "${", 2) != 0;
}

static int read_node(reader *r, unsigned depth, hw_json **value)
{
    yaml_event_type_t type = r->event.type;
    int rc = read_token(r, value);
    if (rc == -EINVAL && is_literal_secret(r))
        return refuse(r, "cannot read the secret; put it in a variable, and write \"${NAME}\"");
    if (rc == 0)
        rc = *value ? weigh(r, *value, depth) : hw_fail_memory(r->err);
    if (rc == 0)
        rc = advance(r);
    if (rc == 0 && type == YAML_SEQUENCE_START_EVENT)
        return read_items(r, depth + 1, *value);
    if (rc == 0 && type == YAML_MAPPING_START_EVENT)
        return read_members(r, depth + 1, value);
    return rc;
}

static const char *anchor_of(const yaml_event_t *event)
{
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return (const char *)event->data.scalar.anchor;
    case YAML_SEQUENCE_START_EVENT:
        return (const char *)event->data.sequence_start.anchor;
    case YAML_MAPPING_START_EVENT:
        return (const char *)event->data.mapping_start.anchor;
    default:
        return NULL;
    }
}

static int remember(reader *r, const char *anchor, const hw_json *value)
{
    if (hw_json_count(r->anchors) == MAX_KEYS)
        return refuse(r, "there are more than %d anchors", MAX_KEYS);
    int rc = weigh(r, value, 0);
    if (rc == 0 && !hw_json_put(r->anchors, anchor, hw_json_copy(value)))
        return hw_fail_memory(r->err);
    return rc;
}

static int read_value(reader *r, unsigned depth, hw_json **out)
{
    int line = current_line(r);
    const char *name = anchor_of(&r->event);
    HW_AUTO_FREE char *anchor = name ? strdup(name) : NULL;
    if (name && !anchor)
        return hw_fail_memory(r->err);

    HW_AUTO(hw_json) *value = NULL;
    int rc = read_node(r, depth, &value);
    if (rc == 0 && anchor)
        rc = remember(r, anchor, value);
    if (rc < 0)
        return rc;
    hw_json_set_line(value, line);
    *out = HW_TAKE(value);
    return 0;
}

/* Passes the events that only frame documents. */
static int skip_framing(reader *r)
{
    int rc = 0;
    while (rc == 0 && (r->event.type == YAML_NO_EVENT || r->event.type == YAML_STREAM_START_EVENT ||
                       r->event.type == YAML_DOCUMENT_END_EVENT))
        rc = advance(r);
    return rc;
}

static int read_stream(reader *r, hw_json **out)
{
    HW_AUTO(hw_json) *value = NULL;
    int rc = skip_framing(r);
    if (rc == 0 && r->event.type == YAML_STREAM_END_EVENT)
        value = hw_json_new_null();
    else if (rc == 0 && (rc = advance(r)) == 0)
        rc = read_value(r, 0, &value);
    if (rc == 0)
        rc = skip_framing(r);
    if (rc < 0)
        return rc;
    if (r->event.type != YAML_STREAM_END_EVENT)
        return refuse(r, "a second document starts here; remove the ---");
    if (!hw_json_is_whole(value))
        return hw_fail_memory(r->err);
    *out = HW_TAKE(value);
    return 0;
}

static int parse(reader r, size_t size, const char *key, hw_json **out)
{
    HW_AUTO(hw_json) *anchors = r.anchors = hw_json_new_object();
    if (!anchors || !yaml_parser_initialize(&r.parser))
        return hw_fail_memory(r.err);
    yaml_parser_set_input_string(&r.parser, (const unsigned char *)r.text, size);
    hw_buf_add_text(&r.key, key);

    int rc = read_stream(&r, out);
    hw_buf_clear(&r.key);
    yaml_event_delete(&r.event);
    yaml_parser_delete(&r.parser);
    return rc;
}

int hw_yaml_parse(const char *text, size_t size, const char *key, const char *file, hw_json **out,
                  hw_error *err)
{
    return parse((reader){ .text = text, .file = file, .err = err }, size, key, out);
}

int hw_yaml_parse_foreign(const char *text, size_t size, hw_json **out, hw_error *err)
{
    return parse((reader){ .text = text, .foreign = true, .err = err }, size, "", out);
}
