#include "tools/http/headers.h"

#include <curl/curl.h>
#include <string.h>

#include "base/text.h"

#define MAX_LINE 16384
#define NAME_CHARACTERS                                                                            \
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~"

static const char *const reserved[] = {
    "Host", "Content-Length", "Transfer-Encoding", "Connection", "Upgrade", "Expect",
    "TE",   "Trailer",        "Keep-Alive",        NULL,
};

void hw_headers_clear(hw_headers *headers)
{
    for (size_t i = 0; i < headers->count; i++)
        free(headers->lines[i]);
    *headers = (hw_headers){ 0 };
}

/* CGI and its heirs read '_' in a name as '-'. */
static bool is_same_name(const char *a, const char *b)
{
    for (; *a && *b; a++, b++)
        if (!curl_strnequal(a, b, 1) && !(*a == '_' && *b == '-'))
            return false;
    return *a == *b;
}

bool hw_header_is_among(const char *name, const char *const *names)
{
    while (*names && !is_same_name(name, *names))
        names++;
    return *names;
}

static bool has(const hw_headers *headers, const char *name)
{
    size_t size = strlen(name);
    for (size_t i = 0; i < headers->count; i++)
        if (strcspn(headers->lines[i], ":;") == size &&
            curl_strnequal(headers->lines[i], name, size))
            return true;
    return false;
}

static bool is_one_line(const char *value)
{
    for (const char *c = value; *c; c++)
        if (((unsigned char)*c < ' ' && *c != '\t') || *c == 0x7F)
            return false;
    return hw_utf8_valid_size(value, strlen(value)) == strlen(value);
}

int hw_headers_add(hw_headers *headers, const char *name, const char *value, hw_error *err)
{
    if (!*name || name[strspn(name, NAME_CHARACTERS)])
        return hw_fail(err, -EINVAL, "a header's name must be one word, such as X-Api-Key");
    if (hw_header_is_among(name, reserved))
        return hw_fail(err, -EINVAL, "the header %s is Hatchway's to set; leave it out", name);
    if (has(headers, name))
        return hw_fail(err, -EINVAL, "the header %.64s is given twice", name);
    if (!is_one_line(value))
        return hw_fail(err, -EINVAL, "the header %.64s holds a line break or a control character",
                       name);
    if (headers->count == HW_MAX_HEADERS || strlen(name) + strlen(value) > MAX_LINE)
        return hw_fail(err, -EINVAL, "a request takes at most %d headers, of %d bytes each",
                       HW_MAX_HEADERS, MAX_LINE);

    /* To libcurl "Name:" means no such header, and "Name;" an empty one. */
    value += strspn(value, " \t");
    char *line = *value ? hw_format("%s: %s", name, value) : hw_format("%s;", name);
    if (!line)
        return hw_fail_memory(err);
    headers->lines[headers->count++] = line;
    return 0;
}

int hw_headers_add_default(hw_headers *headers, const char *name, const char *value, hw_error *err)
{
    return has(headers, name) ? 0 : hw_headers_add(headers, name, value, err);
}
