#include "lib/server/http/tokens.h"

#include <stdio.h>
#include <string.h>

#include "base/os/deadline.h"

#define PREFIX "hw_"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._@-"

static const struct {
    const char *name;
    http_role role;
    unsigned implied;
} known_roles[] = {
    { "run", HTTP_ROLE_RUN, 0 },
    { "delegate", HTTP_ROLE_DELEGATE, HTTP_ROLE_RUN },
    { "approve", HTTP_ROLE_APPROVE, 0 },
    { "admin", HTTP_ROLE_ADMIN, HTTP_ROLES_ALL },
};

static unsigned role_named(const char *name, size_t size)
{
    for (size_t i = 0; i < HW_COUNT(known_roles); i++)
        if (strlen(known_roles[i].name) == size && memcmp(known_roles[i].name, name, size) == 0)
            return known_roles[i].role;
    return 0;
}

int http_roles_parse(const char *text, unsigned *out, hw_error *err)
{
    unsigned roles = 0;
    do {
        size_t size = strcspn(text, ", ");
        unsigned role = role_named(text, size);
        if (!role)
            return hw_fail(err, -EINVAL, "'%.*s' is no role; use run, delegate, approve or admin",
                           (int)size, text);
        roles |= role;
        text += size + strspn(text + size, ", ");
    } while (*text);
    *out = roles;
    return 0;
}

hw_json *http_roles_describe(unsigned roles)
{
    hw_json *names = hw_json_new_array();
    for (size_t i = 0; i < HW_COUNT(known_roles); i++)
        if (roles & known_roles[i].role)
            hw_json_append(names, hw_json_new_text(known_roles[i].name));
    return names;
}

static unsigned with_implied(unsigned roles)
{
    for (size_t i = 0; i < HW_COUNT(known_roles); i++)
        if (roles & known_roles[i].role)
            roles |= known_roles[i].implied;
    return roles;
}

int http_secret_new(http_secret *out, hw_digest *hash, hw_error *err)
{
    unsigned char bytes[32];
    int rc = hw_random(bytes, sizeof bytes, err);
    if (rc < 0)
        return rc;
    hw_hex_encode(bytes, sizeof bytes, stpcpy(out->text, PREFIX));
    explicit_bzero(bytes, sizeof bytes);
    return hw_sha256(out->text, strlen(out->text), hash, err);
}

static int check_name(const char *name, hw_error *err)
{
    static const char *const reserved[] = { HTTP_OPERATOR, HTTP_OPERATOR_CALLER, HTTP_PAGE };
    size_t size = strlen(name);
    if (size == 0 || size >= sizeof(http_identity){ 0 }.name ||
        strspn(name, NAME_CHARACTERS) < size)
        return hw_fail(err, -EINVAL, "a token's name is 1 to 64 ASCII letters, digits and . _ @ -");
    for (size_t i = 0; i < HW_COUNT(reserved); i++)
        if (strcmp(name, reserved[i]) == 0)
            return hw_fail(err, -EINVAL, "'%s' stands for the operator; choose another name", name);
    return 0;
}

static hw_json *describe(const hw_json *row)
{
    hw_json *token = hw_json_new_object();
    hw_json_put_text(token, "name", hw_json_get_text(row, "name", NULL));
    hw_json_put(token, "roles",
                http_roles_describe((unsigned)hw_json_int(hw_json_get(row, "roles"), 0)));
    hw_json_put_text(token, "created_at",
                     hw_timestamp_of(hw_json_int(hw_json_get(row, "created_ms"), 0)).text);
    return token;
}

static int change(http_db *db, const char *sql, const hw_sql_value *values, hw_json **rows,
                  hw_error *err)
{
    int rc = http_db_begin(db, HTTP_DB_DURABLE, err);
    return rc < 0 ? rc : http_db_end(db, http_db_query(db, sql, values, rows, err), err);
}

