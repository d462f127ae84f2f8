/* The calls whose outcome is unknown, and what a person has found out about them. */
#include "api/calls.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>

#include "api/operation.h"
#include "store/unknown.h"

#define LARGEST_RESULT ((size_t)1 << 20)
#define LONGEST_REASON 4096
#define LONGEST_NAME 256

HW_DEFINE_CLEANUP(hw_settings, hw_settings_free)

int hw_calls_list(const char *state_dir, const char *outcome, char **calls_json, hw_error *err)
{
    if (outcome && strcmp(outcome, "unknown") != 0)
        return hw_fail(err, -EINVAL,
                       "only the outcome 'unknown' can be listed, not '%.64s'; `hatchway audit "
                       "show` has every call",
                       outcome);
    HW_AUTO(hw_store) *store = NULL;
    HW_AUTO(hw_json) *calls = NULL;
    int rc = hw_store_new(state_dir, &store, err);
    if (rc == 0)
        rc = hw_unknown_list(store, 0, &calls, err);
    return rc < 0 ? rc : hw_operation_return(calls, calls_json, err);
}

static int check_text(const hw_json *member, size_t limit, hw_error *err)
{
    if (hw_json_is(member, HW_JSON_NULL) ||
        (hw_json_text(member) && strlen(hw_json_text(member)) <= limit))
        return 0;
    return hw_fail(err, -EINVAL, "`%s` must be a string of at most %zu bytes", hw_json_key(member),
                   limit);
}

/* It must be able to cross to a program, like any tool's. */
static int check_result(const hw_json *result, bool happened, hw_error *err)
{
    if (!happened)
        return hw_fail(err, -EINVAL, "a call that did not happen has no result");
    HW_AUTO_FREE char *text = hw_json_print(result);
    if (!text)
        return hw_fail_memory(err);
    if (strlen(text) > LARGEST_RESULT)
        return hw_fail(err, -EINVAL, "the result is over 1MiB");
    return hw_json_check(text, strlen(text), HW_JSON_MAX_DEPTH, err) < 0
               ? hw_wrap(err, -EINVAL, "the result")
               : 0;
}

static int check(const hw_json *resolution, hw_error *err)
{
    const hw_json *happened = hw_json_get(resolution, "happened");
    if (!hw_json_is(happened, HW_JSON_BOOLEAN))
        return hw_fail(err, -EINVAL, "a resolution is an object whose `happened` is true or false");
    const hw_json *result = hw_json_get(resolution, "result");
    const hw_json *reason = hw_json_get(resolution, "reason");
    const hw_json *name = hw_json_get(resolution, "resolved_by");
    HW_JSON_EACH (member, resolution)
        if (member != happened && member != result && member != reason && member != name)
            return hw_fail(err, -EINVAL,
                           "a resolution takes only happened, result, reason and resolved_by, not "
                           "'%.64s'",
                           hw_json_key(member));
    int rc = result ? check_result(result, hw_json_is_true(happened), err) : 0;
    if (rc == 0 && reason)
        rc = check_text(reason, LONGEST_REASON, err);
    return rc < 0 || !name ? rc : check_text(name, LONGEST_NAME, err);
}

/* From the uid, not from $USER, which anyone may set. */
static hw_json *os_user(void)
{
    struct passwd entry;
    struct passwd *found = NULL;
    char room[4096];
    if (getpwuid_r(getuid(), &entry, room, sizeof room, &found) != 0 || !found)
        (void)snprintf(room, sizeof room, "uid %u", getuid());
    return hw_json_new_text(found ? found->pw_name : room);
}

static int journal(const hw_store *store, const hw_json *call, const char *type,
                   const hw_json *fields, hw_error *err)
{
    if (!hw_json_is_whole(fields))
        return hw_fail_memory(err);
    return hw_journal_note(store->dir, type, hw_json_get_text(call, "run_id", NULL),
                           hw_json_get_text(call, "caller", NULL), fields, err);
}

