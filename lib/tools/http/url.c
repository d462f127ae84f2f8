#include "tools/http/url.h"

#include <curl/curl.h>
#include <stdio.h>
#include <string.h>

#include "base/c_locale.h"
#include "base/cleanup.h"

#define DIGITS "0123456789"
#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyz-_" DIGITS

HW_DEFINE_CLEANUP(CURLU, curl_url_cleanup)

static bool is_name(const char *text)
{
    for (;;) {
        size_t size = strspn(text, LABEL_CHARACTERS);
        if (size == 0 || (text[size] && text[size] != '.'))
            return false;
        /* Resolvers read 127.1, 2130706433 and 0x7f000001 as addresses. */
        if (!text[size])
            return strspn(text, DIGITS) < size && strncmp(text, "0x", 2) != 0;
        text += size + 1;
    }
}

bool hw_host_parse(const char *text, size_t size, hw_host *out)
{
    bool bracketed = size > 2 && text[0] == '[' && text[size - 1] == ']';
    if (bracketed) {
        text++;
        size -= 2;
    } else if (size > 0 && text[size - 1] == '.') {
        size--;
    }
    if (size >= sizeof out->text)
        return false;
    *out = (hw_host){ 0 };
    for (size_t i = 0; i < size; i++)
        out->text[i] = hw_ascii_lower(text[i]);

    hw_address address;
    out->is_address = hw_address_parse(out->text, &address);
    if (out->is_address)
        (void)snprintf(out->text, sizeof out->text, "%s", hw_address_spell(&address).text);
    return out->is_address || (!bracketed && is_name(out->text));
}

bool hw_origin_equal(const hw_origin *a, const hw_origin *b)
{
    return a->tls == b->tls && a->port == b->port && strcmp(a->host.text, b->host.text) == 0;
}

void hw_url_clear(hw_url *url)
{
    hw_buf_clear(&url->text);
}

/* Encodes only spaces and what is not ASCII, as the text is already part of a URL. */
static void add_literal(hw_buf *out, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        unsigned char c = (unsigned char)text[i];
        if (c == ' ' || c >= 0x80)
            hw_buf_printf(out, "%%%02X", c);
        else
            hw_buf_add_char(out, text[i]);
    }
}

/* Appends `mark` and the part, if the URL has it. */
static bool add_part(hw_buf *out, CURLU *parsed, CURLUPart which, const char *mark)
{
    char *part = NULL;
    CURLUcode code = curl_url_get(parsed, which, &part, CURLU_DEFAULT_PORT);
    out->failed |= code == CURLUE_OUT_OF_MEMORY;
    if (code == CURLUE_OK)
        hw_buf_printf(out, "%s%s", mark, part);
    curl_free(part);
    return code == CURLUE_OK;
}

static int read_origin(CURLU *parsed, hw_origin *out, hw_error *err)
{
    HW_AUTO_BUF hw_buf scheme = { 0 };
    HW_AUTO_BUF hw_buf host = { 0 };
    HW_AUTO_BUF hw_buf port = { 0 };
    (void)add_part(&scheme, parsed, CURLUPART_SCHEME, "");
    (void)add_part(&host, parsed, CURLUPART_HOST, "");
    (void)add_part(&host, parsed, CURLUPART_ZONEID, "%");
    (void)add_part(&port, parsed, CURLUPART_PORT, "");
    out->tls = strcmp(hw_buf_text(&scheme), "https") == 0;
    out->port = (int)strtol(hw_buf_text(&port), NULL, 10);
    if (!out->tls && strcmp(hw_buf_text(&scheme), "http") != 0)
        return hw_fail(err, -EINVAL, "the URL must start with http:// or https://");
    if (!hw_host_parse(hw_buf_text(&host), host.size, &out->host))
        return hw_fail(err, -EINVAL,
                       "the URL's host must be an address, or a name in ASCII (xn-- for others)");
    return out->port > 0 ? 0 : hw_fail(err, -EINVAL, "the URL's port must be from 1 to 65535");
}

static int load(CURLU *parsed, const char *text, const hw_url *base, hw_error *err)
{
    if (strlen(text) > HW_URL_MAX_SIZE)
        return hw_fail(err, -EINVAL, "the URL is over %d bytes long", HW_URL_MAX_SIZE);
    HW_AUTO_BUF hw_buf encoded = { 0 };
    add_literal(&encoded, text, strlen(text));
    if (encoded.failed || (base && curl_url_set(parsed, CURLUPART_URL, base->text.data, 0)))
        return hw_fail_memory(err);
    CURLUcode code =
        curl_url_set(parsed, CURLUPART_URL, hw_buf_text(&encoded), CURLU_DISALLOW_USER);
    if (code == CURLUE_USER_NOT_ALLOWED)
        return hw_fail(err, -EINVAL,
                       "the URL must not hold a user name; send an Authorization header");
    if (code == CURLUE_BAD_SCHEME || code == CURLUE_UNSUPPORTED_SCHEME)
        return hw_fail(err, -EINVAL, "the URL must start with http:// or https://");
    return code ? hw_fail(err, -EINVAL, "the URL is malformed (%s)", curl_url_strerror(code)) : 0;
}

int hw_url_parse(const char *text, const hw_url *base, hw_url *out, hw_error *err)
{
    HW_AUTO(CURLU) *parsed = curl_url();
    int rc = parsed ? load(parsed, text, base, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = read_origin(parsed, &out->origin, err);
    if (rc < 0)
        return rc;
    const hw_origin *origin = &out->origin;
    hw_buf_printf(&out->text, "%s://%s", origin->tls ? "https" : "http", origin->host.text);
    if (origin->port != (origin->tls ? 443 : 80))
        hw_buf_printf(&out->text, ":%d", origin->port);
    (void)add_part(&out->text, parsed, CURLUPART_PATH, "");
    (void)add_part(&out->text, parsed, CURLUPART_QUERY, "?");
    return out->text.failed ? hw_fail_memory(err) : 0;
}

/* The byte that "%XX" at `text` stands for, or -1. */
static int url_escaped_byte(const char *text)
{
    static const char hex[] = DIGITS "abcdefABCDEF";
    if (text[0] != '%' || !text[1] || !text[2] || !strchr(hex, text[1]) || !strchr(hex, text[2]))
        return -1;
    return (int)strtol((char[]){ text[1], text[2], '\0' }, NULL, 16);
}

bool hw_url_climbs(const char *url)
{
    const char *end = url + strcspn(url, "?#");
    size_t dots = 0;
    bool only_dots = true;
    while (url <= end) {
        int escaped = url < end ? url_escaped_byte(url) : '/';
        int c = escaped < 0 ? *url : escaped;
        url += escaped < 0 || url == end ? 1 : 3;
        /* Some servers split at a backslash, and some end a segment at ';' or a zero byte. */
        bool splits = c == '/' || c == '\\';
        if ((splits || c == ';' || c == '\0') && only_dots && (dots == 1 || dots == 2))
            return true;
        dots = splits ? 0 : dots + (c == '.');
        only_dots = splits || (only_dots && c == '.');
    }
    return false;
}
