/* Bearer tokens, and who a request is from. */
#pragma once

#include "base/digest.h"
#include "lib/server/http/db.h"

/* These values are stored. */
typedef enum http_role {
    HTTP_ROLE_RUN = 1 << 0,
    HTTP_ROLE_DELEGATE = 1 << 1,
    HTTP_ROLE_APPROVE = 1 << 2,
    HTTP_ROLE_ADMIN = 1 << 3,
    HTTP_ROLES_ALL = (1 << 4) - 1,
} http_role;

/* Names that no stored token may have. */
#define HTTP_OPERATOR "operator"
#define HTTP_OPERATOR_CALLER "default" /* as on the command line, so that they share plans */
#define HTTP_PAGE "page"

typedef struct http_identity {
    char name[65];
    char submitter[88]; /* owns its runs. Unlike the name, it never passes to another token */
    unsigned roles;     /* with those that they imply */
    hw_digest hash;     /* of its token; empty for the operator */
} http_identity;

static inline bool http_is_operator(const http_identity *who)
{
    return who->roles && !who->hash.hex[0];
}

typedef struct http_secret {
    char text[68];
} http_secret;

int http_secret_new(http_secret *out, hw_digest *hash, hw_error *err);

/* From names that commas separate. */
int http_roles_parse(const char *text, unsigned *out, hw_error *err);
hw_json *http_roles_describe(unsigned roles);

/* {"name", "roles", "created_at", "token"}. Only the token's hash is kept. */
int http_token_create(http_db *db, const char *name, unsigned roles, hw_json **out, hw_error *err);
/* An array of the same, without `token`. */
int http_token_list(http_db *db, hw_json **out, hw_error *err);
/* The same token with a new secret, described as by http_token_create(). -ENOENT if there is none.
 */
int http_token_rotate(http_db *db, const char *name, hw_json **out, hw_error *err);
/* Gives who it was. -ENOENT if there is none. */
int http_token_revoke(http_db *db, const char *name, http_identity *out, hw_error *err);
/* -ENOKEY if the token of that submitter has been revoked. */
int http_token_check_submitter(http_db *db, const char *submitter, hw_error *err);
/* Rows with `seq` and `submitter`, in order: the revocations whose `seq` is above `after`. */
int http_token_list_revoked(http_db *db, int64_t after, hw_json **rows, hw_error *err);
/* -ENOKEY if there is none. */
int http_token_find(http_db *db, const hw_digest *hash, http_identity *out, hw_error *err);
