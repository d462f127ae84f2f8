#include "base/http/signature.h"

#include <string.h>

#include "base/digest.h"

#define SECRET_PREFIX "whsec_"
#define TOLERANCE_S 300
#define LONGEST_TIMESTAMP 12

const char *hw_webhook_key_text(const char *secret)
{
    size_t size = strlen(SECRET_PREFIX);
    return strncmp(secret, SECRET_PREFIX, size) == 0 ? secret + size : secret;
}

static int read_key(const char *secret, hw_buf *key, hw_error *err)
{
    if (hw_base64_decode(key, hw_webhook_key_text(secret)) && key->size > 0)
        return 0;
    return hw_fail(err, -EINVAL,
                   "must be whsec_ and then a key in base64; `openssl rand -base64 32` makes one");
}

int hw_webhook_check_secret(const char *secret, hw_error *err)
{
    HW_AUTO_SECRET hw_buf key = { 0 };
    return read_key(secret, &key, err);
}

int hw_webhook_sign(const char *secret, const hw_webhook_message *message, hw_buf *out,
                    hw_error *err)
{
    HW_AUTO_SECRET hw_buf key = { 0 };
    int rc = read_key(secret, &key, err);
    if (rc < 0)
        return rc;

    HW_AUTO_BUF hw_buf content = { 0 };
    hw_buf_printf(&content, "%s.%s.", message->id, message->timestamp);
    hw_buf_add(&content, message->body, message->body_size);
    hw_mac mac;
    rc = content.failed ? hw_fail_memory(err)
                        : hw_hmac_sha256(key.data, key.size, content.data, content.size, &mac, err);
    if (rc < 0)
        return rc;
    hw_buf_add_text(out, "v1,");
    hw_base64_encode(out, mac.bytes, sizeof mac.bytes);
    return out->failed ? hw_fail_memory(err) : 0;
}

static bool is_among(const hw_buf *expected, const char *signatures)
{
    for (size_t size = 0; *signatures; signatures += size + (signatures[size] == ' ')) {
        size = strcspn(signatures, " ");
        if (size == expected->size && hw_secrets_equal(signatures, expected->data, size))
            return true;
    }
    return false;
}

int hw_webhook_verify(const char *secret, const hw_webhook_message *message, const char *signatures,
                      int64_t now_s, hw_error *err)
{
    HW_AUTO_BUF hw_buf expected = { 0 };
    int rc = hw_webhook_sign(secret, message, &expected, err);
    if (rc < 0)
        return rc;
    if (!is_among(&expected, signatures))
        return hw_fail(err, -EBADMSG, "its signature does not match approval.handler.secret");

    size_t digits = strspn(message->timestamp, "0123456789");
    if (digits == 0 || digits > LONGEST_TIMESTAMP || message->timestamp[digits] != '\0')
        return hw_fail(err, -EBADMSG, "its timestamp is not in whole seconds");
    if (llabs(strtoll(message->timestamp, NULL, 10) - now_s) > TOLERANCE_S)
        return hw_fail(err, -EBADMSG,
                       "its timestamp is more than 5 minutes from this host's clock");
    return 0;
}
