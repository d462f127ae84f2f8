/* Private to the keys module: keys.c computes with them, and key_files.c finds and makes them. */
#pragma once

#include <openssl/evp.h>

#include "journal/keys.h"

#define HW_MAC_KEY_BYTES 32

HW_DEFINE_CLEANUP(EVP_PKEY, EVP_PKEY_free)
HW_DEFINE_CLEANUP(BIO, BIO_free)

typedef struct hw_mac_key {
    hw_key_id id;
    EVP_MAC_CTX *keyed; /* copied for each use, which saves the key schedule */
} hw_mac_key;

typedef struct hw_seal_key {
    hw_key_id id;
    EVP_PKEY *key;
} hw_seal_key;

/* Derived from `mac` when it is first needed: that costs as much as two uses of it. */
typedef struct hw_derived_key {
    struct hw_derived_key *next;
    hw_mac_key key;
    char purpose[];
} hw_derived_key;

struct hw_keys {
    hw_mac_key mac;
    pthread_mutex_t mutex; /* guards `derived` */
    hw_derived_key *derived;
    hw_mac_key previous_mac;
    hw_seal_key signing;
    EVP_MD_CTX *signer; /* set up with that key, and copied for each use */
    hw_seal_key *known; /* whose signatures can be checked */
    size_t known_count;
};

int hw_mac_key_init(hw_mac_key *key, const void *secret, size_t size, hw_error *err);

/* Each takes a reference of its own. -EINVAL unless `key` is Ed25519. */
int hw_keys_set_signing(hw_keys *keys, EVP_PKEY *key, hw_error *err);
int hw_keys_add_public(hw_keys *keys, EVP_PKEY *key, hw_error *err);

void hw_public_key_write(const EVP_PKEY *key, hw_buf *out);
