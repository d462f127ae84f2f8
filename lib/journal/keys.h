/* The journal's keys. Once loaded they are only read, so any number of threads may share them. */
#pragma once

#include <openssl/evp.h>

#include "base/digest.h"

#define HW_PUBLIC_KEYS_FILE "public.pem" /* in an export */

typedef struct hw_keys hw_keys;

typedef struct hw_key_id {
    char hex[17];
} hw_key_id;

typedef struct hw_signature {
    char hex[129];
} hw_signature;

typedef enum hw_proof {
    HW_PROOF_NO_KEY,
    HW_PROOF_GOOD,
    HW_PROOF_BAD,
} hw_proof;

int hw_keys_new(hw_keys **out, hw_error *err);
void hw_keys_free(hw_keys *keys);
HW_DEFINE_CLEANUP(hw_keys, hw_keys_free)

/* Loads all that appending needs, making what is neither supplied nor there yet. */
int hw_keys_provide(hw_keys *keys, const char *dir, hw_error *err);

/* These only read. A key that was never made is no failure; a supplied one that is missing is. */
int hw_keys_load_mac(hw_keys *keys, const char *dir, hw_error *err);
int hw_keys_load_signing(hw_keys *keys, const char *dir, hw_error *err);
/* Every public key that a state folder has used, or that an export carries. */
int hw_keys_load_public(hw_keys *keys, const char *dir, hw_error *err);
int hw_keys_load_public_file(hw_keys *keys, const char *path, hw_error *err);

/* NULL without that key. */
const char *hw_keys_mac_id(const hw_keys *keys);
const char *hw_keys_signing_id(const hw_keys *keys);

int hw_keys_mac(const hw_keys *keys, const void *data, size_t size, hw_digest *out, hw_error *err);
/* The same under a key that is derived for `purpose`. */
int hw_keys_mac_for(hw_keys *keys, const char *purpose, const void *data, size_t size,
                    hw_digest *out, hw_error *err);
int hw_keys_sign(const hw_keys *keys, const void *data, size_t size, hw_signature *out,
                 hw_error *err);

/* `hex` has all its digits, and need not end in a NUL. What cannot be computed is bad. */
hw_proof hw_keys_check_mac(const hw_keys *keys, const char *id, const void *data, size_t size,
                           const char *hex);
hw_proof hw_keys_check_signature(const hw_keys *keys, const char *id, const void *data, size_t size,
                                 const char *hex);

/* Appends every public key as PEM, in the order of loading. */
void hw_keys_write_public(const hw_keys *keys, hw_buf *out);
