/* Signatures by the Standard Webhooks scheme, version 1: HMAC-SHA256 of "id.timestamp.body". */
#pragma once

#include <stdint.h>

#include "base/buf.h"

typedef struct hw_webhook_message {
    const char *id;
    const char *timestamp; /* seconds since the Unix epoch */
    const char *body;
    size_t body_size;
} hw_webhook_message;

/* What follows "whsec_": the key, in base64. */
const char *hw_webhook_key_text(const char *secret);
int hw_webhook_check_secret(const char *secret, hw_error *err);

/* Appends "v1,BASE64". */
int hw_webhook_sign(const char *secret, const hw_webhook_message *message, hw_buf *out,
                    hw_error *err);

/* Fails unless one of the space-separated `signatures` holds, and the message is fresh. */
int hw_webhook_verify(const char *secret, const hw_webhook_message *message, const char *signatures,
                      int64_t now_s, hw_error *err);
