#include "config/jsonc.h"

#include <string.h>

#include "base/json/json.h"

#define SPACE " \t\r\n"
#define KEY_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_\""

static void blank(char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (text[i] != '\n' && text[i] != '\r')
            text[i] = ' ';
}

/* Of the comment at `text`; 0 if there is none, or it never ends. */
static size_t comment_size(const char *text)
{
    if (strncmp(text, "//", 2) == 0)
        return strcspn(text, "\r\n");
    const char *end = strncmp(text, "/*", 2) == 0 ? strstr(text + 2, "*/") : NULL;
    return end ? (size_t)(end + 2 - text) : 0;
}

/* Of the spaces and comments at `text`. */
static size_t gap_size(const char *text)
{
    size_t size = strspn(text, SPACE);
    for (size_t comment; (comment = comment_size(text + size));)
        size += comment + strspn(text + size + comment, SPACE);
    return size;
}

static size_t string_size(const char *text)
{
    size_t size = 1;
    while (text[size] && text[size] != '"')
        size += text[size] == '\\' && text[size + 1] ? 2 : 1;
    return size + (text[size] == '"');
}

/* Copies the container that opens at `text`, blanked, as far as it can be JSON. */
static void copy_blanked(const char *text, hw_buf *out)
{
    bool follows_value = false;
    for (size_t depth = 0; !out->failed && (depth > 0 || out->size == 0);) {
        const char *at = text + out->size;
        size_t gap = gap_size(at);
        if (!*at || (!gap && *at == '/') || depth > HW_JSON_MAX_DEPTH)
            return;
        size_t size = *at == '"' ? string_size(at) : 1;
        bool trails = *at == ',' && follows_value && strspn(at + 1 + gap_size(at + 1), "]}") > 0;
        hw_buf_add(out, at, gap ? gap : size);
        if ((gap || trails) && !out->failed)
            blank(out->data + (at - text), gap ? gap : size);
        follows_value = gap ? follows_value : !strchr("[{,", *at);
        depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
    }
}

/* In YAML only if that makes it JSON, for there a value such as https://host needs no quotes. */
static bool blank_container(char **text, bool is_json)
{
    HW_AUTO_BUF hw_buf copy = { 0 };
    HW_AUTO(hw_json) *value = NULL;
    if (**text != '{' && **text != '[')
        return false;
    copy_blanked(*text, &copy);
    bool fits =
        !copy.failed && (is_json || hw_json_parse(copy.data, copy.size, NULL, &value, NULL) == 0);
    if (fits)
        *text = mempcpy(*text, hw_buf_text(&copy), copy.size);
    return fits;
}

/* A member that was cut out of a larger object may have kept its comma. */
static char *blank_member(char *line)
{
    size_t key = strspn(line, KEY_CHARACTERS);
    if (key == 0 || line[key] != ':')
        return line;
    char *at = line + key + 1 + strspn(line + key + 1, SPACE);
    if (!blank_container(&at, false))
        return line;
    blank(at, *at == ',');
    at += strspn(at, " \t");
    blank(at, comment_size(at));
    return at;
}

void hw_jsonc_blank(char *text, bool is_json)
{
    size_t preamble = gap_size(text);
    char *at = text + preamble;
    if (*at == '{') {
        blank(text, preamble);
        if (blank_container(&at, is_json))
            blank(at, gap_size(at));
        return;
    }
    for (at = text; (at = strchr(blank_member(at), '\n')); at++)
        continue;
}
