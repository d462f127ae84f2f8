/* URLs in one spelling, so that what is checked is what libcurl is given. No error quotes one. */
#pragma once

#include "base/buf.h"

#define HW_URL_MAX_SIZE 65536

/* A name in lower case with no final dot, or an address as hw_address_spell() has it. */
typedef struct hw_host {
    char text[256];
    bool is_address;
} hw_host;

/* False for anything else, such as a name that a resolver might take for a number. */
bool hw_host_parse(const char *text, size_t size, hw_host *out);

typedef struct hw_origin {
    bool tls;
    hw_host host;
    int port;
} hw_origin;

bool hw_origin_equal(const hw_origin *a, const hw_origin *b);

typedef struct hw_url {
    hw_origin origin;
    hw_buf text; /* put together again from the parts, less any fragment */
} hw_url;

void hw_url_clear(hw_url *url);
#define HW_AUTO_URL __attribute__((cleanup(hw_url_clear)))

/* http or https, with no user name. `base` is NULL, or the URL that `text` may be relative to. */
int hw_url_parse(const char *text, const hw_url *base, hw_url *out, hw_error *err);

/* Whether the path has a segment "." or "..", even for a server that decodes before it splits. */
bool hw_url_climbs(const char *url);

/* The byte that "%XX" at `text` stands for, or -1. */
int hw_url_escaped_byte(const char *text);
