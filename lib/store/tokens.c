#include "store/tokens.h"

#include <stdio.h>
#include <string.h>

#include "store/changes.h"
#include "store/query.h"
#include "store/runs.h"

#define RUNS_END_WITHIN_MS 30000
#define PREFIX "hw_"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._@-"

static const struct {
    const char *name;
    hw_role role;
    unsigned implied;
} known_roles[] = {
    { "run", HW_ROLE_RUN, 0 },
    { "delegate", HW_ROLE_DELEGATE, HW_ROLE_RUN },
    { "approve", HW_ROLE_APPROVE, 0 },
    { "admin", HW_ROLE_ADMIN, HW_ROLES_ALL },
};

static unsigned role_named(const char *name, size_t size)
{
    for (size_t i = 0; i < HW_COUNT(known_roles); i++)
        if (strlen(known_roles[i].name) == size && memcmp(known_roles[i].name, name, size) == 0)
            return known_roles[i].role;
    return 0;
}

int hw_roles_parse(const char *text, unsigned *out, hw_error *err)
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

hw_json *hw_roles_describe(unsigned roles)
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

int hw_token_secret_new(hw_token_secret *out, hw_digest *hash, hw_error *err)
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
    static const char *const reserved[] = { HW_OPERATOR, HW_OPERATOR_CALLER, HW_PAGE_TOKEN };
    size_t size = strlen(name);
    if (size == 0 || size >= sizeof(hw_identity){ 0 }.name || strspn(name, NAME_CHARACTERS) < size)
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
                hw_roles_describe((unsigned)hw_json_int(hw_json_get(row, "roles"), 0)));
    hw_json_put_text(token, "created_at",
                     hw_timestamp_of(hw_json_int(hw_json_get(row, "created_ms"), 0)).text);
    return token;
}

int hw_token_create(hw_store *store, const char *name, unsigned roles, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    hw_token_secret secret;
    hw_digest hash;
    int rc = check_name(name, err);
    if (rc == 0)
        rc = hw_token_secret_new(&secret, &hash, err);
    if (rc == 0)
        rc = hw_store_query(
            store, HW_TXN_DURABLE,
            "INSERT INTO tokens (name, hash, roles, created_ms, submitter) "
            "SELECT ?1, ?2, ?3, ?4, iif(count(*), ?1 || '#' || (count(*) + 1), ?1) "
            "FROM revocations WHERE name = ?1 ON CONFLICT DO NOTHING RETURNING *",
            HW_BIND(HW_TEXT(name), HW_TEXT(hash.hex), HW_INT(roles), HW_INT(hw_wall_ms())), &rows,
            err);
    if (rc < 0)
        return rc;
    if (!hw_json_first(rows))
        return hw_fail(err, -EINVAL, "a token is already named '%s'; rotate it, or revoke it first",
                       name);
    *out = describe(hw_json_first(rows));
    hw_json_put_text(*out, "token", secret.text);
    return 0;
}

int hw_token_list(hw_store *store, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc =
        hw_store_query(store, HW_TXN_READ, "SELECT * FROM tokens ORDER BY name", NULL, &rows, err);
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

int hw_token_rotate(hw_store *store, const char *name, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    hw_token_secret secret;
    hw_digest hash;
    int rc = hw_token_secret_new(&secret, &hash, err);
    if (rc == 0)
        rc = hw_store_query(store, HW_TXN_DURABLE,
                            "UPDATE tokens SET hash = ? WHERE name = ? RETURNING *",
                            HW_BIND(HW_TEXT(hash.hex), HW_TEXT(name)), &rows, err);
    if (rc < 0 || !hw_json_first(rows))
        return rc < 0 ? rc : no_such_token(name, err);
    *out = describe(hw_json_first(rows));
    hw_json_put_text(*out, "token", secret.text);
    return 0;
}

static hw_identity identity_of(const hw_json *row)
{
    hw_identity who = { .roles =
                            with_implied((unsigned)hw_json_int(hw_json_get(row, "roles"), 0)) };
    (void)snprintf(who.name, sizeof who.name, "%s", hw_json_get_text(row, "name", ""));
    (void)snprintf(who.submitter, sizeof who.submitter, "%s",
                   hw_json_get_text(row, "submitter", ""));
    (void)snprintf(who.hash.hex, sizeof who.hash.hex, "%s", hw_json_get_text(row, "hash", ""));
    return who;
}

/* Gives the runs that it has cancelled. */
static int revoke_now(hw_store *store, const char *name, hw_json **runs, hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_txn_begin(&txn, store, HW_TXN_DURABLE, err);
    if (rc == 0)
        rc = hw_txn_query(&txn, "DELETE FROM tokens WHERE name = ? RETURNING submitter",
                          HW_BIND(HW_TEXT(name)), &rows, err);
    if (rc < 0 || !hw_json_first(rows))
        return rc < 0 ? rc : no_such_token(name, err);
    const char *submitter = hw_row_text(hw_json_first(rows), "submitter");
    rc = hw_txn_query(&txn, "INSERT INTO revocations (name, submitter) VALUES (?, ?)",
                      HW_BIND(HW_TEXT(name), HW_TEXT(submitter)), NULL, err);
    if (rc == 0)
        rc = hw_txn_query(&txn,
                          "UPDATE runs SET cancelled = 1 WHERE served = 1 AND expiry_ms IS NULL "
                          "AND submitter = ? RETURNING id",
                          HW_BIND(HW_TEXT(submitter)), runs, err);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}

int hw_token_revoke(hw_store *store, const char *name, hw_error *err)
{
    HW_AUTO(hw_json) *runs = NULL;
    int rc = revoke_now(store, name, &runs, err);
    if (rc < 0)
        return rc;
    hw_changes_announce(store->changes);
    hw_deadline deadline = hw_deadline_in(RUNS_END_WITHIN_MS, -1);
    HW_JSON_EACH (run, runs)
        if (rc == 0)
            rc = hw_runs_await(store, hw_row_text(run, "id"), deadline, err);
    return rc < 0 ? hw_wrap(err, rc, "the token is revoked; see the service's log") : 0;
}

int hw_token_list_revoked(hw_store *store, int64_t after, hw_json **rows, hw_error *err)
{
    return hw_store_query(store, HW_TXN_READ,
                          "SELECT seq, submitter FROM revocations WHERE seq > ? ORDER BY seq",
                          HW_BIND(HW_INT(after)), rows, err);
}

int hw_token_find(hw_store *store, const hw_digest *hash, hw_identity *out, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_store_query(store, HW_TXN_READ, "SELECT * FROM tokens WHERE hash = ?",
                            HW_BIND(HW_TEXT(hash->hex)), &rows, err);
    const hw_json *row = hw_json_first(rows);
    if (rc < 0 || !row)
        return rc < 0 ? rc : hw_fail(err, -ENOKEY, "the token is unknown, or has been revoked");
    *out = identity_of(row);
    return 0;
}
