/* Finds what a schema's author may have meant as a check, and is none. */
#include <string.h>

#include "base/text.h"
#include "tools/schema.h"
#include "tools/schema_keywords.h"

/* An object whose name is further than this from every keyword is more likely an argument. */
#define MOST_SLIPS 2

/* Of JSON Schema and OpenAPI, beyond those that the table of keywords has a use for. */
static bool is_annotation(const char *name)
{
    static const char *const names[] = {
        "$anchor",       "$dynamicAnchor", "$schema",      "$vocabulary", "deprecated",
        "discriminator", "example",        "externalDocs", "readOnly",    "writeOnly",
    };
    for (size_t i = 0; i < HW_COUNT(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return strncmp(name, "x-", 2) == 0;
}

static bool is_stray(const hw_json *member, hw_error *why)
{
    hw_nearest nearest = { .word = hw_json_key(member) };
    if (is_annotation(nearest.word))
        return false;
    for (const schema_keyword *keyword = hw_schema_keywords; keyword->name; keyword++) {
        if (strcmp(keyword->name, nearest.word) == 0)
            return false;
        hw_nearest_offer(&nearest, keyword->name);
    }
    if (nearest.distance <= MOST_SLIPS)
        hw_error_set(why, "is no keyword, and checks nothing; did you mean '%s'?", nearest.best);
    else if (hw_json_is(member, HW_JSON_OBJECT))
        hw_error_set(why, "is no keyword, and checks nothing; an argument goes under 'properties'");
    else
        hw_error_set(why, "is no keyword, and checks nothing; start a note of your own with 'x-'");
    return true;
}

void hw_schema_list_strays(const hw_schema *schema, hw_stray_fn *found, void *user_data)
{
    for (const schema_node *node = schema ? schema->root : NULL; node; node = node->next) {
        HW_JSON_EACH (member, node->source) {
            hw_error why;
            if (is_stray(member, &why) && !found(member, &why, user_data))
                return;
        }
    }
}
