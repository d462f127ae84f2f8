#include "gate/policy/reviewers.h"

#include <inttypes.h>
#include <string.h>

#include "schema/schema.h"

static bool surely_fails(const hw_json *condition, const hw_json *arguments, const char *mask)
{
    const hw_json *value = hw_json_get_path(arguments, hw_json_key(condition));
    HW_AUTO_FREE char *text = mask && value ? hw_json_print(value) : NULL;
    if (mask && (!text || strstr(text, mask)))
        return false;
    HW_AUTO(hw_schema) *schema = NULL;
    hw_error why;
    return hw_schema_compile(condition, HW_SCHEMA_CONDITION, &schema, NULL, &why) == 0 &&
           hw_schema_judge(schema, value, &why) == HW_FAILS;
}

static bool matches(const hw_json *entry, const hw_json *arguments, const char *mask)
{
    HW_JSON_EACH (condition, hw_json_get(entry, "when"))
        if (surely_fails(condition, arguments, mask))
            return false;
    return true;
}

static bool contains(const hw_json *list, const hw_json *value)
{
    HW_JSON_EACH (item, list)
        if (hw_json_equal(item, value) == 1)
            return true;
    return false;
}

int hw_reviewers_match(const hw_json *entries, const hw_json *arguments, const char *mask,
                       hw_json *requirements, hw_error *err)
{
    if (!hw_json_is_whole(entries))
        return hw_fail_memory(err);
    HW_JSON_EACH (entry, entries) {
        HW_AUTO(hw_json) *requirement = hw_json_new_object();
        hw_json_put(requirement, "groups", hw_json_copy(hw_json_get(entry, "groups")));
        hw_json_put(requirement, "quorum", hw_json_copy(hw_json_get(entry, "quorum")));
        if (!hw_json_is_whole(requirement))
            return hw_fail_memory(err);
        if (!contains(requirements, requirement) && matches(entry, arguments, mask))
            hw_json_append(requirements, HW_TAKE(requirement));
    }
    return hw_json_is_whole(requirements) ? 0 : hw_fail_memory(err);
}

static bool admits(const hw_json *requirement, const hw_json *groups)
{
    const hw_json *wanted = hw_json_get(requirement, "groups");
    HW_JSON_EACH (group, wanted)
        if (hw_json_text(group) && hw_json_has_text(groups, hw_json_text(group)))
            return true;
    return !hw_json_first(wanted);
}

bool hw_reviewers_admit(const hw_json *requirements, const hw_json *groups)
{
    HW_JSON_EACH (requirement, requirements)
        if (admits(requirement, groups))
            return true;
    return false;
}

bool hw_reviewers_is_own(const hw_json *request, const char *name)
{
    /* A later token of the same name submits as NAME#2, and is the same person. */
    const char *submitter = hw_json_get_text(request, "submitter", "");
    size_t size = strcspn(submitter, "#");
    return (size == strlen(name) && strncmp(submitter, name, size) == 0) ||
           strcmp(hw_json_get_text(request, "caller", ""), name) == 0;
}

static int64_t count_votes(const hw_json *requirement, const hw_json *votes, const hw_json *request)
{
    HW_AUTO(hw_json) *people = hw_json_new_object();
    HW_JSON_EACH (vote, votes) {
        const char *name = hw_json_get_text(vote, "reviewer_id", "");
        if (*name && !hw_reviewers_is_own(request, name) &&
            admits(requirement, hw_json_get(vote, "groups")))
            hw_json_put_bool(people, name, true);
    }
    return (int64_t)hw_json_count(people);
}

bool hw_reviewers_are_met(const hw_json *requirements, const hw_json *votes, const hw_json *request)
{
    HW_JSON_EACH (requirement, requirements)
        if (count_votes(requirement, votes, request) <
            hw_json_int(hw_json_get(requirement, "quorum"), INT64_MAX))
            return false;
    return true;
}

void hw_reviewers_describe(hw_buf *out, const hw_json *requirements)
{
    HW_JSON_EACH (requirement, requirements) {
        const hw_json *groups = hw_json_get(requirement, "groups");
        hw_buf_printf(out, "%" PRId64 " of ", hw_json_int(hw_json_get(requirement, "quorum"), 0));
        HW_JSON_EACH (group, groups)
            hw_buf_printf(out, "%s%s", hw_json_text(group) ?: "",
                          hw_json_next(group) ? " or " : "");
        if (!hw_json_first(groups))
            hw_buf_add_text(out, "any group");
        if (hw_json_next(requirement))
            hw_buf_add_text(out, ", and ");
    }
}
