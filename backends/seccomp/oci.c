/* The OCI format is Docker's without the rules' scopes, which an engine would have resolved. */
#include "backends/seccomp/profile.h"
#include "backends/seccomp/rules.h"

static void copy_member(const hw_json *from, const char *key, hw_json *to)
{
    if (hw_json_get(from, key))
        hw_json_put(to, key, hw_json_copy(hw_json_get(from, key)));
}

static int add_rules(const hw_json *profile, const hw_seccomp_machine *machine, hw_json *rules,
                     hw_error *err)
{
    HW_JSON_EACH (json, hw_json_get(profile, "syscalls")) {
        hw_seccomp_rule rule;
        int rc = hw_seccomp_read_rule(json, machine, &rule, err);
        if (rc != 0)
            return hw_wrap(err, rc, "line %d", hw_json_line(json));
        if (!rule.applies)
            continue;
        hw_json *copy = hw_json_append(rules, hw_json_new_object());
        hw_json_put(copy, "names",
                    rule.name ? hw_json_new_texts((const char *[]){ rule.name, NULL })
                              : hw_json_copy(rule.names));
        copy_member(json, "action", copy);
        copy_member(json, "errnoRet", copy);
        copy_member(json, "args", copy);
    }
    return 0;
}

int hw_seccomp_to_oci(const hw_json *profile, const char *machine, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *seccomp = hw_json_new_object();
    const hw_seccomp_machine *found = NULL;
    int rc = hw_seccomp_find_machine(machine, &found, err);
    if (rc == 0)
        rc = hw_seccomp_read_default(profile, &(uint32_t){ 0 }, err);
    if (rc == 0)
        rc = add_rules(profile, found, hw_json_put(seccomp, "syscalls", hw_json_new_array()), err);
    if (rc != 0)
        return hw_wrap(err, rc, "cannot use the seccomp profile");
    copy_member(profile, "defaultAction", seccomp);
    copy_member(profile, "defaultErrnoRet", seccomp);
    hw_json_put(seccomp, "architectures",
                hw_json_new_texts((const char *[]){ found->oci_name, NULL }));
    if (!hw_json_is_whole(seccomp))
        return hw_fail_memory(err);
    *out = HW_TAKE(seccomp);
    return 0;
}
