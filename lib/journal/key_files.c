#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

#include "base/os/c_locale.h"
#include "base/os/file.h"
#include "base/os/fork.h"
#include "journal/dir.h"
#include "journal/keyring.h"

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
    return hw_mac_key_init(key, secret->data, secret->size, err);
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
    return hw_keys_set_signing(keys, key, err);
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
    hw_public_key_write(keys->signing.key, &pem);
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
        rc = hw_keys_add_public(keys, key, err);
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
