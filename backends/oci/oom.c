#include <sys/eventfd.h>

#include "backends/oci/cgroup.h"
#include "base/os/file.h"

#define KEY "oom_kill "
#define MAX_VMSTAT_SIZE 65536
/* Cgroup v1 tells of a shortage before the kernel has chosen what to kill, and never of the kill.
 */
#define KILL_DELAY_MS 200
#define KILL_LOOK_MS 1

static int64_t kills_on_host(void)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    (void)hw_file_read("/proc/vmstat", MAX_VMSTAT_SIZE, &text, NULL);
    return hw_cgroup_field(hw_buf_text(&text), KEY);
}

hw_cgroup_oom hw_cgroup_oom_new(void)
{
    return (hw_cgroup_oom){ .count = HW_OOM_COUNT_CLOSED, .host_kills = kills_on_host() };
}

int hw_cgroup_oom_open(hw_cgroup_oom *oom, const char *path, hw_error *err)
{
    HW_AUTO_FREE char *folder = hw_cgroup_file("memory", path, "");
    HW_AUTO_FD int folder_fd = folder ? open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    int rc = folder_fd < 0 ? -errno : hw_oom_count_open(&oom->count, folder_fd);
    errno = -rc;
    return rc < 0 ? hw_fail_errno(err, "cannot watch the sandbox's memory") : 0;
}

/* False once the cgroup has gone. */
static bool look(hw_cgroup_oom *oom)
{
    long kills = hw_oom_count_read(&oom->count);
    oom->has_killed |= kills > 0;
    return kills >= 0;
}

/* False under cgroup v2. */
static bool take_v1_events(hw_cgroup_oom *oom)
{
    eventfd_t events = 0;
    if (oom->count.v1_event_fd >= 0 && eventfd_read(oom->count.v1_event_fd, &events) == 0)
        oom->v1_events += events;
    return oom->count.v1_event_fd >= 0;
}

bool hw_cgroup_oom_attend(hw_cgroup_oom *oom)
{
    hw_deadline deadline = hw_deadline_in(take_v1_events(oom) ? KILL_DELAY_MS : 0, -1);
    bool exists;
    while ((exists = look(oom)) && !oom->has_killed && hw_deadline_check(deadline) == 0)
        (void)hw_poll(NULL, 0, hw_deadline_in(KILL_LOOK_MS, -1));
    return exists;
}

bool hw_cgroup_oom_has_killed(hw_cgroup_oom *oom, bool was_killed)
{
    if (oom->has_killed || look(oom) || !was_killed)
        return oom->has_killed;
    /* The runtime has removed the cgroup before we could look. Under v1, that is one event. */
    bool was_never_short = take_v1_events(oom) && oom->v1_events <= 1;
    oom->has_killed = !was_never_short && kills_on_host() > oom->host_kills;
    return oom->has_killed;
}
