#include "config/expand.h"

#include <string.h>

#include "base/text.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
#define LITERAL_CURE "write $${ for a literal ${"
#define MAX_SHOWN 60

static int add_variable(const char *name, hw_buf *out, hw_error *err)
{
    const char *value = getenv(name);
    if (!value)
        return hw_fail(err, -EINVAL,
                       "the environment variable %s is not set; export it, or " LITERAL_CURE, name);
    if (hw_utf8_valid_size(value, strlen(value)) != strlen(value))
        return hw_fail(err, -EINVAL, "the environment variable %s is not valid UTF-8", name);
    hw_buf_add_text(out, value);
    return 0;
}

static int refuse_form(const char *reference, hw_error *err)
{
    size_t size = strcspn(reference, "}\n");
    size += reference[size] == '}';
    size = hw_utf8_whole_size(reference, size < MAX_SHOWN ? size : MAX_SHOWN);
    return hw_fail(err, -EINVAL,
                   "cannot expand '%.*s': the forms are ${NAME} and ${env:NAME}; " LITERAL_CURE,
                   (int)size, reference);
}

/* Expands the reference at `*text`, and moves past it. */
static int take_reference(const char **text, hw_buf *out, hw_error *err)
{
    const char *start = *text + strlen("${");
    if (strncmp(start, "env:", 4) == 0)
        start += 4;
    size_t size = strspn(start, NAME_CHARACTERS);
    if (size == 0 || start[size] != '}' || (*start >= '0' && *start <= '9'))
        return refuse_form(*text, err);
    *text = start + size + 1;
    HW_AUTO_FREE char *name = strndup(start, size);
    return name ? add_variable(name, out, err) : hw_fail_memory(err);
}

int hw_expand(const char *text, hw_buf *out, hw_error *err)
{
    while (*text) {
        if (strncmp(text, "$${", 3) == 0) {
            hw_buf_add_text(out, "${");
            text += 3;
        } else if (strncmp(text, "${", 2) == 0) {
            int rc = take_reference(&text, out, err);
            if (rc < 0)
                return rc;
        } else {
            hw_buf_add_char(out, *text++);
        }
    }
    return out->failed ? hw_fail_memory(err) : 0;
}

static int expand_item(hw_json *container, hw_json **item, hw_error *err)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    int line = hw_json_line(*item);
    int rc = hw_expand(hw_json_text(*item), &text, err);
    if (rc < 0)
        return hw_wrap(err, rc, "line %d", line);
    *item = hw_json_replace(container, *item, hw_json_new_text(hw_buf_text(&text)));
    hw_json_set_line(*item, line);
    return *item ? 0 : hw_fail_memory(err);
}

int hw_expand_tree(hw_json *container, hw_error *err)
{
    HW_JSON_EACH (item, container) {
        int rc =
            hw_json_text(item) ? expand_item(container, &item, err) : hw_expand_tree(item, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}
