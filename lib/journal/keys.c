#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

#include "base/os/fork.h"
#include "journal/keyring.h"

#define HASH_BYTES 32
#define PUBLIC_KEY_BYTES 32
#define SIGNATURE_BYTES 64

HW_DEFINE_CLEANUP(EVP_MAC, EVP_MAC_free)
HW_DEFINE_CLEANUP(EVP_MAC_CTX, EVP_MAC_CTX_free)
HW_DEFINE_CLEANUP(EVP_MD_CTX, EVP_MD_CTX_free)

int hw_keys_new(hw_keys **out, hw_error *err)
{
    hw_keys *keys = calloc(1, sizeof *keys);
    if (!keys)
        return hw_fail_memory(err);
    pthread_mutex_init(&keys->mutex, NULL);
    *out = keys;
    return 0;
}

void hw_keys_free(hw_keys *keys)
{
    if (!keys)
        return;
    EVP_MAC_CTX_free(keys->mac.keyed);
    EVP_MAC_CTX_free(keys->previous_mac.keyed);
    for (hw_derived_key *derived; (derived = keys->derived); free(derived)) {
        keys->derived = derived->next;
        EVP_MAC_CTX_free(derived->key.keyed);
    }
    EVP_MD_CTX_free(keys->signer);
    EVP_PKEY_free(keys->signing.key);
    for (size_t i = 0; i < keys->known_count; i++)
        EVP_PKEY_free(keys->known[i].key);
    free(keys->known);
    free(keys);
}

const char *hw_keys_mac_id(const hw_keys *keys)
{
    return keys->mac.keyed ? keys->mac.id.hex : NULL;
}

const char *hw_keys_signing_id(const hw_keys *keys)
{
    return keys->signing.key ? keys->signing.id.hex : NULL;
}

static hw_key_id id_of(const hw_digest *digest)
{
    hw_key_id id = { "" };
    memcpy(id.hex, digest->hex, sizeof id.hex - 1);
    return id;
}

/* ---- HMAC ---- */

static int compute_mac(const hw_mac_key *key, const void *data, size_t size, hw_digest *out,
                       hw_error *err)
{
    unsigned char bytes[HASH_BYTES];
    size_t written = 0;
    HW_AUTO(EVP_MAC_CTX) *context = key->keyed ? EVP_MAC_CTX_dup(key->keyed) : NULL;
    if (!context || !EVP_MAC_update(context, data, size) ||
        !EVP_MAC_final(context, bytes, &written, sizeof bytes))
        return hw_fail(err, -EIO, "OpenSSL cannot compute HMAC-SHA-256");
    hw_hex_encode(bytes, sizeof bytes, out->hex);
    return 0;
}

int hw_mac_key_init(hw_mac_key *key, const void *secret, size_t size, hw_error *err)
{
    const OSSL_PARAM parameters[] = {
        OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", strlen("SHA256")),
        OSSL_PARAM_END,
    };
    HW_AUTO(EVP_MAC) *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    HW_AUTO(EVP_MAC_CTX) *context = hmac ? EVP_MAC_CTX_new(hmac) : NULL;
    if (!context || !EVP_MAC_init(context, secret, size, parameters))
        return hw_fail(err, -EIO, "OpenSSL cannot compute HMAC-SHA-256");
    hw_digest name;
    int rc = compute_mac(&(hw_mac_key){ .keyed = context }, "id", strlen("id"), &name, err);
    if (rc == 0)
        *key = (hw_mac_key){ id_of(&name), HW_TAKE(context) };
    return rc;
}

int hw_keys_mac(const hw_keys *keys, const void *data, size_t size, hw_digest *out, hw_error *err)
{
    return compute_mac(&keys->mac, data, size, out, err);
}

