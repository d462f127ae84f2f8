#include "base/json/summary.h"

#include <stdio.h>
#include <string.h>

#include "base/json/scan.h"
#include "base/text.h"

/* Up to this many items, each is shown or summarised, so a large one hides none of the others. */
#define FEW_ITEMS 32
#define DEEPEST 8
#define FIRST_ITEMS 3
#define LAST_ITEMS 2
#define ITEM_BYTES 300
#define TEXT_START_BYTES 400
#define TEXT_END_BYTES 160
#define NAMED_COLUMNS 8
#define LONGEST_NAME 48
/* A value whose small parts take more than this has no summary, and is shown whole. */
#define LARGEST_SUMMARY ((size_t)64 << 10)

#define LETTERS_UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LETTERS_LOWER "abcdefghijklmnopqrstuvwxyz"
#define ALPHANUMERICS LETTERS_UPPER LETTERS_LOWER "0123456789"

static void add_number(hw_buf *out, size_t number)
{
    if (number >= 1000)
        add_number(out, number / 1000);
    hw_buf_printf(out, number >= 1000 ? ",%03zu" : "%zu", number % 1000);
}

static void add_count(hw_buf *out, size_t count, const char *noun)
{
    add_number(out, count);
    hw_buf_printf(out, " %s%s", noun, count == 1 ? "" : "s");
}

void hw_summary_add_size(hw_buf *out, size_t bytes)
{
    unsigned shift = bytes >> 20 ? 20 : 10;
    size_t tenths = (bytes * 10 + ((size_t)1 << (shift - 1))) >> shift;
    if (bytes < 1024)
        add_count(out, bytes, "byte");
    else
        hw_buf_printf(out, "%zu.%zu %ciB", tenths / 10, tenths % 10, shift == 20 ? 'M' : 'K');
}

static bool is_plain(hw_json_span key)
{
    return key.size > 2 && strspn(key.at + 1, ALPHANUMERICS "_-") == key.size - 2;
}

static void add_name(hw_buf *out, hw_json_span key)
{
    size_t quote = is_plain(key);
    hw_buf_add(out, key.at + quote, key.size - 2 * quote);
}

/* ---- Shapes ---- */

static bool has_same_keys(hw_json_span a, hw_json_span b)
{
    hw_json_cursor x = { .container = a };
    hw_json_cursor y = { .container = b };
    while (*b.at == '{' && hw_json_cursor_next(&y))
        if (!hw_json_cursor_next(&x) || x.key.size != y.key.size ||
            memcmp(x.key.at, y.key.at, x.key.size) != 0)
            return false;
    return *b.at == '{' && y.count > 0 && !hw_json_cursor_next(&x);
}

typedef struct census {
    size_t count;
    const char *noun;
    hw_json_span header; /* the first row, if every item is an object with its keys */
} census;

static census take_census(hw_json_span container)
{
    hw_json_cursor c = { .container = container };
    hw_json_span last = { 0 };
    hw_json_span first = { 0 };
    bool is_table = *container.at == '[';
    /* Each row against the one before: against a huge first row, it would take quadratic time. */
    for (; hw_json_cursor_next(&c); last = c.item) {
        first = c.count == 1 ? c.item : first;
        is_table = is_table && has_same_keys(c.count == 1 ? c.item : last, c.item);
    }
    if (is_table && c.count > 0)
        return (census){ c.count, "row", first };
    return (census){ .count = c.count, .noun = *container.at == '[' ? "item" : "member" };
}

/* No name is cut, since a part of a secret could no longer be masked. */
static void add_columns(hw_buf *out, hw_json_span row)
{
    hw_buf_add_text(out, " and ");
    add_count(out, take_census(row).count, "column");
    for (hw_json_cursor c = { .container = row }; hw_json_cursor_next(&c);) {
        hw_buf_add_text(out, c.count == 1 ? " (" : ", ");
        if (c.count > NAMED_COLUMNS || c.key.size > LONGEST_NAME) {
            hw_buf_add_text(out, "...");
            break;
        }
        add_name(out, c.key);
    }
    hw_buf_add_char(out, ')');
}

static bool is_base64(const char *text, size_t size)
{
    size_t digits = strspn(text, ALPHANUMERICS "+/");
    size_t padding = strspn(text + digits, "=");
    return size > 0 && size % 4 == 0 && padding < 3 && digits + padding == size &&
           (padding > 0 ||
            (strcspn(text, LETTERS_UPPER) < size && strcspn(text, LETTERS_LOWER) < size));
}

