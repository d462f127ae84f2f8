#include "base/text.h"

#include <iconv.h>
#include <string.h>
#include <sys/param.h>

#include "base/c_locale.h"
#include "base/cleanup.h"

static size_t announced_length(unsigned char lead)
{
    if (lead < 0x80)
        return 1;
    if (lead < 0xC2 || lead > 0xF4)
        return 0;
    return 2U + (lead >= 0xE0) + (lead >= 0xF0);
}

size_t hw_utf8_decode(const char *data, size_t size, uint32_t *out)
{
    static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    const unsigned char *bytes = (const unsigned char *)data;
    size_t length = size ? announced_length(bytes[0]) : 0;
    if (length == 0 || length > size)
        return 0;

    uint32_t c = length == 1 ? bytes[0] : bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        c = c << 6 | (bytes[i] & 0x3FU);
    }
    if (c < smallest[length] || c > 0x10FFFF || (c >= 0xD800 && c <= 0xDFFF))
        return 0;
    *out = c;
    return length;
}

void hw_utf8_encode(hw_buf *out, uint32_t code_point)
{
    static const unsigned char leads[] = { 0, 0, 0xC0, 0xE0, 0xF0 };
    size_t length = 1U + (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    unsigned char bytes[4];
    for (size_t i = length - 1; i > 0; i--, code_point >>= 6)
        bytes[i] = 0x80 | (code_point & 0x3F);
    bytes[0] = (unsigned char)(leads[length] | code_point);
    hw_buf_add(out, bytes, length);
}

size_t hw_utf8_valid_size(const char *data, size_t size)
{
    size_t at = 0;
    for (size_t length = 1; at < size && length > 0; at += length) {
        uint32_t c;
        length = (unsigned char)data[at] < 0x80 ? 1 : hw_utf8_decode(data + at, size - at, &c);
    }
    return at;
}

size_t hw_utf8_whole_size(const char *data, size_t size)
{
    for (size_t back = 1; back <= MIN(size, 3); back++) {
        unsigned char byte = (unsigned char)data[size - back];
        if ((byte & 0xC0) != 0x80)
            return announced_length(byte) > back ? size - back : size;
    }
    return size;
}

int hw_text_convert(hw_buf *text, const char *encoding, hw_error *err)
{
    HW_AUTO_BUF hw_buf converted = { 0 };
    size_t room = text->size * 4;
    char *to = hw_buf_reserve(&converted, room);
    if (!to)
        return hw_fail_memory(err);
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return hw_fail(err, -EINVAL, "the encoding '%s' is unknown; save it as UTF-8", encoding);

    char *from = text->data;
    size_t left = text->size;
    bool failed = iconv(converter, &from, &left, &to, &room) == (size_t)-1;
    (void)iconv_close(converter);
    if (failed)
        return hw_fail(err, -EINVAL, "the text is not valid %s; save it as UTF-8", encoding);
    hw_buf_resize(text, 0);
    hw_buf_add(text, converted.data, (size_t)(to - converted.data));
    return text->failed ? hw_fail_memory(err) : 0;
}

int hw_text_line_at(const char *text, size_t offset)
{
    int line = 1;
    for (size_t i = 0; i < offset; i++)
        line += text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n');
    return line;
}

int hw_text_decode(hw_buf *text, hw_error *err)
{
    hw_buf_drop_front(text, hw_utf8_mark_size(hw_buf_text(text)));
    const char *data = hw_buf_text(text);
    size_t valid = hw_utf8_valid_size(data, strnlen(data, text->size));
    if (valid < text->size)
        return hw_fail(err, -EINVAL, "line %d: the text is not valid UTF-8%s; save it as UTF-8",
                       hw_text_line_at(data, valid), data[valid] ? "" : ", or has a NUL byte");
    return 0;
}

static const struct {
    uint32_t first, last;
    bool steers; /* moves the cursor or reorders text; the others merely cannot be seen */
} unsafe[] = {
    { 0x0000, 0x001F, true },    { 0x007F, 0x009F, true },    { 0x00A0, 0x00A0, false },
    { 0x00AD, 0x00AD, false },   { 0x034F, 0x034F, false },   { 0x061C, 0x061C, true },
    { 0x115F, 0x1160, false },   { 0x17B4, 0x17B5, false },   { 0x180B, 0x180F, false },
    { 0x2000, 0x200D, false },   { 0x200E, 0x200F, true },    { 0x2028, 0x202E, true },
    { 0x202F, 0x202F, false },   { 0x205F, 0x2065, false },   { 0x2066, 0x206F, true },
    { 0x2800, 0x2800, false },   { 0x3000, 0x3000, false },   { 0x3164, 0x3164, false },
    { 0xFE00, 0xFE0F, false },   { 0xFEFF, 0xFEFF, false },   { 0xFFA0, 0xFFA0, false },
    { 0xFFF0, 0xFFFB, false },   { 0x1BCA0, 0x1BCA3, false }, { 0x1D173, 0x1D17A, false },
    { 0xE0000, 0xE0FFF, false },
};

static bool needs_escape(uint32_t c, hw_escape mode)
{
    if (c == '\n' || c == '\t')
        return mode == HW_ESCAPE_LINE;
    for (size_t i = 0; i < HW_COUNT(unsafe) && unsafe[i].first <= c; i++)
        if (c <= unsafe[i].last)
            return unsafe[i].steers || mode == HW_ESCAPE_LINE;
    return false;
}

void hw_text_escape(hw_buf *out, const char *data, size_t size, hw_escape mode)
{
    for (size_t at = 0; at < size;) {
        uint32_t c = 0;
        size_t length = hw_utf8_decode(data + at, size - at, &c);
        bool ends_line = c == '\r' && at + 1 < size && data[at + 1] == '\n';
        if (length == 0)
            hw_buf_printf(out, "\\x%02x", (unsigned char)data[at]);
        else if (!needs_escape(c, mode) || (ends_line && mode == HW_ESCAPE_OUTPUT))
            hw_buf_add(out, data + at, length);
        else if (c == '\n' || c == '\r')
            hw_buf_add_text(out, c == '\n' ? "\\n" : "\\r");
        else if (c < 0x10000)
            hw_buf_printf(out, "\\u%04x", c);
        else /* a surrogate pair, so that escaped JSON is still JSON */
            hw_buf_printf(out, "\\u%04x\\u%04x", 0xD7C0 + (c >> 10), 0xDC00 + (c & 0x3FF));
        at += length ? length : 1;
    }
}

void hw_text_escape_line(hw_buf *out, const char *text)
{
    hw_text_escape(out, text, strlen(text), HW_ESCAPE_LINE);
}

/* Levenshtein distance, ignoring case, between the first 63 bytes of each. */
/* Two letters that have changed places count as one slip. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows[3][64];
    size_t columns = strnlen(b, HW_COUNT(rows[0]) - 1);
    size_t count = strnlen(a, HW_COUNT(rows[0]) - 1);
    for (size_t j = 0; j <= columns; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= count; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i - 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= columns; j++) {
            size_t replaced = above[j - 1] + (hw_ascii_lower(a[i - 1]) != hw_ascii_lower(b[j - 1]));
            row[j] = MIN(replaced, MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = MIN(row[j], rows[(i - 2) % 3][j - 2] + 1);
        }
    }
    return rows[count % 3][columns];
}

void hw_nearest_offer(hw_nearest *nearest, const char *candidate)
{
    size_t distance = edit_distance(nearest->word, candidate);
    if (!nearest->best || distance < nearest->distance) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

size_t hw_utf8_mark_size(const char *text)
{
    return strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

const char *hw_text_from_line(const char *text, int64_t number)
{
    for (int64_t i = 1; i < number && *text; i++) {
        text += strcspn(text, "\n");
        text += *text == '\n';
    }
    return text;
}
