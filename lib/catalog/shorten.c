/* Fits text and values into a number of bytes, and says what is left out. */
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "catalog/result.h"

#define FIRST_ITEMS 15
#define LAST_ITEMS 5
#define MOST_COLUMNS 50
#define LONGEST_KEY ((size_t)150)
/* With less room than this, an item says nothing that is worth reading. */
#define LEAST_ROOM ((size_t)100)
/* For a bracket and a note of what is left out. */
#define NOTE_ROOM ((size_t)48)

static size_t less(size_t size, size_t part)
{
    return size - MIN(size, part);
}

void hw_shorten_bytes(hw_buf *out, const char *data, size_t size, size_t limit)
{
    if (size <= limit) {
        hw_buf_add(out, data, size);
        return;
    }
    size_t head = hw_utf8_whole_size(data, limit / 2);
    size_t tail = hw_utf8_whole_size(data, size - limit / 2);
    hw_buf_add(out, data, head);
    hw_buf_printf(out, "\n[%zu bytes left out]\n", tail - head);
    hw_buf_add(out, data + tail, size - tail);
}

hw_json *hw_shorten_text(const char *text, size_t limit)
{
    HW_AUTO_BUF hw_buf bytes = { 0 };
    HW_AUTO_BUF hw_buf kept = { 0 };
    hw_json_text_bytes(&bytes, text);
    hw_shorten_bytes(&kept, hw_buf_text(&bytes), bytes.size, limit);
    return bytes.failed || kept.failed ? NULL : hw_json_new_bytes(hw_buf_text(&kept), kept.size);
}

/* No more than the size of its JSON. It stops counting once it is past `limit`. */
static size_t least_size(const hw_json *value, size_t limit)
{
    const char *text = hw_json_printed(value) ?: hw_json_scalar_text(value);
    size_t size = text ? strnlen(text, limit + 1) : 1;
    for (const hw_json *item = hw_json_first(value); item && size <= limit;
         item = hw_json_next(item))
        size += 1 + strnlen(hw_json_key(item) ?: "", limit) + least_size(item, limit - size);
    return size;
}

/* Appends nothing unless all of it fits. */
static bool write_whole(hw_buf *out, const hw_json *value, size_t room)
{
    size_t start = out->size;
    if (least_size(value, room) > room)
        return false;
    hw_json_write(out, value);
    if (out->size - start <= room)
        return true;
    hw_buf_resize(out, start);
    return false;
}

/* Escapes make text longer by up to six times, so it may take several tries. */
static void write_text(hw_buf *out, const char *text, size_t room)
{
    for (size_t kept = room; !out->failed; kept = MIN(kept * 7 / 8, less(room, NOTE_ROOM))) {
        HW_AUTO(hw_json) *part = hw_shorten_text(text, kept);
        out->failed |= !part;
        if (write_whole(out, part, kept ? room : 2 * NOTE_ROOM) || !kept)
            return;
    }
}

/* The keys of a list's items, if they are all objects. Past MOST_COLUMNS, it has one more. */
static hw_json *columns_of(const hw_json *list)
{
    HW_AUTO(hw_json) *columns = hw_json_new_object();
    size_t count = 0;
    HW_JSON_EACH (row, list) {
        if (!hw_json_is(row, HW_JSON_OBJECT))
            return NULL;
        for (const hw_json *cell = hw_json_first(row); cell && count <= MOST_COLUMNS;
             cell = hw_json_next(cell))
            if (!hw_json_get(columns, hw_json_key(cell)))
                count += hw_json_add(columns, hw_json_key(cell), hw_json_new_null()) != NULL;
    }
    return HW_TAKE(columns);
}

