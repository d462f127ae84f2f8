/* A profile as BPF, with the meaning that Docker and runc would give it. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "backends/seccomp/profile.h"
#include "base/json/json.h"
#include "base/os/file.h"

#define OPTIMIZE_BINARY_TREE 2

/* ---- Reads the parts of a profile strictly, into libseccomp's terms ---- */

#define HW_SECCOMP_MAX_CONDITIONS 16

typedef struct hw_seccomp_rule {
    bool applies; /* to a process with no capabilities, on the given architecture */
    uint32_t action;
    const char *name;     /* or NULL */
    const hw_json *names; /* an array of strings, or NULL */
    struct scmp_arg_cmp conditions[HW_SECCOMP_MAX_CONDITIONS];
    unsigned condition_count;
} hw_seccomp_rule;

/* Whether the system call goes ahead. */
static inline bool hw_seccomp_permits(uint32_t action)
{
    return action == SCMP_ACT_ALLOW || action == SCMP_ACT_LOG;
}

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

/* Reads one item of "syscalls". `arch` is as Docker spells it: "amd64". `out` borrows `json`. */
static int seccomp_read_rule(const hw_json *json, const char *arch, hw_seccomp_rule *out,
                             hw_error *err)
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
        rc = read_scope(json, arch, &rule, err);
    if (rc == 0)
        *out = rule;
    return rc;
}

/* Checks the top level of a profile, and gives its default action. */
static int seccomp_read_default(const hw_json *profile, uint32_t *out, hw_error *err)
{
    if (!hw_json_is(profile, HW_JSON_OBJECT))
        return hw_fail(err, -EINVAL, "it must be an object");
    int rc = check_fields(profile, profile_fields, err);
    return rc < 0 ? rc : read_action(profile, "defaultAction", "defaultErrnoRet", out, err);
}

/* ---- The whole filter ---- */

static const struct machine {
    const char *name;
    const char *docker_name;
    uint32_t token;
} machines[] = {
    { "x86_64", "amd64", SCMP_ARCH_X86_64 },
    { "aarch64", "arm64", SCMP_ARCH_AARCH64 },
};

struct filter {
    const struct machine *machine;
    uint32_t default_action;
    scmp_filter_ctx context;
    int newest_call; /* the highest number that a rule names */
};

static void filter_clear(struct filter *filter)
{
    if (filter->context)
        seccomp_release(filter->context);
}

static int fail_libseccomp(hw_error *err, int rc, const char *subject)
{
    errno = -rc;
    (void)hw_fail_errno(err, "libseccomp refuses %s", subject);
    return rc == -ENOMEM ? rc : -EINVAL;
}

static int filter_init(struct filter *filter, const hw_json *profile, const char *machine,
                       hw_error *err)
{
    for (size_t i = 0; i < HW_COUNT(machines); i++)
        if (strcmp(machines[i].name, machine) == 0)
            filter->machine = &machines[i];
    if (!filter->machine)
        return hw_fail(err, -ENOTSUP, "only x86_64 and aarch64 are supported, not %s", machine);
    int rc = seccomp_read_default(profile, &filter->default_action, err);
    if (rc < 0)
        return rc;

    filter->context = seccomp_init(filter->default_action);
    if (!filter->context)
        return fail_libseccomp(err, -EINVAL, "the default action");
    /* gVisor interprets the filter on every call, so its depth matters. */
    rc = seccomp_attr_set(filter->context, SCMP_FLTATR_CTL_OPTIMIZE, OPTIMIZE_BINARY_TREE);
    if (rc == 0)
        rc = seccomp_arch_remove(filter->context, SCMP_ARCH_NATIVE);
    if (rc == 0)
        rc = seccomp_arch_add(filter->context, filter->machine->token);
    return rc < 0 ? fail_libseccomp(err, rc, machine) : 0;
}

static bool repeats_an_argument(const hw_seccomp_rule *rule)
{
    unsigned seen = 0;
    for (unsigned i = 0; i < rule->condition_count; i++)
        seen |= 1U << rule->conditions[i].arg;
    return (unsigned)__builtin_popcount(seen) < rule->condition_count;
}

