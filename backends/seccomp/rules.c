#include "backends/seccomp/rules.h"

#include <string.h>

#define MAX_ERRNO 4095
#define LAST_ARGUMENT 5

/* The tables of fields and words end with a NULL name. */
struct field {
    const char *name;
    hw_json_type type;
    hw_json_type item_type; /* of an array */
};

struct word {
    const char *name;
    uint32_t value;
};

/* Only the native ABI is ever admitted, so the lists of further ones change nothing. */
static const struct field profile_fields[] = {
    { "defaultAction", HW_JSON_STRING, 0 },
    { "defaultErrnoRet", HW_JSON_NUMBER, 0 },
    { "architectures", HW_JSON_ARRAY, HW_JSON_STRING },
    { "archMap", HW_JSON_ARRAY, HW_JSON_OBJECT },
    { "syscalls", HW_JSON_ARRAY, HW_JSON_OBJECT },
    { "comment", HW_JSON_STRING, 0 },
    { 0 },
};

static const struct field rule_fields[] = {
    { "name", HW_JSON_STRING, 0 },
    { "names", HW_JSON_ARRAY, HW_JSON_STRING },
    { "action", HW_JSON_STRING, 0 },
    { "errnoRet", HW_JSON_NUMBER, 0 },
    { "args", HW_JSON_ARRAY, HW_JSON_OBJECT },
    { "includes", HW_JSON_OBJECT, 0 },
    { "excludes", HW_JSON_OBJECT, 0 },
    { "comment", HW_JSON_STRING, 0 },
    { 0 },
};

static const struct field scope_fields[] = {
    { "arches", HW_JSON_ARRAY, HW_JSON_STRING },
    { "caps", HW_JSON_ARRAY, HW_JSON_STRING },
    { "minKernel", HW_JSON_STRING, 0 },
    { 0 },
};

static const struct field condition_fields[] = {
    { "index", HW_JSON_NUMBER, 0 },
    { "op", HW_JSON_STRING, 0 },
    { "value", HW_JSON_NUMBER, 0 },
    { "valueTwo", HW_JSON_NUMBER, 0 },
    { 0 },
};

static const struct word actions[] = {
    { "SCMP_ACT_ALLOW", SCMP_ACT_ALLOW },
    { "SCMP_ACT_ERRNO", SCMP_ACT_ERRNO(0) },
    { "SCMP_ACT_KILL", SCMP_ACT_KILL },
    { "SCMP_ACT_KILL_PROCESS", SCMP_ACT_KILL_PROCESS },
    { "SCMP_ACT_KILL_THREAD", SCMP_ACT_KILL_THREAD },
    { "SCMP_ACT_LOG", SCMP_ACT_LOG },
    { "SCMP_ACT_TRACE", SCMP_ACT_TRACE(0) },
    { "SCMP_ACT_TRAP", SCMP_ACT_TRAP },
    { 0 },
};

static const struct word comparisons[] = {
    { "SCMP_CMP_EQ", SCMP_CMP_EQ },
    { "SCMP_CMP_NE", SCMP_CMP_NE },
    { "SCMP_CMP_LT", SCMP_CMP_LT },
    { "SCMP_CMP_LE", SCMP_CMP_LE },
    { "SCMP_CMP_GT", SCMP_CMP_GT },
    { "SCMP_CMP_GE", SCMP_CMP_GE },
    { "SCMP_CMP_MASKED_EQ", SCMP_CMP_MASKED_EQ },
    { 0 },
};

static int check_member(const hw_json *member, const struct field *field, hw_error *err)
{
    while (field->name && strcmp(field->name, hw_json_key(member)) != 0)
        field++;
    if (!field->name)
        return hw_fail(err, -EINVAL, "\"%s\" is not supported", hw_json_key(member));
    /* Go programs write null for an empty list. */
    if (!hw_json_is(member, field->type) && !hw_json_is(member, HW_JSON_NULL))
        return hw_fail(err, -EINVAL, "\"%s\" must be %s", field->name,
                       hw_json_type_name(field->type));
    if (field->type != HW_JSON_ARRAY)
        return 0;
    HW_JSON_EACH (item, member)
        if (!hw_json_is(item, field->item_type))
            return hw_fail(err, -EINVAL, "each item of \"%s\" must be %s", field->name,
                           hw_json_type_name(field->item_type));
    return 0;
}