static void write_shape(hw_buf *out, const hw_json *list, size_t count, size_t room)
{
    HW_AUTO(hw_json) *columns = columns_of(list);
    size_t start = out->size;
    if (!hw_json_first(columns)) {
        hw_buf_printf(out, "<a list of %zu items> ", count);
        return;
    }
    size_t width = hw_json_count(columns);
    hw_buf_printf(out, "<a table of %zu rows and %s%zu columns", count,
                  width > MOST_COLUMNS ? "over " : "", MIN(width, MOST_COLUMNS));
    HW_JSON_EACH (column, columns) {
        hw_buf_add_text(out, column == hw_json_first(columns) ? ": " : ", ");
        if (out->size - start > room / 3) {
            hw_buf_add_text(out, "...");
            break;
        }
        write_text(out, hw_json_key(column), MIN(room / 4, LONGEST_KEY));
    }
    hw_buf_add_text(out, "> ");
}

static void write_value(hw_buf *out, const hw_json *value, size_t room);

static void write_list(hw_buf *out, const hw_json *list, size_t room)
{
    size_t start = out->size;
    size_t count = hw_json_count(list);
    write_shape(out, list, count, room);
    room = less(room, out->size - start + NOTE_ROOM);
    /* A few whole rows say more than many cut ones. */
    size_t each = MAX(2 * least_size(hw_json_first(list), room / 6), LEAST_ROOM);
    size_t shown = MIN(MIN(count, FIRST_ITEMS + LAST_ITEMS), room / each);
    size_t last = shown * LAST_ITEMS / (FIRST_ITEMS + LAST_ITEMS);
    size_t i = 0;
    hw_buf_add_char(out, '[');
    HW_JSON_EACH (item, list) {
        bool is_shown = i < shown - last || i >= count - last;
        if (is_shown || i == shown - last)
            hw_buf_add_text(out, i ? "," : "");
        if (is_shown)
            write_value(out, item, room / shown - 1);
        else if (i == shown - last)
            hw_buf_printf(out, "<%zu left out>", count - shown);
        i++;
    }
    hw_buf_add_char(out, ']');
}

/* Small members stay whole, and the large ones share what is left. */
static void write_object(hw_buf *out, const hw_json *object, size_t room)
{
    size_t end = out->size + less(room, NOTE_ROOM);
    size_t left = hw_json_count(object);
    size_t small = MAX(room / left / 2, LEAST_ROOM);
    size_t large = 0;
    HW_JSON_EACH (member, object)
        large += least_size(member, small) > small;
    size_t share = MAX(room / 2 / MAX(large, 1), small);
    hw_buf_add_char(out, '{');
    HW_JSON_EACH (member, object) {
        hw_buf_add_text(out, member == hw_json_first(object) ? "" : ",");
        size_t start = out->size;
        write_text(out, hw_json_key(member), LONGEST_KEY);
        hw_buf_add_char(out, ':');
        size_t spare = less(end, out->size);
        write_value(out, member, left == 1 ? spare : MIN(share, spare));
        if (out->size > end) {
            hw_buf_resize(out, start);
            hw_buf_printf(out, "<%zu more keys left out>", left);
            break;
        }
        left--;
    }
    hw_buf_add_char(out, '}');
}

static void write_value(hw_buf *out, const hw_json *value, size_t room)
{
    HW_AUTO(hw_json) *parsed = NULL;
    const char *printed = hw_json_printed(value);
    if (out->failed || write_whole(out, value, room))
        return;
    if (printed && hw_json_parse(printed, strlen(printed), HW_JSON_FOREIGN, &parsed, NULL) == 0)
        value = parsed;
    if (!hw_json_first(value))
        write_text(out, hw_json_printed(value) ?: hw_json_scalar_text(value) ?: "", room);
    else if (hw_json_is(value, HW_JSON_ARRAY))
        write_list(out, value, room);
    else
        write_object(out, value, room);
}

bool hw_shorten_value(hw_buf *out, const hw_json *value, size_t limit)
{
    limit = MIN(MAX(limit, LEAST_ROOM), SIZE_MAX / 2);
    if (write_whole(out, value, limit))
        return true;
    write_value(out, value, limit);
    return false;
}
