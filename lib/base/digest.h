/* Hashes, random ids and their text forms. */
#pragma once

#include <stddef.h>

#include "base/buf.h"
#include "base/cleanup.h"

/* 32 bytes, as lower-case hexadecimal. */
typedef struct hw_digest {
    char hex[65];
} hw_digest;

int hw_sha256(const void *data, size_t size, hw_digest *out, hw_error *err);

/* The same in pieces. A failed piece fails hw_hasher_finish(). */
typedef struct hw_hasher hw_hasher;
int hw_hasher_new(hw_hasher **out, hw_error *err);
void hw_hasher_add(hw_hasher *hasher, const void *data, size_t size);
int hw_hasher_finish(hw_hasher *hasher, hw_digest *out, hw_error *err);
void hw_hasher_free(hw_hasher *hasher);
HW_DEFINE_CLEANUP(hw_hasher, hw_hasher_free)

typedef struct hw_mac {
    unsigned char bytes[32];
} hw_mac;

int hw_hmac_sha256(const void *key, size_t key_size, const void *data, size_t size, hw_mac *out,
                   hw_error *err);
/* Takes the same time wherever they differ. */
bool hw_secrets_equal(const void *a, const void *b, size_t size);

/* 64 random bits, as lower-case hexadecimal. */
typedef struct hw_id {
    char text[17];
} hw_id;

int hw_id_new(hw_id *out, hw_error *err);
int hw_random(void *out, size_t size, hw_error *err);

/* Writes 2 * size digits and a NUL. */
void hw_hex_encode(const void *data, size_t size, char *out);
void hw_base64_encode(hw_buf *out, const void *data, size_t size);
/* False if `text` is not base64, whose padding is optional, or if memory ran out. */
bool hw_base64_decode(hw_buf *out, const char *text);
/* The same, but passes over line breaks, as the Go programs do whose files we read. */
bool hw_base64_decode_lines(hw_buf *out, const char *text);