static int check_fields(const hw_json *object, const struct field *fields, hw_error *err)
{
    HW_JSON_EACH (member, object) {
        int rc = check_member(member, fields, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

static int read_word(const hw_json *object, const char *key, const struct word *word, uint32_t *out,
                     hw_error *err)
{
    const char *text = hw_json_get_text(object, key, NULL);
    if (!text)
        return hw_fail(err, -EINVAL, "\"%s\" is missing", key);
    while (word->name && strcmp(word->name, text) != 0)
        word++;
    if (!word->name)
        return hw_fail(err, -EINVAL, "the %s \"%s\" is not supported", key, text);
    *out = word->value;
    return 0;
}

/* Leaves `value` as it is when the member is absent. */
static int read_number(const hw_json *object, const char *key, uint64_t max, uint64_t *value,
                       hw_error *err)
{
    const char *digits = hw_json_digits(hw_json_get(object, key));
    if (!digits)
        return 0;
    errno = 0;
    unsigned long long number = strtoull(digits, NULL, 10);
    if (digits[strspn(digits, "0123456789")] || errno || number > max)
        return hw_fail(err, -EINVAL, "\"%s\" must be a whole number from 0 to %llu", key,
                       (unsigned long long)max);
    *value = number;
    return 0;
}

static int read_action(const hw_json *object, const char *key, const char *errno_key, uint32_t *out,
                       hw_error *err)
{
    uint32_t action = 0;
    uint64_t code = EPERM;
    int rc = read_word(object, key, actions, &action, err);
    if (rc == 0)
        rc = read_number(object, errno_key, MAX_ERRNO, &code, err);
    if (rc < 0)
        return rc;
    bool carries_code = action == SCMP_ACT_ERRNO(0) || action == SCMP_ACT_TRACE(0);
    *out = carries_code ? action | (uint32_t)code : action;
    return 0;
}

static int read_condition(const hw_json *json, struct scmp_arg_cmp *out, hw_error *err)
{
    uint32_t op = 0;
    uint64_t index = 0;
    uint64_t first = 0;
    uint64_t second = 0;
    int rc = check_fields(json, condition_fields, err);
    if (rc == 0)
        rc = read_word(json, "op", comparisons, &op, err);
    if (rc == 0)
        rc = read_number(json, "index", LAST_ARGUMENT, &index, err);
    if (rc == 0)
        rc = read_number(json, "value", UINT64_MAX, &first, err);
    if (rc == 0)
        rc = read_number(json, "valueTwo", UINT64_MAX, &second, err);
    if (rc == 0)
        *out = (struct scmp_arg_cmp){ (unsigned)index, op, first, second };
    return rc;
}

static int read_conditions(const hw_json *args, hw_seccomp_rule *rule, hw_error *err)
{
    if (hw_json_count(args) > HW_COUNT(rule->conditions))
        return hw_fail(err, -EINVAL, "\"args\" has over %zu items", HW_COUNT(rule->conditions));
    HW_JSON_EACH (item, args) {
        int rc = read_condition(item, &rule->conditions[rule->condition_count++], err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

static int read_scope(const hw_json *json, const char *arch, hw_seccomp_rule *rule, hw_error *err)
{
    const hw_json *includes = hw_json_get(json, "includes");
    const hw_json *excludes = hw_json_get(json, "excludes");
    int rc = check_fields(includes, scope_fields, err);
    if (rc == 0)
        rc = check_fields(excludes, scope_fields, err);
    if (rc < 0)
        return rc;

    const hw_json *arches = hw_json_get(includes, "arches");
    bool on_this_arch = (!hw_json_first(arches) || hw_json_has_text(arches, arch)) &&
                        !hw_json_has_text(hw_json_get(excludes, "arches"), arch);
    bool needs_capability = hw_json_first(hw_json_get(includes, "caps"));
    /* The guest's kernel is not known here, so a rule that depends on it may only refuse. */
    bool needs_kernel = hw_json_get_text(includes, "minKernel", NULL) ||
                        hw_json_get_text(excludes, "minKernel", NULL);
    rule->applies =
        on_this_arch && !needs_capability && !(needs_kernel && hw_seccomp_permits(rule->action));
    return 0;
}

int hw_seccomp_read_rule(const hw_json *json, const hw_seccomp_machine *machine,
                         hw_seccomp_rule *out, hw_error *err)
{
    hw_seccomp_rule rule = {
        .name = hw_json_get_text(json, "name", NULL),
        .names = hw_json_get(json, "names"),
    };
    int rc = check_fields(json, rule_fields, err);
    if (rc == 0 && !rule.name == !hw_json_first(rule.names))
        rc = hw_fail(err, -EINVAL, "a rule needs either \"name\" or \"names\"");
    if (rc == 0)
        rc = read_action(json, "action", "errnoRet", &rule.action, err);
    if (rc == 0)
        rc = read_conditions(hw_json_get(json, "args"), &rule, err);
    if (rc == 0)
        rc = read_scope(json, machine->docker_name, &rule, err);
    if (rc == 0)
        *out = rule;
    return rc;
}

int hw_seccomp_read_default(const hw_json *profile, uint32_t *out, hw_error *err)
{
    if (!hw_json_is(profile, HW_JSON_OBJECT))
        return hw_fail(err, -EINVAL, "it must be an object");
    int rc = check_fields(profile, profile_fields, err);
    return rc < 0 ? rc : read_action(profile, "defaultAction", "defaultErrnoRet", out, err);
}

int hw_seccomp_find_machine(const char *name, const hw_seccomp_machine **out, hw_error *err)
{
    static const hw_seccomp_machine machines[] = {
        { "x86_64", "amd64", "SCMP_ARCH_X86_64", SCMP_ARCH_X86_64 },
        { "aarch64", "arm64", "SCMP_ARCH_AARCH64", SCMP_ARCH_AARCH64 },
    };
    for (size_t i = 0; i < HW_COUNT(machines); i++)
        if (strcmp(machines[i].name, name) == 0) {
            *out = &machines[i];
            return 0;
        }
    return hw_fail(err, -ENOTSUP, "only x86_64 and aarch64 are supported, not %s", name);
}
