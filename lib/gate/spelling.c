#include "gate/spelling.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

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
