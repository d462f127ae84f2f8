#include "gate/policy/policy.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/c_locale.h"
#include "base/text.h"

typedef struct condition {
    const char *path;
    hw_schema *schema;
} condition;

typedef struct rule {
    const hw_rule_config *config;
    condition *conditions;
    size_t condition_count;
} rule;

struct hw_policy {
    const hw_config *config;
    const hw_registry *registry;
    rule *rules;
    size_t rule_count;
    hw_json *warnings;
    bool lenient;
};

static bool fits(const char *glob, const char *name)
{
    return strcmp(glob, name) == 0 || hw_fnmatch(glob, name, FNM_NOESCAPE) == 0;
}

/* `delete_*` also gates `github.delete_repo`, but only a full name may allow. */
static bool names(const char *glob, hw_action action, const hw_tool *tool)
{
    if (tool->config->is_own && action == HW_ACTION_ALLOW) /* its caller chose the name */
        return false;
    const char *dot = strchr(tool->config->name, '.');
    const char *bare_name = dot ? dot + 1 : NULL;
    if (tool->offer) /* whose server's name may have dots too */
        bare_name = tool->offer->bare_name;
    return fits(glob, tool->config->name) ||
           (bare_name && action != HW_ACTION_ALLOW && fits(glob, bare_name));
}

/* Reports the fault that `why` describes, as an error or else as a warning. */
static int object(hw_policy *policy, const hw_json *at, hw_error *why, hw_error *err)
{
    hw_config_locate(policy->config, at, why);
    if (!policy->lenient)
        return hw_fail(err, -EINVAL, "%s", why->message);
    return hw_json_append(policy->warnings, hw_json_new_text(why->message)) ? 0
                                                                            : hw_fail_memory(err);
}

/* The tool with just that name, if the glob applies to it. This spares most rules a search. */
static const hw_tool *find_exact(const hw_policy *policy, const char *glob, hw_action action)
{
    const hw_tool *tool = hw_registry_find(policy->registry, glob);
    return tool && names(glob, action, tool) ? tool : NULL;
}

/* The nearest tool is the one that has the most nearly the glob's plain letters in its name. */
static void explain_unmatched(const hw_registry *registry, const char *glob, hw_error *why)
{
    size_t lead = strspn(glob, "*");
    HW_AUTO_FREE char *stem = strndup(glob + lead, strcspn(glob + lead, "*?["));
    const char *best = NULL;
    size_t least = SIZE_MAX;
    for (size_t i = 0; stem && i < registry->count; i++) {
        const char *name = registry->tools[i].config->name;
        for (const char *from = name; *from; from++) {
            HW_AUTO_FREE char *part = strndup(from, strlen(stem) + 1);
            hw_nearest nearest = { .word = stem };
            hw_nearest_offer(&nearest, part ? part : "");
            best = nearest.distance < least ? name : best;
            least = MIN(least, nearest.distance);
        }
    }
    hw_error_set(why, "'%s' matches no tool%s%s%s", glob, best ? "; the nearest is '" : "",
                 best ? best : "", best ? "'" : "");
}

static int check_glob(hw_policy *policy, const char *glob, hw_action action, const hw_json *at,
                      hw_error *err)
{
    if (find_exact(policy, glob, action))
        return 0;
    for (size_t i = 0; i < policy->registry->count; i++)
        if (names(glob, action, &policy->registry->tools[i]))
            return 0;
    if (strcmp(glob, "*") == 0 || hw_json_has_text(policy->config->approval.future_tools, glob))
        return 0;
    hw_error why;
    if (strpbrk(glob, "*?["))
        explain_unmatched(policy->registry, glob, &why);
    else
        (void)hw_registry_explain_missing(policy->registry, NULL, glob, 0, &why);
    hw_error_set(&why,
                 "%s (for tools that are yet to come, list it under approval.future_tools too)",
                 why.message);
    return object(policy, at, &why, err);
}

static bool takes(const hw_tool *tool, const char *path)
{
    return hw_schema_admits_path(tool->config->parameters, path) ||
           hw_json_get(tool->config->bind, path);
}

static int check_argument(const hw_policy *policy, const hw_rule_config *r, const char *path,
                          hw_error *err)
{
    const hw_tool *named = find_exact(policy, r->tool, r->action);
    if (named && takes(named, path))
        return 0;
    for (size_t i = 0; i < policy->registry->count; i++) {
        const hw_tool *tool = &policy->registry->tools[i];
        if (!names(r->tool, r->action, tool))
            continue;
        if (takes(tool, path))
            return 0;
        named = tool;
    }
    if (!named)
        return 0;
    hw_nearest nearest = { .word = path };
    HW_JSON_EACH (property, hw_json_get(named->config->parameters, "properties"))
        hw_nearest_offer(&nearest, hw_json_key(property));
    if (!nearest.best)
        return hw_fail(err, -EINVAL, "'%s' has no argument '%s'", r->tool, path);
    return hw_fail(err, -EINVAL, "'%s' has no argument '%s'; did you mean '%s'?", r->tool, path,
                   nearest.best);
}

