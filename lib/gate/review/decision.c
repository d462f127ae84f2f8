/* Reading a reviewer's answer. */
#include <string.h>

#include "gate/review/review.h"

static const struct {
    const char *key;
    hw_json_type type;
} fields[] = {
    { "approved", HW_JSON_BOOLEAN },          { "request_id", HW_JSON_STRING },
    { "reviewer_id", HW_JSON_STRING },        { "reason", HW_JSON_STRING },
    { "modified_arguments", HW_JSON_OBJECT },
};

static int check_member(const hw_json *member, const hw_json *request, hw_error *err)
{
    const char *key = hw_json_key(member);
    for (size_t i = 0; i < HW_COUNT(fields); i++) {
        if (strcmp(key, fields[i].key) != 0)
            continue;
        if (hw_json_is(member, fields[i].type) || hw_json_is(member, HW_JSON_NULL))
            return 0;
        return hw_fail(err, -EINVAL, "`%s` must be %s, not %s", key,
                       hw_json_type_name(fields[i].type),
                       hw_json_type_name(hw_json_type_of(member)));
    }
    /* Ignoring a misspelt edit would run what the reviewer meant to change. */
    if (hw_json_is(member, HW_JSON_OBJECT) && hw_json_equal(member, hw_json_get(request, key)) != 1)
        return hw_fail(err, -EINVAL, "`%.64s` is unknown; edits go in `modified_arguments`", key);
    return 0;
}

int hw_decision_read(hw_decision *decision, hw_json *answer, const hw_json *request, hw_error *err)
{
    decision->source = answer;
    if (!hw_json_get(answer, "approved"))
        return hw_fail(err, -EINVAL, "expected an object with `approved`");
    HW_JSON_EACH (member, answer) {
        int rc = check_member(member, request, err);
        if (rc < 0)
            return rc;
    }
    const char *asked = hw_json_get_text(request, "request_id", "");
    if (strcmp(hw_json_get_text(answer, "request_id", asked), asked) != 0)
        return hw_fail(err, -EINVAL, "it names another request");

    hw_json *modified = hw_json_get(answer, "modified_arguments");
    if (hw_json_is(modified, HW_JSON_OBJECT) &&
        strcmp(hw_json_get_text(request, "kind", ""), "call") != 0)
        return hw_fail(err, -EINVAL, "only a request of kind `call` takes `modified_arguments`");
    decision->approved = hw_json_is_true(hw_json_get(answer, "approved"));
    decision->reviewer_id = hw_json_get_text(answer, "reviewer_id", NULL);
    decision->reason = hw_json_get_text(answer, "reason", NULL);
    decision->modified_arguments = hw_json_is(modified, HW_JSON_OBJECT) ? modified : NULL;
    return 0;
}

const char *hw_decision_refusal(const hw_decision *decision)
{
    return decision->reason && *decision->reason ? decision->reason : "the reviewer said no";
}

void hw_decision_drop_votes(hw_decision *decision)
{
    hw_json_free(hw_json_take(decision->source, "votes"));
    hw_json_free(hw_json_take(decision->source, "edited_by"));
}

void hw_decision_clear(hw_decision *decision)
{
    hw_json_free(decision->source);
    *decision = (hw_decision){ 0 };
}
