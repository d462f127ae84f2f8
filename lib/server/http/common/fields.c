#include "server/http/common/request.h"

#include <string.h>

#define LONGEST_KEY 255
#define ANY_TYPE HW_JSON_ABSENT
#define PROGRAMS (HTTP_FOR_RUN | HTTP_FOR_STEP | HTTP_FOR_PLAN)
#define SANDBOXED (PROGRAMS | HTTP_FOR_ASK)
#define STANDING (HTTP_FOR_RUN | HTTP_FOR_ASK | HTTP_FOR_PLAN | HTTP_FOR_SESSION)

static const char *own_caller(const hw_identity *who)
{
    return hw_identity_is_operator(who) ? HW_OPERATOR_CALLER : who->name;
}

static int check_delegate(const hw_identity *who, const hw_json *value, hw_error *err)
{
    (void)value;
    return who->roles & HW_ROLE_DELEGATE
               ? 0
               : hw_fail(err, -EPERM, "only a token with the role 'delegate' may set it");
}

static int check_caller(const hw_identity *who, const hw_json *value, hw_error *err)
{
    return strcmp(hw_json_text(value), own_caller(who)) == 0 ? 0 : check_delegate(who, value, err);
}

/* The library would also take a path of the host's. */
static int check_inputs(const hw_identity *who, const hw_json *value, hw_error *err)
{
    (void)who;
    HW_JSON_EACH (input, value)
        if (!hw_json_get_text(input, "name", NULL) || !hw_json_get_text(input, "base64", NULL) ||
            hw_json_count(input) != 2)
            return hw_fail(err, -EINVAL, "each must have just `name` and `base64`, as strings");
    return 0;
}

static int check_images(const hw_identity *who, const hw_json *value, hw_error *err)
{
    (void)who;
    HW_JSON_EACH (image, value)
        if (!hw_json_get_text(image, "base64", NULL) || hw_json_count(image) != 1)
            return hw_fail(err, -EINVAL, "each must have just `base64`, as a string");
    return 0;
}

/* The library reads these as it does settings, among which null stands for the default. */
static int check_no_null(const hw_identity *who, const hw_json *value, hw_error *err)
{
    (void)who;
    HW_JSON_EACH (member, hw_json_is(value, HW_JSON_OBJECT) ? value : NULL)
        if (hw_json_is(member, HW_JSON_NULL))
            return hw_fail(err, -EINVAL, "%.64s may be left out, but not null",
                           hw_json_key(member));
    return 0;
}

static int check_own_tools(const hw_identity *who, const hw_json *value, hw_error *err)
{
    int rc = check_no_null(who, value, err);
    HW_JSON_EACH (tool, value)
        if (rc == 0)
            rc = check_no_null(who, tool, err);
    return rc;
}

/* The library checks the values of those that have no check here. */
static const struct field {
    const char *key;
    hw_json_type type;
    unsigned purposes;
    bool required;
    int (*check)(const hw_identity *who, const hw_json *value, hw_error *err);
} fields[] = {
    { "code", HW_JSON_STRING, PROGRAMS, true, NULL },
    { "task", HW_JSON_STRING, HTTP_FOR_ASK, true, NULL },
    { "task", HW_JSON_STRING, PROGRAMS, false, NULL },
    { "plan", HW_JSON_OBJECT, HTTP_FOR_APPLY, true, NULL },
    { "wait", HW_JSON_BOOLEAN, SANDBOXED | HTTP_FOR_APPLY, false, NULL },
    { "detach", HW_JSON_BOOLEAN, HTTP_FOR_RUN | HTTP_FOR_ASK | HTTP_FOR_APPLY, false, NULL },
    { "caller", HW_JSON_STRING, STANDING | HTTP_FOR_APPLY, false, check_caller },
    { "context", ANY_TYPE, STANDING, false, check_delegate },
    { "tools", HW_JSON_ARRAY, STANDING, false, NULL },
    { "own_tools", HW_JSON_OBJECT, STANDING & ~HTTP_FOR_PLAN, false, check_own_tools },
    { "filename", HW_JSON_STRING, PROGRAMS, false, NULL },
    { "resume", HW_JSON_STRING, HTTP_FOR_RUN | HTTP_FOR_ASK, false, NULL },
    { "conversation", HW_JSON_STRING, HTTP_FOR_RUN | HTTP_FOR_SESSION, false, NULL },
    { "labels", HW_JSON_ARRAY, SANDBOXED | HTTP_FOR_SESSION, false, NULL },
    { "vars", HW_JSON_OBJECT, SANDBOXED, false, NULL },
    { "inputs", HW_JSON_ARRAY, SANDBOXED, false, check_inputs },
    { "limits", HW_JSON_OBJECT, SANDBOXED, false, check_no_null },
    { "pattern", HW_JSON_STRING, HTTP_FOR_ASK, false, NULL },
    { "answer_schema", HW_JSON_OBJECT, HTTP_FOR_ASK, false, NULL },
    { "chat", HW_JSON_BOOLEAN, HTTP_FOR_ASK, false, NULL },
    { "continue", HW_JSON_STRING, HTTP_FOR_ASK, false, NULL },
    { "images", HW_JSON_ARRAY, HTTP_FOR_ASK, false, check_images },
    { "stream", HW_JSON_BOOLEAN, HTTP_FOR_ASK, false, NULL },
    { "recheck", HW_JSON_BOOLEAN, HTTP_FOR_APPLY, false, NULL },

    { "tool", HW_JSON_STRING, HTTP_FOR_PAUSE, false, NULL },
    { "caller", HW_JSON_STRING, HTTP_FOR_PAUSE, false, NULL },
    { "reason", HW_JSON_STRING, HTTP_FOR_PAUSE, false, NULL },

    { "approved", HW_JSON_BOOLEAN, HTTP_FOR_DECISION, true, NULL },
    { "reason", ANY_TYPE, HTTP_FOR_DECISION, false, NULL },
    { "modified_arguments", ANY_TYPE, HTTP_FOR_DECISION, false, NULL },
    { "request_id", HW_JSON_STRING, HTTP_FOR_DECISION, false, NULL },
    { "revision", HW_JSON_NUMBER, HTTP_FOR_DECISION, false, NULL },
    { "reviewer_id", HW_JSON_STRING, HTTP_FOR_DECISION, false, NULL },

    { "result", ANY_TYPE, HTTP_FOR_ANSWER, false, NULL },
    { "error", HW_JSON_STRING, HTTP_FOR_ANSWER, false, NULL },
    { "unknown", HW_JSON_STRING, HTTP_FOR_ANSWER, false, NULL },
};

