#include "gate/policy/guards.h"

#include <string.h>

#include "base/json/decimal.h"
#include "base/text.h"
#include "redact/redact.h"

#define LIKELY_SLIP 2

hw_name hw_guard_read_name(const hw_guard_config *guard, size_t lookups, const char *name)
{
    size_t size = strcspn(name, ".");
    for (size_t i = 0; i < lookups; i++) {
        const char *key = hw_json_key(guard->lookups[i].definition);
        if (strncmp(key, name, size) == 0 && !key[size])
            return (hw_name){ HW_NAME_IN_LOOKUPS, name, i };
    }
    if (strcmp(name, "run") == 0)
        return (hw_name){ HW_NAME_IN_RUN, name, 0 };
    return hw_name_is_principal(name)
               ? (hw_name){ HW_NAME_IN_PRINCIPAL, name, 0 }
               : (hw_name){ HW_NAME_IN_ARGUMENTS, hw_name_as_argument(name), 0 };
}

bool hw_total_max_is_number(const hw_total_config *total)
{
    return hw_decimal_scan(total->max, strlen(total->max)) == strlen(total->max);
}

/* ---- Names ---- */

/* The host fills in such an argument, and not the program. */
static bool is_bound(const hw_checker *checker, const hw_guard_config *guard, const char *path)
{
    const hw_tool *tool = hw_registry_find(checker->registry, guard->tool);
    return tool && hw_json_get(tool->config->bind, path);
}

/* For a tool that admits any argument, a program could supply `ordr.status` itself. */
static int check_for_slip(const hw_checker *checker, const hw_guard_config *guard, const char *name,
                          const hw_json *at, hw_error *err)
{
    HW_AUTO_FREE char *head = strndup(name, strcspn(name, "."));
    if (!head)
        return hw_fail_memory(err);
    const hw_tool *tool = hw_registry_find(checker->registry, guard->tool);
    if (!strchr(name, '.') || (tool && hw_tool_declares(tool, head)))
        return 0;
    hw_nearest nearest = { .word = head };
    hw_nearest_offer(&nearest, "context");
    for (size_t i = 0; i < guard->lookup_count; i++)
        hw_nearest_offer(&nearest, hw_json_key(guard->lookups[i].definition));
    if (nearest.distance > LIKELY_SLIP)
        return 0;
    return nearest.distance == 0
               ? hw_check_fail(checker, at, err, "'%s' is not looked up before this", head)
               : hw_check_fail(checker, at, err, "nothing is called '%s'; did you mean '%s'?", head,
                               nearest.best);
}

/* A description of a result is often partial, so this cannot be an error. */
static int check_fact(const hw_checker *checker, const hw_lookup_config *lookup, const char *name,
                      const hw_json *at, hw_error *err)
{
    const hw_tool *tool = hw_registry_find(checker->registry, lookup->tool);
    const hw_json *members = tool ? hw_json_get(tool->config->returns, "properties") : NULL;
    const char *path = strchr(name, '.');
    HW_AUTO_FREE char *key = path ? strndup(path + 1, strcspn(path + 1, ".")) : NULL;
    if (!key || !hw_json_first(members) || hw_json_get(members, key))
        return 0;
    hw_nearest nearest = { .word = key };
    HW_JSON_EACH (member, members)
        hw_nearest_offer(&nearest, hw_json_key(member));
    return hw_check_warn(checker, at, err, "'%s' is not said to return '%s'; did you mean '%s'?",
                         lookup->tool, key, nearest.best);
}

static int check_name(const hw_checker *checker, hw_guard *guard, size_t lookups, const char *text,
                      const hw_json *at, hw_error *err)
{
    const hw_guard_config *config = guard->config;
    hw_name name = hw_guard_read_name(config, lookups, text);
    if (name.source == HW_NAME_IN_PRINCIPAL)
        return 0;
    if (name.source == HW_NAME_IN_RUN)
        return hw_check_fail(checker, at, err,
                             "'run' goes only under 'per'; an argument of that name is "
                             "arguments.run");
    if (name.source == HW_NAME_IN_ARGUMENTS) {
        int rc = check_for_slip(checker, config, text, at, err);
        return rc < 0 ? rc
                      : hw_check_argument(checker, config->tool, HW_ACTION_ASK, name.path, at, err);
    }
    const hw_lookup_config *lookup = &config->lookups[name.lookup];
    hw_json *names = hw_json_get(guard->facts, hw_json_key(lookup->definition));
    if (!hw_json_has_text(names, text) && !hw_json_append(names, hw_json_new_text(text)))
        return hw_fail_memory(err);
    return check_fact(checker, lookup, text, at, err);
}

/* ---- The parts of a guard ---- */

static int check_reader(const hw_checker *checker, const hw_lookup_config *lookup, hw_error *err)
{
    const hw_json *at = hw_json_get(lookup->definition, "tool");
    const hw_tool *tool = NULL;
    int rc = hw_check_tool(checker, lookup->tool, at, &tool, err);
    if (rc < 0 || !tool)
        return rc;
    hw_error why = { "" };
    if (tool->config->effect != HW_EFFECT_READ && !tool->pick)
        hw_error_set(&why, "a lookup may only read, and the effect of '%s' is %s", lookup->tool,
                     hw_effect_name(tool->config->effect));
    HW_JSON_EACH (required, hw_json_get(tool->config->parameters, "required")) {
        const char *name = hw_json_text(required) ?: "";
        if (!hw_json_get(lookup->with, name) && !hw_json_get(tool->config->bind, name))
            hw_error_set(&why, "'%s' needs the argument '%s'; give it under 'with'", lookup->tool,
                         name);
    }
    return *why.message ? hw_check_object(checker, at, &why, err) : 0;
}