/* All conditions must hold; but once two are on the same argument, runc lets any one suffice. */
static int add_conditions(scmp_filter_ctx context, const hw_seccomp_rule *rule, int call)
{
    if (!repeats_an_argument(rule))
        return seccomp_rule_add_array(context, rule->action, call, rule->condition_count,
                                      rule->conditions);
    int rc = 0;
    for (unsigned i = 0; rc == 0 && i < rule->condition_count; i++)
        rc = seccomp_rule_add_array(context, rule->action, call, 1, &rule->conditions[i]);
    return rc;
}

static int add_call(struct filter *filter, const hw_seccomp_rule *rule, const char *name,
                    hw_error *err)
{
    int number = seccomp_syscall_resolve_name_arch(filter->machine->token, name);
    if (number == __NR_SCMP_ERROR && hw_seccomp_permits(filter->default_action) &&
        !hw_seccomp_permits(rule->action))
        return hw_fail(err, -EINVAL, "cannot refuse '%s': libseccomp knows no such call", name);
    if (number < 0) /* unknown, or not on this architecture */
        return 0;

    filter->newest_call = MAX(filter->newest_call, number);
    if (rule->action == filter->default_action)
        return 0;
    /* libseccomp takes this host's numbers, and translates them. */
    int rc = add_conditions(filter->context, rule, seccomp_syscall_resolve_name(name));
    return rc < 0 ? fail_libseccomp(err, rc, name) : 0;
}

static int add_rule(struct filter *filter, const hw_json *json, hw_error *err)
{
    hw_seccomp_rule rule;
    int rc = seccomp_read_rule(json, filter->machine->docker_name, &rule, err);
    if (rc != 0 || !rule.applies)
        return rc;
    if (rule.name)
        return add_call(filter, &rule, rule.name, err);
    HW_JSON_EACH (name, rule.names) {
        rc = add_call(filter, &rule, hw_json_text(name), err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

static int add_rules(struct filter *filter, const hw_json *rules, hw_error *err)
{
    HW_JSON_EACH (rule, rules) {
        int rc = add_rule(filter, rule, err);
        if (rc < 0)
            return hw_wrap(err, rc, "line %d", hw_json_line(rule));
    }
    return 0;
}

/* A C library tries the newest call first and falls back only on ENOSYS. runc does the same. */
static void write_enosys_for_newer_calls(const struct filter *filter, hw_buf *code)
{
    const struct sock_filter prologue[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, (uint32_t)filter->newest_call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
    };
    if ((filter->default_action & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO)
        hw_buf_add(code, prologue, sizeof prologue);
}

static int write_filter(const struct filter *filter, hw_buf *code, hw_error *err)
{
    /* Before version 2.6, libseccomp exports only to a descriptor. */
    HW_AUTO_FD int fd = memfd_create("seccomp", MFD_CLOEXEC);
    if (fd < 0)
        return hw_fail_errno(err, "cannot create a memory file");
    int rc = seccomp_export_bpf(filter->context, fd);
    if (rc < 0)
        return fail_libseccomp(err, rc, "the filter");
    if (lseek(fd, 0, SEEK_SET) < 0)
        return hw_fail_errno(err, "cannot rewind a memory file");
    write_enosys_for_newer_calls(filter, code);
    size_t room = BPF_MAXINSNS * sizeof(struct sock_filter) - code->size;
    return hw_fd_read_all(fd, "the filter", room, code, err);
}

int hw_seccomp_compile(const hw_json *profile, const char *machine, hw_buf *program, hw_error *err)
{
    __attribute__((cleanup(filter_clear))) struct filter filter = { 0 };
    HW_AUTO_BUF hw_buf code = { 0 };
    int rc = filter_init(&filter, profile, machine, err);
    if (rc == 0)
        rc = add_rules(&filter, hw_json_get(profile, "syscalls"), err);
    if (rc == 0)
        rc = write_filter(&filter, &code, err);
    if (rc < 0)
        return hw_wrap(err, rc, "cannot compile the seccomp profile");
    hw_buf_add(program, code.data, code.size);
    return code.failed || program->failed ? hw_fail_memory(err) : 0;
}