static int compile_rule(hw_policy *policy, rule *r, hw_error *err)
{
    const hw_rule_config *config = r->config;
    int rc = check_glob(policy, config->tool, config->action,
                        hw_json_get(config->definition, "tool"), err);
    if (rc < 0)
        return rc;
    r->conditions = calloc(hw_json_count(config->when) + 1, sizeof *r->conditions);
    if (!r->conditions)
        return hw_fail_memory(err);
    HW_JSON_EACH (source, config->when) {
        condition *c = &r->conditions[r->condition_count++];
        const hw_json *fault = source;
        c->path = hw_json_key(source);
        hw_error why;
        if (check_argument(policy, config, c->path, &why) < 0)
            rc = object(policy, source, &why, err);
        if (rc < 0)
            return rc;
        rc = hw_schema_compile(source, HW_SCHEMA_CONDITION, &c->schema, &fault, err);
        if (rc < 0) {
            hw_config_locate(policy->config, fault, err);
            return rc;
        }
    }
    return 0;
}

static void rule_clear(rule *r)
{
    for (size_t i = 0; i < r->condition_count; i++)
        hw_schema_free(r->conditions[i].schema);
    free(r->conditions);
}

/* An entry says who decides, and not whether anyone is asked, which is easily overlooked. */
static int warn_if_unasked(hw_policy *policy, const hw_reviewers_config *entry, hw_error *err)
{
    const hw_tool *allowed = NULL;
    for (size_t i = 0; i < policy->registry->count; i++) {
        const hw_tool *tool = &policy->registry->tools[i];
        if (!names(entry->tool, HW_ACTION_ASK, tool))
            continue;
        if (strcmp(hw_policy_summarize(policy, tool), hw_action_name(HW_ACTION_ALLOW)) != 0)
            return 0;
        allowed = tool;
    }
    if (!allowed)
        return 0;
    hw_error why;
    hw_error_set(
        &why,
        "calls to '%s' are allowed, and so reach no reviewer; list it under approval.tools too",
        entry->tool);
    hw_config_locate(policy->config, entry->definition, &why);
    return hw_json_append(policy->warnings, hw_json_new_text(why.message)) ? 0
                                                                           : hw_fail_memory(err);
}

/* As a rule that asks. Nothing is kept, since a process without the policy must match it too. */
static int check_reviewers(hw_policy *policy, const hw_reviewers_config *entry, hw_error *err)
{
    hw_rule_config config = { entry->definition, entry->tool, entry->when, HW_ACTION_ASK, NULL };
    __attribute__((cleanup(rule_clear))) rule r = { .config = &config };
    int rc = compile_rule(policy, &r, err);
    return rc < 0 ? rc : warn_if_unasked(policy, entry, err);
}

static int compile(hw_policy *policy, hw_error *err)
{
    const hw_approval_config *approval = &policy->config->approval;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < approval->rule_count; i++) {
        policy->rules[policy->rule_count++].config = &approval->rules[i];
        rc = compile_rule(policy, &policy->rules[i], err);
    }
    for (size_t i = 0; rc == 0 && i < approval->reviewers_count; i++)
        rc = check_reviewers(policy, &approval->reviewers[i], err);
    HW_JSON_EACH (glob, approval->tools)
        if (rc == 0)
            rc = check_glob(policy, hw_json_text(glob), HW_ACTION_ASK, glob, err);
    HW_JSON_EACH (effect, policy->config->effects)
        if (rc == 0)
            rc = check_glob(policy, hw_json_key(effect), HW_ACTION_ASK, effect, err);
    return rc;
}

static int policy_new(const hw_config *config, const hw_registry *registry, bool lenient,
                      hw_policy **out, hw_error *err)
{
    HW_AUTO(hw_policy) *policy = calloc(1, sizeof *policy);
    if (!policy)
        return hw_fail_memory(err);
    policy->config = config;
    policy->registry = registry;
    policy->lenient = lenient;
    policy->rules = calloc(config->approval.rule_count + 1, sizeof *policy->rules);
    policy->warnings = hw_json_new_array();
    int rc = policy->rules && policy->warnings ? compile(policy, err) : hw_fail_memory(err);
    if (rc == 0)
        *out = HW_TAKE(policy);
    return rc;
}

int hw_policy_new(const hw_config *config, const hw_registry *registry, hw_policy **out,
                  hw_error *err)
{
    return policy_new(config, registry, false, out, err);
}

int hw_policy_new_lenient(const hw_config *config, const hw_registry *registry, hw_policy **out,
                          hw_error *err)
{
    return policy_new(config, registry, true, out, err);
}

void hw_policy_free(hw_policy *policy)
{
    if (!policy)
        return;
    for (size_t i = 0; i < policy->rule_count; i++)
        rule_clear(&policy->rules[i]);
    hw_json_free(policy->warnings);
    free(policy->rules);
    free(policy);
}

