/* IP addresses, and which of them belong to the public internet. Nothing here touches a network. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/* IPv4 is held in its IPv6-mapped form, so that both spellings are one address. */
typedef struct hw_address {
    uint8_t bytes[16];
} hw_address;

/* Only a dotted quad, or IPv6 without brackets or a zone. */
bool hw_address_parse(const char *text, hw_address *out);
/* False for a family other than IPv4 and IPv6. */
bool hw_address_of_socket(const struct sockaddr *socket_address, hw_address *out);

/* The one spelling of an address as a URL's host: "10.0.0.1", "[::1]". */
typedef struct hw_address_text {
    char text[48];
} hw_address_text;
hw_address_text hw_address_spell(const hw_address *address);

/* False for loopback, private, link-local, multicast and otherwise reserved addresses. */
bool hw_address_is_public(const hw_address *address);
