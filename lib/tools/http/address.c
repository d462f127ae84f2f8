#include "tools/http/url.h"

#include <arpa/inet.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"

#define IPV4_OFFSET 12

typedef struct range {
    uint8_t prefix[16];
    unsigned bits;
} range;

static const range mapped = { { [10] = 0xff, 0xff }, 96 };
static const range nat64 = { { 0, 0x64, 0xff, 0x9b }, 96 };
static const range global_unicast = { { 0x20 }, 3 };

static const range reserved_ipv4[] = {
    { { 0 }, 8 },                 /* "this network", which Linux takes for this host */
    { { 10 }, 8 },                /* private */
    { { 100, 64 }, 10 },          /* shared by a carrier or an overlay */
    { { 127 }, 8 },               /* loopback */
    { { 168, 63, 129, 16 }, 32 }, /* Azure's host agent */
    { { 169, 254 }, 16 },         /* link-local, where clouds serve credentials */
    { { 172, 16 }, 12 },          /* private */
    { { 192, 0, 0 }, 24 },        /* protocol assignments */
    { { 192, 0, 2 }, 24 },        /* documentation */
    { { 192, 88, 99 }, 24 },      /* 6to4 relays */
    { { 192, 168 }, 16 },         /* private */
    { { 198, 18 }, 15 },          /* benchmarks */
    { { 198, 51, 100 }, 24 },     /* documentation */
    { { 203, 0, 113 }, 24 },      /* documentation */
    { { 224 }, 3 },               /* multicast, unassigned and broadcast */
};

/* Within global unicast; everything outside it is reserved anyway. */
static const range reserved_ipv6[] = {
    { { 0x20, 0x01 }, 23 },             /* protocol assignments, Teredo among them */
    { { 0x20, 0x01, 0x0d, 0xb8 }, 32 }, /* documentation */
    { { 0x20, 0x02 }, 16 },             /* 6to4, which wraps any IPv4 address */
    { { 0x3f, 0xff }, 20 },             /* documentation */
};

static bool is_within(const uint8_t *bytes, const range *r)
{
    unsigned whole = r->bits / 8;
    unsigned rest = r->bits % 8;
    return memcmp(bytes, r->prefix, whole) == 0 &&
           (rest == 0 || (bytes[whole] ^ r->prefix[whole]) >> (8 - rest) == 0);
}

static bool is_within_any(const uint8_t *bytes, const range *ranges, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (is_within(bytes, &ranges[i]))
            return true;
    return false;
}

bool hw_address_is_public(const hw_address *address)
{
    const uint8_t *bytes = address->bytes;
    if (is_within(bytes, &mapped) || is_within(bytes, &nat64))
        return !is_within_any(bytes + IPV4_OFFSET, reserved_ipv4, HW_COUNT(reserved_ipv4));
    return is_within(bytes, &global_unicast) &&
           !is_within_any(bytes, reserved_ipv6, HW_COUNT(reserved_ipv6));
}

bool hw_address_parse(const char *text, hw_address *out)
{
    memcpy(out->bytes, mapped.prefix, sizeof out->bytes);
    return inet_pton(AF_INET, text, out->bytes + IPV4_OFFSET) == 1 ||
           inet_pton(AF_INET6, text, out->bytes) == 1;
}

bool hw_address_of_socket(const struct sockaddr *socket_address, hw_address *out)
{
    const char *raw = (const char *)socket_address;
    memcpy(out->bytes, mapped.prefix, sizeof out->bytes);
    if (socket_address->sa_family == AF_INET)
        memcpy(out->bytes + IPV4_OFFSET, raw + offsetof(struct sockaddr_in, sin_addr), 4);
    else if (socket_address->sa_family == AF_INET6)
        memcpy(out->bytes, raw + offsetof(struct sockaddr_in6, sin6_addr), sizeof out->bytes);
    else
        return false;
    return true;
}

hw_address_text hw_address_spell(const hw_address *address)
{
    hw_address_text out = { "" };
    char bare[INET6_ADDRSTRLEN] = "";
    if (is_within(address->bytes, &mapped))
        (void)inet_ntop(AF_INET, address->bytes + IPV4_OFFSET, out.text, sizeof out.text);
    else if (inet_ntop(AF_INET6, address->bytes, bare, sizeof bare))
        (void)snprintf(out.text, sizeof out.text, "[%s]", bare);
    return out;
}
