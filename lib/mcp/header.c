#include "mcp/header.h"

#include <string.h>

#include "base/digest.h"
#include "base/json/json.h"

#define OPENING "=?base64?"
#define CLOSING "?="

static bool is_wrapped(const char *text)
{
    size_t size = strlen(text);
    return size >= strlen(OPENING CLOSING) && strncmp(text, OPENING, strlen(OPENING)) == 0 &&
           strcmp(text + size - strlen(CLOSING), CLOSING) == 0;
}

/* Not the empty string, because libcurl leaves out a header that has no value. */
static bool is_plain(const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if (*c < ' ' || *c > '~')
            return false;
    return *text && *text != ' ' && text[strlen(text) - 1] != ' ' && !is_wrapped(text);
}

void hw_mcp_header_encode(hw_buf *out, const char *text)
{
    if (is_plain(text)) {
        hw_buf_add_text(out, text);
        return;
    }
    HW_AUTO_BUF hw_buf bytes = { 0 };
    hw_json_text_bytes(&bytes, text);
    hw_buf_add_text(out, OPENING);
    hw_base64_encode(out, hw_buf_text(&bytes), bytes.size);
    hw_buf_add_text(out, CLOSING);
    out->failed |= bytes.failed;
}

bool hw_mcp_header_decode(hw_buf *out, const char *value)
{
    if (!is_wrapped(value)) {
        hw_buf_add_text(out, value);
        return !out->failed;
    }
    HW_AUTO_FREE char *inner =
        strndup(value + strlen(OPENING), strlen(value) - strlen(OPENING CLOSING));
    return inner && hw_base64_decode(out, inner);
}
