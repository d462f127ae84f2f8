#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

#include "base/fork.h"
#include "journal/keys.h"

#include "base/c_locale.h"
#include "base/os/file.h"
#include "journal/dir.h"
#include <fcntl.h>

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

static int mac_key_init(hw_mac_key *key, const void *secret, size_t size, hw_error *err)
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

static int keys_add_public(hw_keys *keys, EVP_PKEY *key, hw_error *err)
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

/* Takes a reference of its own, as the one above does. -EINVAL unless `key` is Ed25519. */
static int keys_set_signing(hw_keys *keys, EVP_PKEY *key, hw_error *err)
{
    int rc = seal_key_init(&keys->signing, key, err);
    if (rc < 0)
        return rc;
    keys->signer = EVP_MD_CTX_new();
    if (!keys->signer || EVP_DigestSignInit(keys->signer, NULL, NULL, NULL, key) != 1)
        return hw_fail(err, -EIO, "OpenSSL cannot sign with Ed25519");
    return keys_add_public(keys, key, err);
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

static void public_key_write(const EVP_PKEY *key, hw_buf *out)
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
        public_key_write(keys->known[i].key, out);
}

#define KEYS_FOLDER "keys"
#define MAX_SECRET_BYTES 8192
#define MAX_PUBLIC_BYTES (1024 * 1024)

typedef struct secret_kind {
    const char *variable; /* supplies its path */
    const char *file;     /* else it is this one in the state folder; NULL if there is none */
    int (*use)(hw_keys *keys, const hw_buf *secret, hw_error *err);
    int (*make)(const char *path, hw_error *err);
} secret_kind;

static int init_mac(hw_mac_key *key, const hw_buf *secret, hw_error *err)
{
    if (secret->size < HW_MAC_KEY_BYTES)
        return hw_fail(err, -EINVAL,
                       "a MAC key needs at least %d bytes; make one with `openssl rand %d`",
                       HW_MAC_KEY_BYTES, HW_MAC_KEY_BYTES);
    return mac_key_init(key, secret->data, secret->size, err);
}

static int use_mac(hw_keys *keys, const hw_buf *secret, hw_error *err)
{
    return init_mac(&keys->mac, secret, err);
}

static int use_previous_mac(hw_keys *keys, const hw_buf *secret, hw_error *err)
{
    return init_mac(&keys->previous_mac, secret, err);
}

static int make_mac(const char *path, hw_error *err)
{
    unsigned char secret[HW_MAC_KEY_BYTES];
    int rc = hw_random(secret, sizeof secret, err);
    if (rc == 0)
        rc = hw_file_replace(path, secret, sizeof secret, err);
    explicit_bzero(secret, sizeof secret);
    return rc;
}

static int use_signing(hw_keys *keys, const hw_buf *secret, hw_error *err)
{
    HW_AUTO(BIO) *pem = BIO_new_mem_buf(hw_buf_text(secret), (int)secret->size);
    /* Given a passphrase, even this empty one, OpenSSL never asks the terminal for it. */
    HW_AUTO(EVP_PKEY) *key = pem ? PEM_read_bio_PrivateKey(pem, NULL, NULL, "") : NULL;
    ERR_clear_error();
    if (!key || !EVP_PKEY_is_a(key, "ED25519"))
        return hw_fail(err, -EINVAL,
                       "it is not an unencrypted Ed25519 private key in PEM; "
                       "make one with `openssl genpkey -algorithm ed25519`");
    return keys_set_signing(keys, key, err);
}

static int make_signing(const char *path, hw_error *err)
{
    HW_DELAY_FORKS;
    HW_AUTO(EVP_PKEY) *key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
    HW_AUTO(BIO) *pem = BIO_new(BIO_s_secmem());
    if (!key || !pem || !PEM_write_bio_PrivateKey(pem, key, NULL, NULL, 0, NULL, NULL))
        return hw_fail(err, -EIO, "OpenSSL cannot make an Ed25519 key");
    char *text = NULL;
    long size = BIO_get_mem_data(pem, &text);
    return hw_file_replace(path, text, (size_t)size, err);
}

static const secret_kind mac_key = { "HATCHWAY_MAC_KEY", KEYS_FOLDER "/mac.key", use_mac,
                                     make_mac };
static const secret_kind previous_mac_key = { "HATCHWAY_PREVIOUS_MAC_KEY", NULL, use_previous_mac,
                                              NULL };
static const secret_kind signing_key = { "HATCHWAY_SIGNING_KEY", KEYS_FOLDER "/signing.pem",
                                         use_signing, make_signing };

static bool is_missing(const char *path)
{
    return access(path, F_OK) < 0 && errno == ENOENT;
}

static int read_secret(hw_keys *keys, const secret_kind *kind, const char *path, hw_error *err)
{
    HW_AUTO_BUF hw_buf secret = { 0 };
    /* Room for all reads at once, so that growing leaves no copy behind. */
    if (!hw_buf_reserve(&secret, 4 * MAX_SECRET_BYTES))
        return hw_fail_memory(err);
    int rc = hw_file_read(path, MAX_SECRET_BYTES, &secret, err);
    HW_DELAY_FORKS; /* this takes OpenSSL's locks, which a child would find taken */
    if (rc == 0 && (rc = kind->use(keys, &secret, err)) < 0)
        hw_error_prepend(err, "%s", path);
    explicit_bzero(secret.data, secret.size);
    return rc;
}

