/* What is concluded from an engine's description of itself. */
#include "backends/engine/backend.h"
#include "tools/quoted.h"

#define SECURITY(options) "{'SecurityOptions':[" options "]}"
#define RUNTIME(entry) "{'Runtimes':{'runsc':{" entry "}}}"
#define ARGUMENTS(list) RUNTIME("'runtimeArgs':[" list "]")

static bool seccomp(const hw_engine_info *info)
{
    return hw_engine_info_has_security(info, "seccomp");
}

static bool registered(const hw_engine_info *info)
{
    return hw_engine_info_has_runtime(info, "runsc");
}

static bool runsc(const hw_engine_info *info)
{
    return hw_engine_info_runtime_is_runsc(info, "runsc");
}

static bool flag(const hw_engine_info *info)
{
    return hw_engine_info_runtime_has_flag(info, "runsc", "oci-seccomp");
}

static bool offline(const hw_engine_info *info)
{
    return hw_engine_info_runtime_is_offline(info, "runsc");
}

static const struct fact_case {
    const char *name;
    bool (*ask)(const hw_engine_info *info);
    const char *info;
    bool want;
} facts[] = {
    { "a bare option", seccomp, SECURITY("'name=apparmor','name=seccomp'"), true },
    { "an option with details", seccomp, SECURITY("'name=seccomp,profile=default'"), true },
    { "a longer option", seccomp, SECURITY("'name=seccomp2',7"), false },
    { "no options", seccomp, "{'SecurityOptions':null}", false },
    { "a registered runtime", registered, RUNTIME(""), true },
    { "another runtime", registered, "{'Runtimes':{'runc':{}}}", false },
    { "runsc by path", runsc, RUNTIME("'path':'/usr/bin/runsc'"), true },
    { "runsc on the PATH", runsc, RUNTIME("'path':'runsc'"), true },
    { "runsc by shim", runsc, RUNTIME("'runtimeType':'io.containerd.runsc.v1'"), true },
    { "runc under the name runsc", runsc, RUNTIME("'path':'/usr/bin/runc'"), false },
    { "runc in a folder named runsc", runsc, RUNTIME("'path':'/opt/runsc/runc'"), false },
    { "no runtimes", runsc, "{}", false },
    { "a flag", flag, ARGUMENTS("'--network=none','--oci-seccomp'"), true },
    { "a flag with one dash", flag, ARGUMENTS("'-oci-seccomp'"), true },
    { "a flag set true", flag, ARGUMENTS("'--oci-seccomp=true'"), true },
    { "a flag set false", flag, ARGUMENTS("'--oci-seccomp=false'"), false },
    { "the last flag clears", flag, ARGUMENTS("'--oci-seccomp','--oci-seccomp=0'"), false },
    { "the last flag sets", flag, ARGUMENTS("'--oci-seccomp=false','--oci-seccomp'"), true },
    { "a longer flag", flag, ARGUMENTS("'--oci-seccomp-log'"), false },
    { "a word that is no flag", flag, ARGUMENTS("'oci-seccomp','-','',1"), false },
    { "no arguments", flag, RUNTIME(""), false },
    { "no network", offline, ARGUMENTS("'--network=none'"), true },
    { "no network, in two words", offline, ARGUMENTS("'-network','none'"), true },
    { "the default network", offline, ARGUMENTS("'--network-x=none'"), false },
    { "the last network counts", offline, ARGUMENTS("'--network=none','--network=host'"), false },
    { "a network with no value", offline, ARGUMENTS("'--network'"), false },
    { "a snap's folder", hw_engine_info_is_snap, "{'DockerRootDir':'/var/snap/docker/x'}", true },
    { "a snap's system", hw_engine_info_is_snap, "{'OperatingSystem':'Ubuntu Core 22'}", true },
    { "no snap", hw_engine_info_is_snap, "{'OperatingSystem':'Ubuntu 24.04'}", false },
};

static void test_fact(void **state)
{
    const struct fact_case *c = *state;
    HW_AUTO(hw_json) *info = parse_quoted(c->info);
    assert_int_equal(c->ask(info), c->want);
}

static const struct limit_case {
    const char *key;
    const char *fault;
} limits[] = {
    { "MemoryLimit", "cannot limit memory; " },
    { "SwapLimit", "cannot limit swap; " },
    { "CpuCfsQuota", "cannot limit CPU time; " },
    { "PidsLimit", "cannot limit processes; " },
};

static void test_limit_is_needed(void **state)
{
    const struct limit_case *c = *state;
    HW_AUTO(hw_json) *info = hw_json_new_object();
    for (size_t i = 0; i < HW_COUNT(limits); i++)
        hw_json_put_bool(info, limits[i].key, true);
    hw_error err = { "" };
    assert_int_equal(hw_engine_info_check_limits(info, &err), 0);

    hw_json_put_bool(info, c->key, false);
    assert_int_equal(hw_engine_info_check_limits(info, &err), -ENOTSUP);
    assert_contains(err.message, c->fault);
    hw_json_free(hw_json_take(info, c->key));
    assert_int_equal(hw_engine_info_check_limits(info, &err), -ENOTSUP);
}

int main(void)
{
    return RUN_TABLE(test_fact, facts) + RUN_TABLE(test_limit_is_needed, limits);
}
