#include <string.h>

#include "base/text.h"
#include "catalog/catalog.h"
#include "catalog/shape.h"

#define LONGEST_PART 4000

static void add_clipped(hw_buf *out, const char *text)
{
    size_t size = strnlen(text, LONGEST_PART);
    hw_text_escape(out, text, hw_utf8_whole_size(text, size), HW_ESCAPE_OUTPUT);
    hw_buf_add_text(out, text[size] ? "..." : "");
}

/* Only where it says more than the signature: that is, where it names a dict's keys. */
static void add_shape(hw_buf *shapes, const char *name, const hw_json *schema, const hw_json *root)
{
    HW_AUTO_BUF hw_buf shape = { 0 };
    hw_shape_write(&shape, schema, root);
    shapes->failed |= shape.failed;
    if (!strchr(hw_buf_text(&shape), '{'))
        return;
    hw_buf_printf(shapes, "\n    %s: ", name);
    add_clipped(shapes, shape.data);
}

static void add_shapes(hw_buf *doc, const hw_json *tool)
{
    const hw_json *parameters = hw_json_get(tool, "parameters");
    const hw_json *properties = hw_json_get(parameters, "properties");
    HW_AUTO_BUF hw_buf shapes = { 0 };
    HW_JSON_EACH (argument, hw_json_get(tool, "arguments"))
        add_shape(&shapes, hw_json_get_text(argument, "name", ""),
                  hw_json_get(properties, hw_json_get_text(argument, "key", "")), parameters);
    add_shape(&shapes, "return", hw_json_get(tool, "returns"), hw_json_get(tool, "returns"));
    if (shapes.size > 0)
        hw_buf_printf(doc, "%sShapes:%s", doc->size ? "\n\n" : "", shapes.data);
    doc->failed |= shapes.failed;
}

void hw_catalog_add_body(hw_buf *out, const char *text)
{
    if (!*text) {
        hw_buf_add_text(out, "    ...\n");
        return;
    }
    hw_buf_add_text(out, "    \"\"\"");
    for (const char *at = text; *at; at++) {
        if (at > text && at[-1] == '\n' && *at != '\n')
            hw_buf_add_text(out, "    ");
        if (*at == '\\' || (*at == '"' && (at[1] == '"' || !at[1])))
            hw_buf_add_char(out, '\\');
        hw_buf_add_char(out, *at);
    }
    hw_buf_add_text(out, strchr(text, '\n') ? "\n    \"\"\"\n" : "\"\"\"\n");
}

static void define(hw_buf *out, const hw_json *tool)
{
    hw_buf_printf(out, "def %s", hw_json_get_text(tool, "function", ""));
    hw_text_escape_line(out, hw_json_get_text(tool, "signature", "()"));
    hw_buf_printf(out, ":  # %s\n", hw_json_get_text(tool, "effect", "write"));

    HW_AUTO_BUF hw_buf doc = { 0 };
    add_clipped(&doc, hw_json_get_text(tool, "doc", ""));
    add_shapes(&doc, tool);
    hw_catalog_add_body(out, hw_buf_text(&doc));
    out->failed |= doc.failed;
}

static bool define_within(hw_buf *out, const hw_json *tools, size_t limit)
{
    size_t start = out->size;
    HW_JSON_EACH (tool, tools) {
        define(out, tool);
        hw_buf_add_text(out, hw_json_next(tool) ? "\n" : "");
        if (out->size - start > limit) {
            hw_buf_resize(out, start);
            return false;
        }
    }
    return true;
}

void hw_catalog_define(hw_buf *out, const hw_json *tools)
{
    (void)define_within(out, tools, SIZE_MAX);
}

bool hw_catalog_present(hw_buf *out, const hw_json *tools, size_t limit)
{
    if (define_within(out, tools, limit))
        return true;
    hw_catalog_index(out, tools, HW_CATALOG_INDEX_SIZE);
    return false;
}