int http_token_create(http_db *db, const char *name, unsigned roles, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    http_secret secret;
    hw_digest hash;
    int rc = check_name(name, err);
    if (rc == 0)
        rc = http_secret_new(&secret, &hash, err);
    if (rc == 0)
        rc = change(db,
                    "INSERT INTO tokens (name, hash, roles, created_ms, submitter) "
                    "SELECT ?1, ?2, ?3, ?4, iif(count(*), ?1 || '#' || (count(*) + 1), ?1) "
                    "FROM revocations WHERE name = ?1 ON CONFLICT DO NOTHING RETURNING *",
                    HW_BIND(HW_TEXT(name), HW_TEXT(hash.hex), HW_INT(roles), HW_INT(hw_wall_ms())),
                    &rows, err);
    if (rc < 0)
        return rc;
    if (!hw_json_first(rows))
        return hw_fail(err, -EINVAL, "a token is already named '%s'; rotate it, or revoke it first",
                       name);
    *out = describe(hw_json_first(rows));
    hw_json_put_text(*out, "token", secret.text);
    return 0;
}

int http_token_list(http_db *db, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = http_db_query(db, "SELECT * FROM tokens ORDER BY name", NULL, &rows, err);
    if (rc < 0)
        return rc;
    *out = hw_json_new_array();
    HW_JSON_EACH (row, rows)
        hw_json_append(*out, describe(row));
    return 0;
}

static int no_such_token(const char *name, hw_error *err)
{
    return hw_fail(err, -ENOENT, "no token is named '%s'; see hatchway token list", name);
}

int http_token_rotate(http_db *db, const char *name, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    http_secret secret;
    hw_digest hash;
    int rc = http_secret_new(&secret, &hash, err);
    if (rc == 0)
        rc = change(db, "UPDATE tokens SET hash = ? WHERE name = ? RETURNING *",
                    HW_BIND(HW_TEXT(hash.hex), HW_TEXT(name)), &rows, err);
    if (rc < 0 || !hw_json_first(rows))
        return rc < 0 ? rc : no_such_token(name, err);
    *out = describe(hw_json_first(rows));
    hw_json_put_text(*out, "token", secret.text);
    return 0;
}

static http_identity identity_of(const hw_json *row)
{
    http_identity who = { .roles =
                              with_implied((unsigned)hw_json_int(hw_json_get(row, "roles"), 0)) };
    (void)snprintf(who.name, sizeof who.name, "%s", hw_json_get_text(row, "name", ""));
    (void)snprintf(who.submitter, sizeof who.submitter, "%s",
                   hw_json_get_text(row, "submitter", ""));
    (void)snprintf(who.hash.hex, sizeof who.hash.hex, "%s", hw_json_get_text(row, "hash", ""));
    return who;
}

int http_token_revoke(http_db *db, const char *name, http_identity *out, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = http_db_begin(db, HTTP_DB_DURABLE, err);
    if (rc < 0)
        return rc;
    rc = http_db_query(db,
                       "INSERT INTO revocations (name, submitter) "
                       "SELECT name, submitter FROM tokens WHERE name = ?",
                       HW_BIND(HW_TEXT(name)), NULL, err);
    if (rc == 0)
        rc = http_db_query(db, "DELETE FROM tokens WHERE name = ? RETURNING *",
                           HW_BIND(HW_TEXT(name)), &rows, err);
    rc = http_db_end(db, rc, err);
    if (rc < 0 || !hw_json_first(rows))
        return rc < 0 ? rc : no_such_token(name, err);
    *out = identity_of(hw_json_first(rows));
    return 0;
}

int http_token_check_submitter(http_db *db, const char *submitter, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = http_db_query(db, "SELECT 1 FROM revocations WHERE submitter = ?",
                           HW_BIND(HW_TEXT(submitter)), &rows, err);
    return hw_json_first(rows) ? hw_fail(err, -ENOKEY, "the token has been revoked") : rc;
}

int http_token_list_revoked(http_db *db, int64_t after, hw_json **rows, hw_error *err)
{
    return http_db_query(db, "SELECT seq, submitter FROM revocations WHERE seq > ? ORDER BY seq",
                         HW_BIND(HW_INT(after)), rows, err);
}

int http_token_find(http_db *db, const hw_digest *hash, http_identity *out, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = http_db_query(db, "SELECT * FROM tokens WHERE hash = ?", HW_BIND(HW_TEXT(hash->hex)),
                           &rows, err);
    const hw_json *row = hw_json_first(rows);
    if (rc < 0 || !row)
        return rc < 0 ? rc : hw_fail(err, -ENOKEY, "the token is unknown, or has been revoked");
    *out = identity_of(row);
    return 0;
}
