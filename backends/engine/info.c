#include "backends/engine/backend.h"

#include <string.h>

/* What follows `prefix`, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    size_t size = strlen(prefix);
    return text && strncmp(text, prefix, size) == 0 ? text + size : NULL;
}

bool hw_engine_info_has_security(const hw_engine_info *info, const char *name)
{
    HW_JSON_EACH (option, hw_json_get(info, "SecurityOptions")) {
        const char *rest = after(after(hw_json_text(option), "name="), name);
        if (rest && (*rest == '\0' || *rest == ','))
            return true;
    }
    return false;
}

static const hw_json *find_runtime(const hw_engine_info *info, const char *runtime)
{
    return hw_json_get(hw_json_get(info, "Runtimes"), runtime);
}

bool hw_engine_info_has_runtime(const hw_engine_info *info, const char *runtime)
{
    return find_runtime(info, runtime);
}

bool hw_engine_info_runtime_is_runsc(const hw_engine_info *info, const char *runtime)
{
    const hw_json *entry = find_runtime(info, runtime);
    return after(basename(hw_json_get_text(entry, "path", "")), "runsc") ||
           strstr(hw_json_get_text(entry, "runtimeType", ""), "runsc");
}

bool hw_engine_info_runtime_has_flag(const hw_engine_info *info, const char *runtime,
                                     const char *flag)
{
    bool set = false;
    HW_JSON_EACH (argument, hw_json_get(find_runtime(info, runtime), "runtimeArgs")) {
        const char *name = after(hw_json_text(argument), "-");
        const char *value = name ? after(name + (*name == '-'), flag) : NULL;
        if (value && (*value == '\0' || *value == '='))
            set = *value == '\0' || strcmp(value, "=true") == 0;
    }
    return set;
}

bool hw_engine_info_runtime_is_offline(const hw_engine_info *info, const char *runtime)
{
    const char *network = NULL;
    HW_JSON_EACH (argument, hw_json_get(find_runtime(info, runtime), "runtimeArgs")) {
        const char *name = after(hw_json_text(argument), "-");
        const char *value = name ? after(name + (*name == '-'), "network") : NULL;
        if (value && (*value == '\0' || *value == '='))
            network = *value ? value + 1 : hw_json_text(hw_json_next(argument));
    }
    return network && strcmp(network, "none") == 0;
}

bool hw_engine_info_is_snap(const hw_engine_info *info)
{
    return after(hw_json_get_text(info, "DockerRootDir", ""), "/var/snap/docker/") ||
           after(hw_json_get_text(info, "OperatingSystem", ""), "Ubuntu Core");
}

int hw_engine_info_check_limits(const hw_engine_info *info, hw_error *err)
{
    static const struct {
        const char *key, *what, *cure;
    } limits[] = {
        { "MemoryLimit", "memory", "enable the memory cgroup (boot with cgroup_enable=memory)" },
        { "SwapLimit", "swap", "enable swap accounting (boot with swapaccount=1)" },
        { "CpuCfsQuota", "CPU time", "enable the cpu cgroup, or delegate it to a rootless engine" },
        { "PidsLimit", "processes", "enable the pids cgroup, or delegate it to a rootless engine" },
    };
    for (size_t i = 0; i < HW_COUNT(limits); i++)
        if (!hw_json_is_true(hw_json_get(info, limits[i].key)))
            return hw_fail(err, -ENOTSUP, "the engine cannot limit %s; %s", limits[i].what,
                           limits[i].cure);
    return 0;
}