static int check_member(const hw_identity *who, http_purpose purpose, const hw_json *member,
                        hw_error *err)
{
    HW_AUTO_BUF hw_buf known = { 0 };
    for (const struct field *field = fields; field < fields + HW_COUNT(fields); field++) {
        if (!(field->purposes & purpose) || strcmp(field->key, hw_json_key(member)) != 0)
            continue;
        if (field->type != ANY_TYPE && !hw_json_is(member, field->type))
            return hw_fail(err, -EINVAL, "must be %s, not %s", hw_json_type_name(field->type),
                           hw_json_type_name(hw_json_type_of(member)));
        return field->check ? field->check(who, member, err) : 0;
    }
    for (size_t i = 0; i < HW_COUNT(fields); i++)
        if (fields[i].purposes & purpose)
            hw_buf_printf(&known, "%s%s", known.size ? ", " : "", fields[i].key);
    return hw_fail(err, -EINVAL, "this request takes only %s", hw_buf_text(&known));
}

int http_fields_read(const http_request *request, http_purpose purpose, hw_json **out,
                     hw_error *err)
{
    HW_AUTO(hw_json) *body = NULL;
    int rc = http_request_json(request, &body, err);
    if (rc < 0)
        return rc;
    HW_JSON_EACH (member, body) {
        rc = check_member(&request->who, purpose, member, err);
        if (rc < 0)
            return hw_wrap(err, rc, "%.64s", hw_json_key(member));
    }
    for (size_t i = 0; i < HW_COUNT(fields); i++)
        if (fields[i].required && (fields[i].purposes & purpose) &&
            !hw_json_get(body, fields[i].key))
            return hw_fail(err, -EINVAL, "the body needs `%s`", fields[i].key);
    *out = HW_TAKE(body);
    return 0;
}

void http_fields_sign(hw_json *options, const hw_identity *who)
{
    hw_json_put_text(options, "submitter", who->submitter);
    const char *caller = hw_json_get_text(options, "caller", NULL);
    if (!caller)
        hw_json_put_text(options, "caller", own_caller(who));
    else if (!hw_identity_is_operator(who) && strcmp(caller, own_caller(who)) != 0)
        hw_json_put_bool(options, "delegated", true);
}

static bool is_key(const char *text)
{
    size_t size = 0;
    while (text[size] > ' ' && text[size] <= '~')
        size++;
    return size > 0 && size <= LONGEST_KEY && !text[size];
}

int http_key_read(const http_request *request, const hw_json *body, http_key *out, hw_error *err)
{
    out->text = http_request_header(request, "Idempotency-Key");
    if (!out->text)
        return 0;
    if (!is_key(out->text))
        return hw_fail(err, -EINVAL, "Idempotency-Key must be 1 to %d visible ASCII characters",
                       LONGEST_KEY);
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_add_text(&text, request->path);
    hw_json_canonical(&text, body);
    return text.failed ? hw_fail_memory(err)
                       : hw_sha256(text.data, text.size, &out->fingerprint, err);
}
