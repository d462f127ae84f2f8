#include <ctype.h>
#include <string.h>

#include "server/mcp/files.h"

#define FILES "/files/"
#define MOST_DIGITS 18

void mcp_uri_clear(mcp_uri *uri)
{
    free(HW_TAKE(uri->path));
}

hw_json *mcp_uri_new(const char *run_id, const char *path)
{
    HW_AUTO_BUF hw_buf uri = { 0 };
    hw_buf_printf(&uri, MCP_URI_START "%s" FILES, run_id);
    for (const unsigned char *c = (const unsigned char *)path; *c; c++)
        if ((*c < 0x80 && isalnum(*c)) || strchr("-._~/", *c))
            hw_buf_add_char(&uri, (char)*c);
        else
            hw_buf_printf(&uri, "%%%02X", *c);
    return hw_json_adopt_text(hw_buf_take(&uri));
}

/* NULL for a malformed escape, or one that stands for a NUL. */
static char *unescape(const char *text, size_t size)
{
    HW_AUTO_BUF hw_buf out = { 0 };
    for (size_t i = 0; i < size; i++) {
        if (text[i] != '%') {
            hw_buf_add_char(&out, text[i]);
            continue;
        }
        if (size - i < 3 || strspn(text + i + 1, "0123456789abcdefABCDEF") < 2)
            return NULL;
        long byte = strtol((const char[]){ text[i + 1], text[i + 2], '\0' }, NULL, 16);
        if (byte == 0)
            return NULL;
        hw_buf_add_char(&out, (char)byte);
        i += 2;
    }
    return hw_buf_take(&out);
}

char *mcp_uri_file_name(const char *text)
{
    size_t end = strcspn(text, "?#");
    const char *slash = memrchr(text, '/', end);
    const char *name = slash ? slash + 1 : text;
    return unescape(name, (size_t)(text + end - name));
}

/* Moves `*at` past `name=DIGITS`, if that is next and `*out` has not been set. */
static bool take_number(const char **at, const char *name, int64_t *out)
{
    size_t size = strlen(name);
    if (*out >= 0 || strncmp(*at, name, size) != 0 || (*at)[size] != '=')
        return false;
    const char *digits = *at + size + 1;
    size_t count = strspn(digits, "0123456789");
    if (count == 0 || count > MOST_DIGITS || (digits[count] && digits[count] != '&'))
        return false;
    *out = strtoll(digits, NULL, 10);
    *at = digits + count;
    return true;
}

int mcp_uri_parse(const char *text, mcp_uri *out, hw_error *err)
{
    MCP_AUTO_URI mcp_uri uri = { .offset = -1, .length = -1 };
    size_t id_size = sizeof uri.run_id.text - 1;
    const char *at = strncmp(text, MCP_URI_START, strlen(MCP_URI_START)) == 0
                         ? text + strlen(MCP_URI_START)
                         : "";
    if (strspn(at, "0123456789abcdef") == id_size &&
        strncmp(at + id_size, FILES, strlen(FILES)) == 0) {
        memcpy(uri.run_id.text, at, id_size);
        at += id_size + strlen(FILES);
        uri.path = unescape(at, strcspn(at, "?"));
    }
    if (!uri.path)
        return hw_fail(err, -ENOENT,
                       "this is not the URI of a run's file, " MCP_URI_START "RUN_ID" FILES "PATH");
    for (at += strcspn(at, "?"); *at; uri.is_part = true) {
        at++;
        if (!take_number(&at, "offset", &uri.offset) && !take_number(&at, "length", &uri.length))
            return hw_fail(err, -EINVAL, "the URI's query may have offset and length, in bytes");
    }
    uri.offset = uri.offset < 0 ? 0 : uri.offset;
    *out = uri;
    uri.path = NULL;
    return 0;
}
