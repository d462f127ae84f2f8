#include "redact/spelling.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/text.h"

/* Enough for JSON within JSON within JSON. */
#define MOST_BACKSLASHES 7

static bool read_hex(const char *text, size_t count, uint32_t *out)
{
    char digits[5] = "";
    memcpy(digits, text, strnlen(text, count));
    *out = (uint32_t)strtoul(digits, NULL, 16);
    return strspn(digits, "0123456789abcdefABCDEF") == count;
}

/* After the backslashes: gives the bytes that the escape takes, and in `used` those of `secret`. */
static size_t match_escape(const char *text, const char *secret, size_t *used)
{
    static const char controls[] = "\b\f\n\r\t";
    const char *control = strchr(controls, *secret);
    *used = 1;
    if (control ? *text == "bfnrt"[control - controls] : *text == *secret)
        return 1;
    uint32_t wanted = 0;
    uint32_t unit = 0;
    uint32_t low = 0;
    *used = hw_utf8_decode(secret, strnlen(secret, 4), &wanted);
    if (*used == 0 || *text != 'u' || !read_hex(text + 1, 4, &unit))
        return 0;
    if (wanted <= 0xFFFF)
        return unit == wanted ? 5 : 0;
    bool is_pair = strncmp(text + 5, "\\u", 2) == 0 && read_hex(text + 7, 4, &low);
    return is_pair && 0x10000 + ((unit & 0x3FF) << 10) + (low & 0x3FF) == wanted ? 11 : 0;
}

static size_t match_one(const char *text, const char *secret, size_t *used)
{
    uint32_t byte = 0;
    size_t slashes = 0;
    while (text[slashes] == '\\' && slashes < MOST_BACKSLASHES)
        slashes++;
    if (*secret == '\\' && slashes > 0) {
        *used = strspn(secret, "\\");
        return slashes;
    }
    size_t escape = slashes ? match_escape(text + slashes, secret, used) : 0;
    if (escape)
        return slashes + escape;
    *used = 1;
    if (*text == '%' && read_hex(text + 1, 2, &byte) && byte == (unsigned char)*secret)
        return 3;
    return *text == *secret || (*text == '+' && *secret == ' ');
}

size_t hw_spelling_at(const char *text, const char *secret)
{
    size_t size = strlen(secret);
    if (strncmp(text, secret, size) == 0)
        return size;
    const char *at = text;
    for (size_t used = 0; *secret; secret += used) {
        size_t taken = match_one(at, secret, &used);
        if (taken == 0)
            return 0;
        at += taken;
    }
    return (size_t)(at - text);
}

const char *hw_spelling_find(const char *text, const char *secret, size_t *size)
{
    const char starts[] = { '\\', '%', *secret, '\0' };
    for (const char *at = strpbrk(text, starts); at; at = strpbrk(at + 1, starts)) {
        *size = hw_spelling_at(at, secret);
        if (*size > 0)
            return at;
    }
    return NULL;
}

/* The digits that the secret alone decides, when `offset` other bytes precede it, as a user name
 * does in a Basic header. */
static char *base64_within(const char *secret, size_t offset)
{
    HW_AUTO_SECRET hw_buf bytes = { 0 };
    HW_AUTO_SECRET hw_buf digits = { 0 };
    hw_buf_printf(&bytes, "%*s%s", (int)offset, "", secret);
    hw_base64_encode(&digits, hw_buf_text(&bytes), bytes.size);
    size_t first = (offset * 8 + 5) / 6;
    size_t end = bytes.size * 8 / 6;
    return bytes.failed || digits.failed ? NULL : strndup(digits.data + first, end - first);
}

static char *in_url_alphabet(const char *digits)
{
    char *copy = strdup(digits);
    for (char *c = copy; c && (c = strpbrk(c, "+/"));)
        *c = *c == '+' ? '-' : '_';
    return copy;
}

bool hw_spelling_forms(const char *secret, char *forms[HW_FORM_COUNT + 1])
{
    memset(forms, 0, (HW_FORM_COUNT + 1) * sizeof *forms);
    char **last = forms;
    *last = strdup(secret);
    for (size_t offset = 0; *last && offset < 3; offset++) {
        const char *digits = *++last = base64_within(secret, offset);
        if (digits && strpbrk(digits, "+/"))
            *++last = in_url_alphabet(digits);
    }
    return *last != NULL;
}

void hw_spelling_forms_clear(char **forms)
{
    for (; *forms; forms++) {
        hw_secret_clear(&(hw_buf){ *forms, .capacity = strlen(*forms) });
        *forms = NULL;
    }
}