static void add_text_shape(hw_buf *out, const char *text, size_t size)
{
    if (is_base64(text, size)) {
        hw_buf_add_text(out, "base64 of ");
        add_count(out, size / 4 * 3 - (text[size - 1] == '=') - (text[size - 2] == '='), "byte");
        return;
    }
    size_t characters = 0;
    size_t lines = 1;
    for (size_t at = 0; at < size; at++) {
        characters += (text[at] & 0xC0) != 0x80;
        if (text[at] != '\\')
            continue;
        lines += text[at + 1] == 'n' && at + 2 < size;
        at += text[at + 1] == 'u' ? strlen("u0000") : 1;
    }
    hw_buf_add_text(out, "text of ");
    add_count(out, characters, "character");
    if (lines > 1) {
        hw_buf_add_text(out, " in ");
        add_count(out, lines, "line");
    }
}

static void add_shape(hw_buf *out, hw_json_span value, const census *items)
{
    if (hw_json_span_is_container(value)) {
        hw_buf_add_text(out, items->header.at   ? "a table of "
                             : *value.at == '[' ? "a list of "
                                                : "an object of ");
        add_count(out, items->count, items->noun);
        if (items->header.at)
            add_columns(out, items->header);
    } else if (*value.at == '"') {
        add_text_shape(out, value.at + 1, value.size - 2);
    } else {
        hw_buf_add_text(out, "a number of ");
        add_count(out, value.size, "character");
    }
}

void hw_summary_add_shape(hw_buf *out, const char *json)
{
    hw_json_span value = hw_json_span_of(json);
    census items = take_census(value);
    add_shape(out, value, &items);
}

/* ---- Lines ---- */

typedef struct summary {
    hw_json *lines;
    hw_buf path;
    size_t bytes;
} summary;

static void add_line(summary *s, const char *kind, const char *text, size_t size)
{
    s->bytes += s->path.size + size;
    if (s->bytes > LARGEST_SUMMARY)
        return;
    hw_json *line = hw_json_append(s->lines, hw_json_new_object());
    hw_json_put(line, "path", s->path.failed ? NULL : hw_json_new_text(s->path.data));
    hw_json_put_text(line, "kind", kind);
    hw_json_put(line, "text", text ? hw_json_new_bytes(text, size) : NULL);
}

static void add_gap(summary *s, size_t count, const char *noun)
{
    HW_AUTO_BUF hw_buf words = { 0 };
    add_count(&words, count, noun);
    add_line(s, "gap", words.failed ? NULL : words.data, words.size);
}

static void add_ends(summary *s, hw_json_span value, size_t start_bytes, size_t end_bytes)
{
    size_t head = hw_utf8_whole_size(value.at, start_bytes);
    size_t tail = hw_utf8_whole_size(value.at, value.size - end_bytes);
    add_line(s, "start", value.at, head);
    add_gap(s, tail - head, "byte");
    if (end_bytes > 0)
        add_line(s, "end", value.at + tail, value.size - tail);
}

static void enter(hw_buf *path, const hw_json_cursor *c)
{
    if (!c->key.at) {
        hw_buf_printf(path, "[%zu]", c->count - 1);
    } else if (c->key.size > ITEM_BYTES) {
        hw_buf_printf(path, "[member %zu, whose name is not shown]", c->count);
    } else {
        hw_buf_add_char(path, '.');
        add_name(path, c->key);
    }
}

static void add_sample(summary *s, hw_json_span value, const census *items)
{
    size_t outer = s->path.size;
    size_t skipped =
        items->count > FIRST_ITEMS + LAST_ITEMS ? items->count - FIRST_ITEMS - LAST_ITEMS : 0;
    for (hw_json_cursor c = { .container = value }; hw_json_cursor_next(&c);) {
        if (c.count == FIRST_ITEMS + 1 && skipped > 0)
            add_gap(s, skipped, items->noun);
        if (c.count > FIRST_ITEMS && c.count <= FIRST_ITEMS + skipped)
            continue;
        enter(&s->path, &c);
        if (c.item.size > ITEM_BYTES)
            add_ends(s, c.item, ITEM_BYTES, 0);
        else
            add_line(s, "value", c.item.at, c.item.size);
        hw_buf_resize(&s->path, outer);
    }
}

