/* What a request may say. Nothing of a body reaches the library unless the table here names it. */
#pragma once

#include "lib/server/http/request.h"

typedef enum http_purpose {
    HTTP_FOR_RUN = 1 << 0,
    HTTP_FOR_STEP = 1 << 1,
    HTTP_FOR_ASK = 1 << 2,
    HTTP_FOR_PLAN = 1 << 3,
    HTTP_FOR_APPLY = 1 << 4,
    HTTP_FOR_SESSION = 1 << 5,
    HTTP_FOR_DECISION = 1 << 6,
    HTTP_FOR_ANSWER = 1 << 7,
} http_purpose;

/* Parses the body, and refuses any member that is unknown, mistyped, or beyond the token's role. */
int http_fields_read(const http_request *request, http_purpose purpose, hw_json **out,
                     hw_error *err);
/* Adds `submitter` to a run's options, and `caller`, or `delegated` if they name another. */
void http_fields_sign(hw_json *options, const http_identity *who);

/* The header Idempotency-Key or NULL, and a digest of what it was used for. */
typedef struct http_key {
    const char *text;
    hw_digest fingerprint;
} http_key;

int http_key_read(const http_request *request, const hw_json *body, http_key *out, hw_error *err);
/* -EEXIST unless the key's first use had this fingerprint too. */
int http_key_check(const http_key *key, const char *first_fingerprint, hw_error *err);