static int derive(const hw_keys *keys, const char *purpose, hw_mac_key *out, hw_error *err)
{
    /* Records and heads start with a brace, so no published MAC is ever a derived key. */
    HW_AUTO_FREE char *label = hw_format("purpose:%s", purpose);
    hw_digest secret;
    int rc = label ? hw_keys_mac(keys, label, strlen(label), &secret, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    HW_AUTO(EVP_MAC_CTX) *context = EVP_MAC_CTX_dup(keys->mac.keyed);
    bool keyed =
        context && EVP_MAC_init(context, (unsigned char *)secret.hex, sizeof secret.hex - 1, NULL);
    explicit_bzero(&secret, sizeof secret);
    if (!keyed)
        return hw_fail(err, -EIO, "OpenSSL cannot compute HMAC-SHA-256");
    *out = (hw_mac_key){ .keyed = HW_TAKE(context) };
    return 0;
}

static int find_derived(hw_keys *keys, const char *purpose, const hw_mac_key **out, hw_error *err)
{
    HW_LOCK(&keys->mutex);
    for (const hw_derived_key *known = keys->derived; known; known = known->next) {
        if (strcmp(known->purpose, purpose) == 0) {
            *out = &known->key;
            return 0;
        }
    }
    size_t size = strlen(purpose) + 1;
    HW_AUTO_FREE hw_derived_key *fresh = malloc(sizeof *fresh + size);
    int rc = fresh ? derive(keys, purpose, &fresh->key, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    memcpy(fresh->purpose, purpose, size);
    fresh->next = keys->derived;
    keys->derived = HW_TAKE(fresh);
    *out = &keys->derived->key;
    return 0;
}

int hw_keys_mac_for(hw_keys *keys, const char *purpose, const void *data, size_t size,
                    hw_digest *out, hw_error *err)
{
    const hw_mac_key *key = NULL;
    int rc = find_derived(keys, purpose, &key, err);
    return rc < 0 ? rc : compute_mac(key, data, size, out, err);
}

hw_proof hw_keys_check_mac(const hw_keys *keys, const char *id, const void *data, size_t size,
                           const char *hex)
{
    const hw_mac_key *key = strcmp(keys->mac.id.hex, id) == 0 ? &keys->mac : &keys->previous_mac;
    if (!key->keyed || strcmp(key->id.hex, id) != 0)
        return HW_PROOF_NO_KEY;
    hw_digest expected;
    bool good = compute_mac(key, data, size, &expected, NULL) == 0 &&
                CRYPTO_memcmp(expected.hex, hex, sizeof expected.hex - 1) == 0;
    return good ? HW_PROOF_GOOD : HW_PROOF_BAD;
}

/* ---- Ed25519 ---- */

static int seal_key_init(hw_seal_key *out, EVP_PKEY *key, hw_error *err)
{
    unsigned char bytes[PUBLIC_KEY_BYTES];
    size_t size = sizeof bytes;
    if (!EVP_PKEY_is_a(key, "ED25519") || !EVP_PKEY_get_raw_public_key(key, bytes, &size))
        return hw_fail(err, -EINVAL, "the key is not Ed25519");
    hw_digest digest;
    int rc = hw_sha256(bytes, size, &digest, err);
    if (rc < 0)
        return rc;
    if (!EVP_PKEY_up_ref(key))
        return hw_fail_memory(err);
    *out = (hw_seal_key){ id_of(&digest), key };
    return 0;
}

static EVP_PKEY *find_public(const hw_keys *keys, const char *id)
{
    for (size_t i = 0; i < keys->known_count; i++)
        if (strcmp(keys->known[i].id.hex, id) == 0)
            return keys->known[i].key;
    return NULL;
}

int hw_keys_add_public(hw_keys *keys, EVP_PKEY *key, hw_error *err)
{
    hw_seal_key *known = reallocarray(keys->known, keys->known_count + 1, sizeof *known);
    if (!known)
        return hw_fail_memory(err);
    keys->known = known;
    hw_seal_key added;
    int rc = seal_key_init(&added, key, err);
    if (rc < 0)
        return rc;
    if (find_public(keys, added.id.hex))
        EVP_PKEY_free(added.key);
    else
        known[keys->known_count++] = added;
    return 0;
}

int hw_keys_set_signing(hw_keys *keys, EVP_PKEY *key, hw_error *err)
{
    int rc = seal_key_init(&keys->signing, key, err);
    if (rc < 0)
        return rc;
    keys->signer = EVP_MD_CTX_new();
    if (!keys->signer || EVP_DigestSignInit(keys->signer, NULL, NULL, NULL, key) != 1)
        return hw_fail(err, -EIO, "OpenSSL cannot sign with Ed25519");
    return hw_keys_add_public(keys, key, err);
}

int hw_keys_sign(const hw_keys *keys, const void *data, size_t size, hw_signature *out,
                 hw_error *err)
{
    unsigned char bytes[SIGNATURE_BYTES];
    size_t written = sizeof bytes;
    HW_DELAY_FORKS; /* this takes OpenSSL's locks, which a child would find taken */
    HW_AUTO(EVP_MD_CTX) *context = EVP_MD_CTX_new();
    if (!context || EVP_MD_CTX_copy_ex(context, keys->signer) != 1 ||
        EVP_DigestSign(context, bytes, &written, data, size) != 1)
        return hw_fail(err, -EIO, "OpenSSL cannot sign with Ed25519");
    hw_hex_encode(bytes, sizeof bytes, out->hex);
    return 0;
}

/* Lower case only: a signature has one spelling, so that no byte of a line can change unseen. */
static bool decode_signature(const char *hex, unsigned char *out)
{
    hw_signature text = { "" };
    memcpy(text.hex, hex, sizeof text.hex - 1);
    return strspn(text.hex, "0123456789abcdef") == sizeof text.hex - 1 &&
           OPENSSL_hexstr2buf_ex(out, SIGNATURE_BYTES, NULL, text.hex, '\0') == 1;
}

hw_proof hw_keys_check_signature(const hw_keys *keys, const char *id, const void *data, size_t size,
                                 const char *hex)
{
    EVP_PKEY *key = find_public(keys, id);
    if (!key)
        return HW_PROOF_NO_KEY;
    unsigned char bytes[SIGNATURE_BYTES];
    HW_DELAY_FORKS;
    HW_AUTO(EVP_MD_CTX) *context = EVP_MD_CTX_new();
    if (context && decode_signature(hex, bytes) &&
        EVP_DigestVerifyInit(context, NULL, NULL, NULL, key) == 1 &&
        EVP_DigestVerify(context, bytes, sizeof bytes, data, size) == 1)
        return HW_PROOF_GOOD;
    ERR_clear_error();
    return HW_PROOF_BAD;
}

void hw_public_key_write(const EVP_PKEY *key, hw_buf *out)
{
    HW_DELAY_FORKS;
    HW_AUTO(BIO) *pem = BIO_new(BIO_s_mem());
    char *text = NULL;
    long size = pem && PEM_write_bio_PUBKEY(pem, key) ? BIO_get_mem_data(pem, &text) : 0;
    if (size > 0)
        hw_buf_add(out, text, (size_t)size);
    else
        out->failed = true;
}

void hw_keys_write_public(const hw_keys *keys, hw_buf *out)
{
    for (size_t i = 0; i < keys->known_count; i++)
        hw_public_key_write(keys->known[i].key, out);
}
