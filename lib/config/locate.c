/* Where a setting stands: its file, line and dotted key. */
#include <string.h>

#include "base/text.h"
#include "config/config.h"

/* Leaves room in the message for the cause. */
#define MAX_KEY_SHOWN 130

static void add_step(hw_buf *key, const hw_json *container, const hw_json *item, size_t index)
{
    if (hw_json_is(container, HW_JSON_ARRAY)) {
        hw_buf_printf(key, "[%zu]", index);
        return;
    }
    const char *name = hw_json_key(item);
    if (key->size)
        hw_buf_add_char(key, '.');
    hw_text_escape(key, name, hw_utf8_whole_size(name, strnlen(name, MAX_KEY_SHOWN)),
                   HW_ESCAPE_LINE);
}

/* Nodes do not know their parents, and only a failure pays for this search. */
static bool find_key(const hw_json *container, const hw_json *wanted, hw_buf *key)
{
    size_t outer_size = key->size;
    size_t index = 0;
    HW_JSON_EACH (item, container) {
        add_step(key, container, item, index++);
        if (item == wanted || find_key(item, wanted, key))
            return true;
        hw_buf_resize(key, outer_size);
    }
    return false;
}

void hw_config_locate(const hw_config *config, const hw_json *at, hw_error *err)
{
    HW_AUTO_BUF hw_buf key = { 0 };
    if (find_key(config->tree, at, &key))
        hw_error_prepend(err, "%s", hw_buf_text(&key));
    if (config->file && hw_json_line(at) > 0)
        hw_error_prepend(err, "%s:%d", config->file, hw_json_line(at));
}
