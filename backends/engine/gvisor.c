/* The `gvisor` backend: a Docker-compatible engine with runsc, and never anything else. */
#include <seccomp.h>
#include <string.h>

#include "backends/engine/backend.h"

/* Past every call that Linux has. */
#define CALL_NUMBERS 512

static bool names(const hw_json *rule, const char *call)
{
    return hw_json_has_text(hw_json_get(rule, "names"), call) ||
           strcmp(hw_json_get_text(rule, "name", ""), call) == 0;
}

static bool is_conditional(const hw_json *rule)
{
    return hw_json_first(hw_json_get(rule, "args")) ||
           hw_json_first(hw_json_get(rule, "includes")) ||
           hw_json_first(hw_json_get(rule, "excludes"));
}

static bool reaches_default(const hw_json *rules, const char *call)
{
    HW_JSON_EACH (rule, rules)
        if (names(rule, call) && !is_conditional(rule))
            return false;
    return true;
}

/*
 * With --oci-seccomp, runsc drops the names that it does not know, such as fchmodat2, and refuses
 * those calls with EPERM whatever errnoRet says. A C library falls back only on ENOSYS, which
 * tracing without a tracer gives. So that becomes the default, and a last rule keeps EPERM for each
 * call that has a name: runsc takes the first rule that matches.
 */
static void answer_unknown_calls_with_enosys(hw_json *profile)
{
    hw_json *rules = hw_json_get(profile, "syscalls");
    if (!hw_json_is(rules, HW_JSON_ARRAY) ||
        strcmp(hw_json_get_text(profile, "defaultAction", ""), "SCMP_ACT_ERRNO") != 0)
        return;
    HW_JSON_EACH (rule, rules)
        if (names(rule, "ptrace")) /* a tracer could let a traced call go ahead */
            return;

    hw_json *last = hw_json_new_object();
    hw_json_put_text(last, "action", "SCMP_ACT_ERRNO");
    hw_json *refused = hw_json_put(last, "names", hw_json_new_array());
    for (int number = 0; number < CALL_NUMBERS; number++) {
        HW_AUTO_FREE char *call = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
        if (call && reaches_default(rules, call))
            hw_json_append(refused, hw_json_new_text(call));
    }
    if (reaches_default(rules, "_sysctl") && reaches_default(rules, "sysctl"))
        hw_json_append(refused, hw_json_new_text("sysctl")); /* runsc's name for it */
    hw_json_append(rules, last);
    hw_json_put_text(profile, "defaultAction", "SCMP_ACT_TRACE");
    hw_json_free(hw_json_take(profile, "defaultErrnoRet"));
}

static int vet(const hw_engine_info *info, const char *runtime, hw_seccomp_applier *out,
               hw_error *err)
{
    if (!hw_engine_info_runtime_is_runsc(info, runtime))
        return hw_fail(err, -ENOTSUP,
                       "the runtime '%s' is not gVisor's runsc, and the gvisor backend never falls "
                       "back; point sandbox.runtime at a runsc, or use --backend docker",
                       runtime);
    if (hw_engine_info_runtime_has_flag(info, runtime, "ignore-cgroups"))
        return hw_fail(err, -ENOTSUP,
                       "the runtime '%s' has --ignore-cgroups, so no limit on memory, CPU or "
                       "processes would hold; register it without that flag",
                       runtime);
    /* Without this flag runsc accepts the profile, and silently ignores it. */
    bool applied = hw_engine_info_runtime_has_flag(info, runtime, "oci-seccomp") &&
                   hw_engine_info_has_security(info, "seccomp");
    *out = applied ? HW_SECCOMP_BY_ENGINE : HW_SECCOMP_BY_GUEST;
    return 0;
}

static const hw_engine_flavor flavor = {
    .default_runtime = "runsc",
    .missing_runtime_cure = "install gVisor (apt install runsc), register it (sudo runsc install "
                            "-- --network=none) and restart the engine",
    .seccomp_profile = "gvisor",
    .adapt_profile = answer_unknown_calls_with_enosys,
    .task_counter = HW_TASKS_BY_GVISOR,
    .vet = vet,
};

int hw_gvisor_new(const hw_sandbox_config *config, hw_backend **out, hw_error *err)
{
    return hw_engine_backend_new(&flavor, config, out, err);
}
