#include "gate/subjects.h"

#include <stdio.h>
#include <string.h>

#include "base/os/c_locale.h"

#define HASH_DIGITS 8
#define BLANKS " \t\r\n"

typedef struct collector {
    char *out;
    size_t size, used;
    bool all_numbers;
    size_t numbers;
    uint32_t sum; /* of their hashes, so in any order */
    bool overflowed;
} collector;

static bool has_hash(const char *subjects, const char *hash)
{
    for (size_t left = strlen(subjects); left >= HASH_DIGITS; left -= HASH_DIGITS)
        if (memcmp(subjects + left - HASH_DIGITS, hash, HASH_DIGITS) == 0)
            return true;
    return false;
}

/* FNV-1a. A collision only makes a reviewer see one call more. */
static uint32_t hash_of(const char *text, size_t size)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < size; i++)
        hash = (uint32_t)((hash ^ (unsigned char)hw_ascii_lower(text[i])) * UINT64_C(16777619));
    return hash;
}

static void add(collector *c, uint32_t hash)
{
    char digits[HASH_DIGITS + 1];
    (void)snprintf(digits, sizeof digits, "%08x", hash);
    if (has_hash(c->out, digits))
        return;
    c->overflowed |= c->used + sizeof digits > c->size;
    if (c->overflowed)
        return;
    memcpy(c->out + c->used, digits, sizeof digits);
    c->used += HASH_DIGITS;
}

static void add_text(collector *c, const char *text)
{
    text += strspn(text, BLANKS);
    size_t size = strlen(text);
    while (size > 0 && strchr(BLANKS, text[size - 1]))
        size--;
    if (size > 0)
        add(c, hash_of(text, size));
}

static void add_number(collector *c, const char *name, const hw_json *number)
{
    size_t size = strlen(name);
    bool is_id = size >= 2 && hw_strcasestr(name + size - 2, "id");
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_printf(&text, "%s=", name);
    hw_json_canonical(&text, number);
    c->overflowed |= text.failed;
    uint32_t hash = hash_of(text.data, text.size);
    c->sum = (uint32_t)((uint64_t)c->sum + hash);
    c->numbers++;
    if (is_id || c->all_numbers)
        add(c, hash);
}

static void collect(collector *c, const char *name, const hw_json *value)
{
    if (hw_json_text(value))
        add_text(c, hw_json_text(value));
    else if (hw_json_digits(value))
        add_number(c, name, value);
    for (hw_json *item = hw_json_first(value); item && !c->overflowed; item = hw_json_next(item))
        collect(c, hw_json_is(value, HW_JSON_OBJECT) ? hw_json_key(item) : name, item);
}

static void add_call(collector *c, const hw_json *arguments)
{
    c->numbers = c->sum = 0;
    collect(c, "", arguments);
    bool has_subject = c->used > 0;
    if (c->numbers > 1) /* one amount is often the same by chance, but not all of several numbers */
        add(c, c->sum);
    if (has_subject)
        return;
    c->all_numbers = true; /* one of them must then say what the call is about */
    collect(c, "", arguments);
}

void hw_subjects_of(const hw_json *requested, const hw_json *edited, char *out, size_t size)
{
    collector c = { .out = out, .size = size };
    *out = '\0';
    add_call(&c, requested);
    if (edited)
        add_call(&c, edited);
    if (c.overflowed)
        *out = '\0';
}

void hw_subjects_to_seek(const hw_json *arguments, char *out, size_t size)
{
    collector c = { .out = out, .size = size, .all_numbers = true };
    *out = '\0';
    add_call(&c, arguments);
    if (c.overflowed)
        hw_subjects_of(arguments, NULL, out, size);
}

bool hw_subjects_overlap(const char *a, const char *b)
{
    for (size_t left = strlen(a); left >= HASH_DIGITS; left -= HASH_DIGITS)
        if (has_hash(b, a + left - HASH_DIGITS))
            return true;
    return !*a || !*b;
}
