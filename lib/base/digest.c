#include "base/digest.h"

#include <limits.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>
#include <sys/random.h>

#include "base/fork.h"

struct hw_hasher {
    EVP_MD_CTX *context;
    bool failed;
};

/* Found once and never changed: to look it up costs more than to hash a record. */
static EVP_MD *sha256;

static void find_sha256(void)
{
    HW_DELAY_FORKS; /* a lookup takes OpenSSL's locks, which a child would find taken */
    sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
}

int hw_hasher_new(hw_hasher **out, hw_error *err)
{
    HW_AUTO(hw_hasher) *hasher = calloc(1, sizeof *hasher);
    if (!hasher)
        return hw_fail_memory(err);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_sha256);
    hasher->context = EVP_MD_CTX_new();
    if (!sha256 || !hasher->context || !EVP_DigestInit_ex(hasher->context, sha256, NULL))
        return hw_fail(err, -EIO, "OpenSSL cannot compute SHA-256");
    *out = HW_TAKE(hasher);
    return 0;
}

void hw_hasher_add(hw_hasher *hasher, const void *data, size_t size)
{
    if (!EVP_DigestUpdate(hasher->context, data, size))
        hasher->failed = true;
}

int hw_hasher_finish(hw_hasher *hasher, hw_digest *out, hw_error *err)
{
    unsigned char bytes[SHA256_DIGEST_LENGTH];
    if (hasher->failed || !EVP_DigestFinal_ex(hasher->context, bytes, NULL))
        return hw_fail(err, -EIO, "OpenSSL cannot compute SHA-256");
    hw_hex_encode(bytes, sizeof bytes, out->hex);
    return 0;
}

void hw_hasher_free(hw_hasher *hasher)
{
    if (hasher)
        EVP_MD_CTX_free(hasher->context);
    free(hasher);
}

int hw_sha256(const void *data, size_t size, hw_digest *out, hw_error *err)
{
    HW_AUTO(hw_hasher) *hasher = NULL;
    int rc = hw_hasher_new(&hasher, err);
    if (rc < 0)
        return rc;
    hw_hasher_add(hasher, data, size);
    return hw_hasher_finish(hasher, out, err);
}

int hw_hmac_sha256(const void *key, size_t key_size, const void *data, size_t size, hw_mac *out,
                   hw_error *err)
{
    HW_DELAY_FORKS;
    if (!EVP_Q_mac(NULL, "HMAC", NULL, "SHA256", NULL, key, key_size, data, size, out->bytes,
                   sizeof out->bytes, NULL))
        return hw_fail(err, -EIO, "OpenSSL cannot compute an HMAC");
    return 0;
}

bool hw_secrets_equal(const void *a, const void *b, size_t size)
{
    return CRYPTO_memcmp(a, b, size) == 0;
}

int hw_random(void *out, size_t size, hw_error *err)
{
    return getentropy(out, size) < 0 ? hw_fail_errno(err, "read random bytes") : 0;
}

int hw_id_new(hw_id *out, hw_error *err)
{
    unsigned char bytes[sizeof out->text / 2];
    int rc = hw_random(bytes, sizeof bytes, err);
    if (rc == 0)
        hw_hex_encode(bytes, sizeof bytes, out->text);
    return rc;
}

void hw_hex_encode(const void *data, size_t size, char *out)
{
    static const char digits[] = "0123456789abcdef";
    const unsigned char *bytes = data;
    for (size_t i = 0; i < size; i++) {
        *out++ = digits[bytes[i] >> 4];
        *out++ = digits[bytes[i] & 15];
    }
    *out = '\0';
}

void hw_base64_encode(hw_buf *out, const void *data, size_t size)
{
    out->failed |= size > INT_MAX / 2;
    char *room = hw_buf_reserve(out, (size + 2) / 3 * 4);
    if (room)
        hw_buf_resize(out,
                      out->size + (size_t)EVP_EncodeBlock((unsigned char *)room, data, (int)size));
}

bool hw_base64_decode(hw_buf *out, const char *text)
{
    size_t size = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
    size_t padding = strspn(text + size, "=");
    if (text[size + padding] != '\0' || size % 4 == 1 || padding > (4 - size % 4) % 4)
        return false;
    /* OpenSSL takes whole groups only, and counts their padding as bytes. */
    size_t whole = size - size % 4;
    unsigned char last[] = "AAAA";
    memcpy(last, text + whole, size % 4);
    unsigned char *room = size > INT_MAX ? NULL : (void *)hw_buf_reserve(out, whole / 4 * 3 + 3);
    if (!room || EVP_DecodeBlock(room, (const unsigned char *)text, (int)whole) < 0 ||
        EVP_DecodeBlock(room + whole / 4 * 3, last, 4) < 0)
        return false;
    hw_buf_resize(out, out->size + size * 3 / 4);
    return !out->failed;
}

bool hw_base64_decode_lines(hw_buf *out, const char *text)
{
    HW_AUTO_SECRET hw_buf joined = { 0 };
    (void)hw_buf_reserve(&joined, strlen(text)); /* growing would leave copies behind */
    for (; *text; text++)
        if (*text != '\r' && *text != '\n')
            hw_buf_add_char(&joined, *text);
    return !joined.failed && hw_base64_decode(out, hw_buf_text(&joined));
}
