#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "catalog/catalog.h"

#define LONGEST_SUMMARY 80
#define LONGEST_GROUP_NAME 40
#define ROOM_FOR_THE_REST 40

static void write_summaries(hw_buf *out, const hw_json *tools)
{
    HW_JSON_EACH (tool, tools) {
        const char *text = hw_json_get_text(tool, "description", "");
        const char *stop = strstr(text, ". ");
        size_t size = MIN(strcspn(text, "\n"), stop ? (size_t)(stop - text) + 1 : SIZE_MAX);
        hw_buf_printf(out, "%s%s", hw_json_get_text(tool, "function", ""), size ? ": " : "");
        hw_text_escape(out, text, hw_utf8_whole_size(text, MIN(size, LONGEST_SUMMARY)),
                       HW_ESCAPE_LINE);
        hw_buf_add_text(out, size > LONGEST_SUMMARY ? "...\n" : "\n");
    }
}

/* Maps each server, or else the first word of a name, to the names of its functions. */
static hw_json *group(const hw_json *tools)
{
    hw_json *groups = hw_json_new_object();
    HW_JSON_EACH (tool, tools) {
        const char *name = hw_json_get_text(tool, "name", "");
        size_t size = strcspn(name, strchr(name, '.') ? "." : "_-");
        char key[LONGEST_GROUP_NAME + 1] = "";
        memcpy(key, name, hw_utf8_whole_size(name, MIN(size, LONGEST_GROUP_NAME)));
        hw_json *members = hw_json_get(groups, key);
        hw_json_append(members ? members : hw_json_add(groups, key, hw_json_new_array()),
                       hw_json_borrow(hw_json_get(tool, "function")));
    }
    return groups;
}

/* The sample is spread over the group, whose first names are often all of one kind. */
static void write_group(hw_buf *out, const hw_json *members, size_t most)
{
    size_t count = hw_json_count(members);
    size_t shown = MIN(count, most);
    size_t i = 0;
    hw_text_escape_line(out, hw_json_key(members));
    hw_buf_printf(out, " (%zu)", count);
    HW_JSON_EACH (member, members) {
        if (i * shown % count < shown)
            hw_buf_printf(out, "%s%s", i ? ", " : ": ", hw_json_text(member));
        i++;
    }
    hw_buf_add_text(out, shown > 0 && shown < count ? ", ...\n" : "\n");
}

/* Gives the number of tools in the groups that did not fit. */
static size_t write_groups(hw_buf *out, const hw_json *groups, size_t most, size_t limit)
{
    size_t left_out = 0;
    hw_buf_clear(out);
    HW_JSON_EACH (members, groups) {
        size_t start = out->size;
        write_group(out, members, most);
        if (out->size > limit) {
            hw_buf_resize(out, start);
            left_out += hw_json_count(members);
        }
    }
    return left_out;
}

static void write_sample(hw_buf *out, const hw_json *tools, size_t limit)
{
    HW_AUTO(hw_json) *groups = group(tools);
    size_t room = limit - MIN(limit, ROOM_FOR_THE_REST);
    size_t most = hw_json_count(tools);
    size_t left_out = 0;
    while ((left_out = write_groups(out, groups, most, room)) > 0 && most > 0)
        most -= most / 8 + 1;
    if (left_out > 0 && room > 0)
        hw_buf_printf(out, "and %zu more tools\n", left_out);
    out->failed |= !hw_json_is_whole(groups);
}

void hw_catalog_index(hw_buf *out, const hw_json *tools, size_t limit)
{
    HW_AUTO_BUF hw_buf index = { 0 };
    write_summaries(&index, tools);
    if (index.size > limit)
        write_sample(&index, tools, limit);
    hw_buf_add_text(out, hw_buf_text(&index));
    out->failed |= index.failed;
}
