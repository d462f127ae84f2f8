#include "backends/common/hardening.h"

#include <inttypes.h>
#include <sys/resource.h>

/* Host tasks that runsc needs for each task of the guest, and for itself. */
#define HOST_TASKS_EACH 8
#define HOST_TASKS_BASE 256

static void add_rlimit(hw_hardening *h, int resource, const char *name, const char *short_name,
                       int64_t value)
{
    h->rlimits[h->rlimit_count++] = (hw_rlimit){ resource, name, short_name, value };
}

static void limit_tasks(hw_hardening *h, int64_t pids, hw_task_counter counter)
{
    if (counter == HW_TASKS_BY_CGROUP) {
        h->host_tasks = pids;
        return;
    }
    add_rlimit(h, RLIMIT_NPROC, "RLIMIT_NPROC", "nproc", pids);
    /*
     * Reaching the cgroup's limit kills all of gVisor without a word, so it is only a backstop. The
     * guest's own kernel enforces the real limit, with a clean EAGAIN.
     */
    if (counter == HW_TASKS_BY_GVISOR)
        h->host_tasks = pids * HOST_TASKS_EACH + HOST_TASKS_BASE;
}

static void add_folders(hw_hardening *h, const hw_sandbox_config *config,
                        const hw_container_spec *spec)
{
    /* runc gives a tmpfs the mode of the image's folder that it covers, so the owner matters. */
    const hw_tmpfs folders[] = {
        { "workspace", HW_GUEST_WORKSPACE, spec->workspace_bytes, 01777, true, true },
        { "input", HW_GUEST_INPUT, spec->input_bytes, 0555, true, true },
        /* noexec would stop nothing: a program can run what it writes to the workspace. */
        { "tmp", "/tmp", config->tmp_bytes, 01777, true, true },
        { "shm", "/dev/shm", config->tmp_bytes, 01777, false, false },
    };
    for (size_t i = 0; i < HW_COUNT(folders); i++)
        if (folders[i].bytes > 0)
            h->tmpfs[h->tmpfs_count++] = folders[i];
}

hw_hardening hw_hardening_of(const hw_sandbox_config *config, const hw_container_spec *spec,
                             hw_task_counter counter)
{
    hw_hardening h = {
        .uid = spec->uid,
        .gid = spec->gid,
        .read_only_root = true,
        .no_capabilities = true,
        .no_new_privileges = true,
        .offline = config->network != HW_NETWORK_FULL,
        .apparmor_profile = config->apparmor_profile,
        .memory_bytes = config->memory_bytes,
        .memory_and_swap_bytes = config->memory_bytes,
        .millicpus = config->millicpus,
    };
    limit_tasks(&h, config->pids, counter);
    add_rlimit(&h, RLIMIT_NOFILE, "RLIMIT_NOFILE", "nofile", config->open_files);
    add_rlimit(&h, RLIMIT_FSIZE, "RLIMIT_FSIZE", "fsize", config->max_file_bytes);
    add_rlimit(&h, RLIMIT_CORE, "RLIMIT_CORE", "core", 0);
    add_folders(&h, config, spec);
    return h;
}

void hw_hardening_report(const hw_hardening *h, hw_json *protections)
{
    hw_json_put_text(protections, "root", h->read_only_root ? "read-only" : "writable");
    hw_json_put_text(protections, "capabilities", h->no_capabilities ? "none" : "default");
    hw_json_put_bool(protections, "no_new_privileges", h->no_new_privileges);
    hw_json_put_int(protections, "memory", h->memory_bytes);
    hw_json_put(protections, "cpus", hw_json_new_fixed(h->millicpus, 3));
}

char *hw_tmpfs_options(const hw_tmpfs *tmpfs, uid_t guest_uid, gid_t guest_gid)
{
    HW_AUTO_BUF hw_buf options = { 0 };
    hw_buf_printf(&options, "rw,%s,nosuid,nodev,mode=%o,size=%" PRId64,
                  tmpfs->runs_programs ? "exec" : "noexec", tmpfs->mode, tmpfs->bytes);
    if (tmpfs->is_guests)
        hw_buf_printf(&options, ",uid=%u,gid=%u", guest_uid, guest_gid);
    return hw_buf_take(&options);
}