/* Results are never journalled. */
static int journal_resolution(const hw_store *store, const hw_redactor *redactor,
                              const hw_json *call, const hw_json *resolution, hw_error *err)
{
    static const char *const keys[] = { "call_id", "tool", "plan_id", "resolved_by" };
    HW_AUTO(hw_json) *fields = hw_json_new_object();
    for (size_t i = 0; i < HW_COUNT(keys); i++)
        hw_json_put_text(fields, keys[i], hw_json_get_text(call, keys[i], NULL));
    bool happened = hw_json_is_true(hw_json_get(call, "happened"));
    hw_json_put_text(fields, "resolution", happened ? "happened" : "did_not_happen");
    hw_json_put_bool(fields, "has_result", hw_json_get(resolution, "result"));
    const char *reason = hw_json_get_text(resolution, "reason", NULL);
    hw_json_put(fields, "reason", reason ? hw_redact_text(redactor, reason) : hw_json_new_null());
    int rc = journal(store, call, "resolved", fields, err);
    return rc < 0 ? hw_wrap(err, rc, "nothing is resolved, since the journal cannot be written")
                  : 0;
}

static void journal_failure(const hw_store *store, const hw_json *call)
{
    HW_AUTO(hw_json) *fields = hw_json_new_object();
    hw_json_put(fields, "message",
                hw_json_adopt_text(hw_format("the resolution of call %s did not take effect",
                                             hw_json_get_text(call, "call_id", ""))));
    (void)journal(store, call, "warning", fields, NULL);
}

/* The journal first, so that no resolution is ever in force without a record of it. */
int hw_resolve(hw_store *store, const hw_redactor *redactor, const char *call_id,
               const hw_json *resolution, hw_json **out, hw_error *err)
{
    HW_AUTO_LEASE hw_lease lease = { 0 };
    HW_AUTO(hw_json) *call = NULL;
    HW_AUTO(hw_json) *nothing = hw_json_new_null();
    HW_AUTO_FREE char *lease_name = hw_format("resolution %s", call_id);
    int rc = lease_name && nothing ? check(resolution, err) : hw_fail_memory(err);
    if (rc == 0 && (rc = hw_lease_take(&lease, store->dir, lease_name, err)) == -EBUSY)
        return hw_fail(err, rc, "somebody else is resolving call %.64s", call_id);
    if (rc == 0)
        rc = hw_unknown_find(store, call_id, &call, err);
    if (rc < 0)
        return rc;

    bool happened = hw_json_is_true(hw_json_get(resolution, "happened"));
    const char *name = hw_json_get_text(resolution, "resolved_by", "");
    hw_json_free(hw_json_take(call, "outcome"));
    hw_json_put_bool(call, "happened", happened);
    hw_json_put(call, "resolved_by", *name ? hw_json_new_text(name) : os_user());
    rc = hw_json_is_whole(call) ? journal_resolution(store, redactor, call, resolution, err)
                                : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    const hw_json *result = hw_json_get(resolution, "result") ?: nothing;
    rc = hw_unknown_resolve(store, call_id, happened ? result : NULL, err);
    if (rc < 0)
        journal_failure(store, call);
    else
        *out = HW_TAKE(call);
    return rc;
}

int hw_calls_resolve(const char *state_dir, const char *call_id, const char *resolution_json,
                     char **call_json, hw_error *err)
{
    if (!call_id || !resolution_json)
        return hw_fail(err, -EINVAL, "a call's id and a resolution are needed");
    HW_AUTO(hw_json) *resolution = NULL;
    if (hw_json_parse_text(resolution_json, &resolution, err) < 0)
        return hw_wrap(err, -EINVAL, "the resolution is not JSON");

    /* With no settings, it knows the usual forms of credentials, and those of the environment. */
    HW_AUTO(hw_settings) *settings = NULL;
    HW_AUTO(hw_config) *config = NULL;
    HW_AUTO(hw_redactor) *redactor = NULL;
    HW_AUTO(hw_store) *store = NULL;
    HW_AUTO(hw_json) *call = NULL;
    int rc = hw_settings_new(&settings, err);
    if (rc == 0)
        rc = hw_config_new(settings, &config, err);
    if (rc == 0)
        rc = hw_redactor_new(config, &redactor, err);
    if (rc == 0)
        rc = hw_store_new(state_dir, &store, err);
    if (rc == 0)
        rc = hw_resolve(store, redactor, call_id, resolution, &call, err);
    return rc < 0 || !call_json ? rc : hw_operation_return(call, call_json, err);
}