static int check_lookup(const hw_checker *checker, hw_guard *guard, size_t index, hw_error *err)
{
    static const char *const taken[] = { "caller", "context", "run", "arguments" };
    const hw_lookup_config *lookup = &guard->config->lookups[index];
    const char *key = hw_json_key(lookup->definition);
    bool is_usable = hw_key_is_plain(key);
    for (size_t i = 0; i < HW_COUNT(taken); i++)
        is_usable &= strcmp(key, taken[i]) != 0;
    if (!is_usable)
        return hw_check_fail(checker, lookup->definition, err,
                             "a lookup's name is letters, digits, _ and -, and not caller, "
                             "context, run or arguments");
    int rc = hw_json_add(guard->facts, key, hw_json_new_array()) ? 0 : hw_fail_memory(err);
    HW_JSON_EACH (given, lookup->with) {
        if (rc == 0 && !hw_json_text(given))
            rc = hw_check_fail(checker, given, err, "expected a name, such as an argument's");
        if (rc == 0)
            rc = hw_check_argument(checker, lookup->tool, HW_ACTION_ALLOW, hw_json_key(given),
                                   given, err);
        if (rc == 0)
            rc = check_name(checker, guard, index, hw_json_text(given), given, err);
    }
    return rc < 0 ? rc : check_reader(checker, lookup, err);
}

static int check_max(const hw_checker *checker, hw_guard *guard, const hw_total_config *total,
                     hw_error *err)
{
    const hw_guard_config *config = guard->config;
    const hw_json *at = hw_json_get(total->definition, "max");
    if (hw_total_max_is_number(total))
        return hw_decimal_compare(total->max, "0") < 0
                   ? hw_check_fail(checker, at, err, "must not be negative")
                   : 0;
    hw_name name = hw_guard_read_name(config, config->lookup_count, total->max);
    int rc = check_for_slip(checker, config, name.source == HW_NAME_IN_ARGUMENTS ? total->max : "",
                            at, err);
    if (rc == 0 && name.source == HW_NAME_IN_ARGUMENTS && !is_bound(checker, config, name.path))
        return hw_check_fail(checker, at, err,
                             "expected a number such as 1500.50, context.NAME or a path into a "
                             "lookup, not '%s'; a program could choose an argument",
                             total->max);
    return rc < 0 ? rc : check_name(checker, guard, config->lookup_count, total->max, at, err);
}

static int check_total(const hw_checker *checker, hw_guard *guard, const hw_total_config *total,
                       hw_error *err)
{
    size_t lookups = guard->config->lookup_count;
    int rc = total->sum ? check_name(checker, guard, lookups, total->sum,
                                     hw_json_get(total->definition, "sum"), err)
                        : 0;
    HW_JSON_EACH (key, total->per)
        if (rc == 0 && strcmp(hw_json_text(key), "run") != 0)
            rc = check_name(checker, guard, lookups, hw_json_text(key), key, err);
    return rc < 0 ? rc : check_max(checker, guard, total, err);
}

static int compile(const hw_checker *checker, hw_guard *guard, hw_error *err)
{
    const hw_guard_config *config = guard->config;
    guard->facts = hw_json_new_object();
    guard->conditions = calloc(hw_json_count(config->require) + 1, sizeof(hw_schema *));
    if (!guard->facts || !guard->conditions)
        return hw_fail_memory(err);
    int rc = hw_check_glob(checker, config->tool, HW_ACTION_ASK,
                           hw_json_get(config->definition, "tool"), err);
    for (size_t i = 0; rc == 0 && i < config->lookup_count; i++)
        rc = check_lookup(checker, guard, i, err);
    hw_schema **condition = guard->conditions;
    HW_JSON_EACH (source, config->require) {
        if (rc == 0)
            rc = check_name(checker, guard, config->lookup_count, hw_json_key(source), source, err);
        if (rc == 0)
            rc = hw_check_condition(checker, source, condition++, err);
    }
    for (size_t i = 0; rc == 0 && i < config->total_count; i++)
        rc = check_total(checker, guard, &config->totals[i], err);
    return rc;
}

HW_DEFINE_CLEANUP(hw_guards, hw_guards_free)

int hw_guards_new(const hw_checker *checker, hw_guards **out, hw_error *err)
{
    const hw_config *config = checker->config;
    HW_AUTO(hw_guards) *guards = calloc(1, sizeof *guards);
    if (!guards || !(guards->items = calloc(config->guard_count + 1, sizeof *guards->items)))
        return hw_fail_memory(err);
    for (size_t i = 0; i < config->guard_count; i++) {
        guards->items[guards->count++].config = &config->guards[i];
        guards->total_count += config->guards[i].total_count;
        int rc = compile(checker, &guards->items[i], err);
        if (rc < 0)
            return rc;
    }
    *out = HW_TAKE(guards);
    return 0;
}

void hw_guards_free(hw_guards *guards)
{
    if (!guards)
        return;
    for (size_t i = 0; i < guards->count; i++) {
        hw_guard *guard = &guards->items[i];
        for (hw_schema **condition = guard->conditions; condition && *condition; condition++)
            hw_schema_free(*condition);
        free((void *)guard->conditions);
        hw_json_free(guard->facts);
    }
    free(guards->items);
    free(guards);
}

bool hw_guards_cover(const hw_guards *guards, const hw_tool *tool, bool needs_total)
{
    for (size_t i = 0; i < guards->count; i++) {
        const hw_guard_config *guard = guards->items[i].config;
        if (guard->mode == HW_MODE_ENFORCE && (guard->total_count > 0 || !needs_total) &&
            hw_glob_names(guard->tool, HW_ACTION_ASK, tool))
            return true;
    }
    return false;
}