const hw_json *hw_policy_warnings(const hw_policy *policy)
{
    return policy->warnings;
}

/* A condition that cannot be judged never allows, and always denies or asks. */
static bool matches(const rule *r, const hw_json *arguments, const char **undecided)
{
    *undecided = NULL;
    for (size_t i = 0; i < r->condition_count; i++) {
        const condition *c = &r->conditions[i];
        hw_error why;
        hw_verdict verdict = hw_schema_judge(c->schema, hw_json_get_path(arguments, c->path), &why);
        if (verdict == HW_FAILS ||
            (verdict == HW_UNDECIDED && r->config->action == HW_ACTION_ALLOW))
            return false;
        if (verdict == HW_UNDECIDED)
            *undecided = c->path;
    }
    return true;
}

static void apply_rule(const hw_policy *policy, size_t index, const char *undecided, hw_ruling *out)
{
    const hw_rule_config *r = policy->rules[index].config;
    out->action = r->action;
    (void)snprintf(out->setting, sizeof out->setting, "approval.rules[%zu]", index);
    if (r->reason)
        hw_error_set(&out->reason, "%s", r->reason);
    else
        hw_error_set(&out->reason, "the rule %s says %s", out->setting, hw_action_name(r->action));
    if (undecided)
        hw_error_set(&out->reason, "%s ('%s' is absent, or cannot be judged)", out->reason.message,
                     undecided);
}

static void decide(hw_ruling *out, hw_action action, const char *setting, const char *reason)
{
    out->action = action;
    (void)snprintf(out->setting, sizeof out->setting, "%s", setting);
    hw_error_set(&out->reason, "%s", reason);
}

static void judge_without_rules(const hw_policy *policy, const hw_tool *tool, bool has_allow_rule,
                                hw_ruling *out)
{
    const hw_approval_config *approval = &policy->config->approval;
    bool listed = false;
    HW_JSON_EACH (glob, approval->tools)
        listed |= names(hw_json_text(glob), HW_ACTION_ASK, tool);

    if (has_allow_rule)
        decide(out, HW_ACTION_ASK, "approval.rules", "no rule allows these arguments");
    else if (listed)
        decide(out, HW_ACTION_ASK, "approval.tools", "the tool is listed in approval.tools");
    else if (tool->config->effect == HW_EFFECT_IRREVERSIBLE)
        decide(out, HW_ACTION_ASK, "effect", "the tool's effect is irreversible");
    else if (tool->config->effect == HW_EFFECT_READ)
        decide(out, HW_ACTION_ALLOW, "effect", "the tool only reads");
    else if (tool->offer && approval->default_action == HW_ACTION_AUTO)
        decide(out, HW_ACTION_ASK, "approval.default",
               "it is an MCP tool that is not known to only read");
    else
        decide(out,
               approval->default_action == HW_ACTION_AUTO ? HW_ACTION_ALLOW
                                                          : approval->default_action,
               "approval.default", "the tool writes, and approval.default applies");
}

void hw_policy_judge(const hw_policy *policy, const hw_tool *tool, const hw_json *arguments,
                     hw_ruling *out)
{
    out->action = HW_ACTION_AUTO;
    bool has_allow_rule = false;
    for (size_t i = 0; i < policy->rule_count; i++) {
        const hw_rule_config *r = policy->rules[i].config;
        if (!names(r->tool, r->action, tool))
            continue;
        has_allow_rule |= r->action == HW_ACTION_ALLOW;
        const char *undecided;
        if (r->action > out->action && matches(&policy->rules[i], arguments, &undecided))
            apply_rule(policy, i, undecided, out);
    }
    if (out->action == HW_ACTION_AUTO)
        judge_without_rules(policy, tool, has_allow_rule, out);
}

const char *hw_policy_summarize(const hw_policy *policy, const hw_tool *tool)
{
    for (size_t i = 0; i < policy->rule_count; i++) {
        const rule *r = &policy->rules[i];
        if (r->condition_count > 0 && names(r->config->tool, r->config->action, tool))
            return "by rule";
    }
    hw_ruling ruling;
    hw_policy_judge(policy, tool, NULL, &ruling);
    return hw_action_name(ruling.action);
}

hw_json *hw_policy_reviewers(const hw_policy *policy, const hw_tool *tool)
{
    const hw_approval_config *approval = &policy->config->approval;
    hw_json *entries = hw_json_new_array();
    for (size_t i = 0; i < approval->reviewers_count; i++) {
        const hw_reviewers_config *config = &approval->reviewers[i];
        if (!names(config->tool, HW_ACTION_ASK, tool))
            continue;
        hw_json *entry = hw_json_append(entries, hw_json_new_object());
        hw_json_put(entry, "when", hw_json_copy(config->when));
        hw_json_put(entry, "groups",
                    config->groups ? hw_json_copy(config->groups) : hw_json_new_array());
        hw_json_put_int(entry, "quorum", config->quorum);
    }
    return entries;
}