static int load_secret(hw_keys *keys, const secret_kind *kind, const char *dir, bool make,
                       hw_error *err)
{
    const char *supplied = getenv(kind->variable);
    if (supplied && *supplied) {
        int rc = read_secret(keys, kind, supplied, err);
        return rc < 0 ? hw_wrap(err, -EINVAL, "%s", kind->variable) : 0;
    }
    if (!kind->file)
        return 0;
    HW_AUTO_FREE char *path = hw_path_join(dir, kind->file);
    if (!path)
        return hw_fail_memory(err);
    if (!make && is_missing(path))
        return 0;
    int rc = is_missing(path) ? kind->make(path, err) : 0;
    return rc < 0 ? rc : read_secret(keys, kind, path, err);
}

static int load_macs(hw_keys *keys, const char *dir, bool make, hw_error *err)
{
    int rc = load_secret(keys, &mac_key, dir, make, err);
    return rc < 0 ? rc : load_secret(keys, &previous_mac_key, dir, false, err);
}

int hw_keys_load_mac(hw_keys *keys, const char *dir, hw_error *err)
{
    return load_macs(keys, dir, false, err);
}

int hw_keys_load_signing(hw_keys *keys, const char *dir, hw_error *err)
{
    return load_secret(keys, &signing_key, dir, false, err);
}

/* The public half stays in the folder for good: its seals outlive a change of key. */
static int publish(const hw_keys *keys, const char *folder, hw_error *err)
{
    HW_AUTO_FREE char *path = hw_format("%s/%s.pub", folder, keys->signing.id.hex);
    if (!path)
        return hw_fail_memory(err);
    if (!is_missing(path))
        return 0;
    HW_AUTO_BUF hw_buf pem = { 0 };
    public_key_write(keys->signing.key, &pem);
    return pem.failed ? hw_fail_memory(err) : hw_file_replace(path, pem.data, pem.size, err);
}

int hw_keys_provide(hw_keys *keys, const char *dir, hw_error *err)
{
    HW_AUTO_FREE char *path = hw_path_join(dir, KEYS_FOLDER);
    HW_AUTO_JOURNAL_DIR hw_journal_dir folder = HW_JOURNAL_DIR_INIT;
    HW_AUTO_JOURNAL_DIR_LOCK hw_journal_dir_lock lock = { 0 };
    int rc = path ? hw_dir_create(path, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = hw_journal_dir_open(&folder, path, err);
    /* Of processes that race for the first use, one makes the keys and the others read them. */
    if (rc == 0)
        rc = hw_journal_dir_lock_take(&lock, &folder, LOCK_EX, err);
    if (rc == 0)
        rc = load_macs(keys, dir, true, err);
    if (rc == 0)
        rc = load_secret(keys, &signing_key, dir, true, err);
    return rc < 0 ? rc : publish(keys, path, err);
}

int hw_keys_load_public_file(hw_keys *keys, const char *path, hw_error *err)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    int rc = hw_file_read(path, MAX_PUBLIC_BYTES, &text, err);
    if (rc < 0)
        return rc;
    HW_DELAY_FORKS;
    HW_AUTO(BIO) *pem = BIO_new_mem_buf(hw_buf_text(&text), (int)text.size);
    size_t count = 0;
    for (; pem && rc == 0; count++) {
        HW_AUTO(EVP_PKEY) *key = PEM_read_bio_PUBKEY(pem, NULL, NULL, "");
        if (!key)
            break;
        rc = keys_add_public(keys, key, err);
    }
    ERR_clear_error();
    if (count == 0)
        return hw_fail(err, -EINVAL, "%s holds no public key in PEM", path);
    return rc < 0 ? hw_wrap(err, rc, "%s", path) : 0;
}

typedef struct public_search {
    hw_keys *keys;
    const char *folder;
} public_search;

static int load_if_public(void *context, const char *name, hw_error *err)
{
    const public_search *search = context;
    if (hw_fnmatch("*.pub", name, 0) != 0)
        return 0;
    HW_AUTO_FREE char *path = hw_path_join(search->folder, name);
    return path ? hw_keys_load_public_file(search->keys, path, err) : hw_fail_memory(err);
}

int hw_keys_load_public(hw_keys *keys, const char *dir, hw_error *err)
{
    HW_AUTO_FREE char *bundle = hw_path_join(dir, HW_PUBLIC_KEYS_FILE);
    HW_AUTO_FREE char *path = hw_path_join(dir, KEYS_FOLDER);
    if (!bundle || !path)
        return hw_fail_memory(err);
    int rc = is_missing(bundle) ? 0 : hw_keys_load_public_file(keys, bundle, err);
    if (rc < 0 || is_missing(path))
        return rc;
    HW_AUTO_JOURNAL_DIR hw_journal_dir folder = HW_JOURNAL_DIR_INIT;
    rc = hw_journal_dir_open(&folder, path, err);
    return rc < 0
               ? rc
               : hw_journal_dir_each(&folder, load_if_public, &(public_search){ keys, path }, err);
}