static void add_heading(summary *s, hw_json_span value, const census *items, bool has_digest)
{
    HW_AUTO_BUF hw_buf shape = { 0 };
    add_shape(&shape, value, items);
    hw_buf_add_text(&shape, ", ");
    hw_summary_add_size(&shape, value.size);
    add_line(s, "shape", shape.failed ? NULL : shape.data, shape.size);
    hw_digest digest;
    if (has_digest)
        add_line(s, "sha256",
                 hw_sha256(value.at, value.size, &digest, NULL) < 0 ? NULL : digest.hex,
                 sizeof digest.hex - 1);
}

static void add_value(summary *s, hw_json_span value, unsigned depth)
{
    if (value.size <= HW_LARGE_ARGUMENT) {
        add_line(s, "value", value.at, value.size);
        return;
    }
    census items = take_census(value);
    add_heading(s, value, &items, depth == 0);
    if (!hw_json_span_is_container(value)) {
        add_ends(s, value, TEXT_START_BYTES, TEXT_END_BYTES);
    } else if (items.count > FEW_ITEMS || depth == DEEPEST) {
        add_sample(s, value, &items);
    } else {
        size_t outer = s->path.size;
        for (hw_json_cursor c = { .container = value };
             s->bytes <= LARGEST_SUMMARY && hw_json_cursor_next(&c);) {
            enter(&s->path, &c);
            add_value(s, c.item, depth + 1);
            hw_buf_resize(&s->path, outer);
        }
    }
}

static bool leaves_something_out(const hw_json *lines)
{
    HW_JSON_EACH (line, lines)
        if (strcmp(hw_json_get_text(line, "kind", ""), "gap") == 0)
            return true;
    return false;
}

static void add_entry(hw_json *entries, const hw_json_cursor *argument)
{
    HW_AUTO(hw_json) *entry = hw_json_new_object();
    hw_json *name = NULL;
    (void)hw_json_parse(argument->key.at, argument->key.size, NULL, &name, NULL);
    hw_json_put(entry, "argument", name);
    summary s = { .lines = hw_json_put(entry, "lines", hw_json_new_array()) };
    add_name(&s.path, argument->key);
    add_value(&s, argument->item, 0);
    hw_buf_clear(&s.path);
    const hw_json *shape = hw_json_first(s.lines);
    hw_json_put_text(entry, "shape", hw_json_get_text(shape, "text", NULL));
    hw_json_put_text(entry, "sha256", hw_json_get_text(hw_json_next(shape), "text", NULL));
    if (s.bytes <= LARGEST_SUMMARY && leaves_something_out(s.lines))
        hw_json_append(entries, HW_TAKE(entry));
}

hw_json *hw_summaries_of(const hw_json *arguments)
{
    HW_AUTO_FREE char *text = arguments ? hw_json_print(arguments) : NULL;
    if (!text || *text != '{' || strlen(text) <= HW_LARGE_ARGUMENT)
        return NULL;
    HW_AUTO(hw_json) *entries = hw_json_new_array();
    for (hw_json_cursor c = { .container = hw_json_span_of(text) }; hw_json_cursor_next(&c);)
        if (c.item.size > HW_LARGE_ARGUMENT)
            add_entry(entries, &c);
    return hw_json_first(entries) && hw_json_is_whole(entries) ? HW_TAKE(entries) : NULL;
}

void hw_summaries_update(hw_json *call)
{
    hw_json_free(hw_json_take(call, "summaries"));
    hw_json *summaries = hw_summaries_of(hw_json_get(call, "arguments"));
    if (summaries)
        hw_json_put(call, "summaries", summaries);
}

const hw_json *hw_summaries_take(const hw_json **next, const hw_json *argument)
{
    const hw_json *entry = *next;
    if (!entry || strcmp(hw_json_get_text(entry, "argument", ""), hw_json_key(argument)) != 0)
        return NULL;
    *next = hw_json_next(entry);
    return entry;
}

void hw_summary_add_line(hw_buf *out, const hw_json *line)
{
    static const struct {
        const char *kind, *before, *after;
    } forms[] = {
        { "shape", " is ", "" },       { "sha256", " has the SHA-256 ", "" },
        { "value", " = ", "" },        { "start", " starts ", "..." },
        { "gap", ": ", " NOT SHOWN" }, { "end", " ends ...", "" },
    };
    for (size_t i = 0; i < HW_COUNT(forms); i++)
        if (strcmp(hw_json_get_text(line, "kind", ""), forms[i].kind) == 0)
            hw_buf_printf(out, "%s%s%s%s", hw_json_get_text(line, "path", ""), forms[i].before,
                          hw_json_get_text(line, "text", ""), forms[i].after);
}
