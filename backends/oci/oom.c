#include <stdio.h>
#include <sys/epoll.h>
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

hw_oom_counter hw_oom_counter_new(void)
{
    return (hw_oom_counter){ .count_fd = -1, .event_fd = -1, .host_kills = kills_on_host() };
}

static bool is_v1(const hw_oom_counter *counter)
{
    return counter->events == EPOLLIN;
}

static int subscribe_v1(hw_oom_counter *counter, const char *path)
{
    HW_AUTO_FREE char *file = hw_cgroup_file("memory", path, "cgroup.event_control");
    HW_AUTO_FD int control_fd = file ? open(file, O_WRONLY | O_CLOEXEC) : -1;
    if (control_fd < 0 || (counter->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return -1;
    return dprintf(control_fd, "%d %d", counter->event_fd, counter->count_fd);
}

int hw_oom_counter_open(hw_oom_counter *counter, const char *path, hw_error *err)
{
    bool v2 = hw_cgroup_is_v2();
    HW_AUTO_FREE char *file =
        hw_cgroup_file("memory", path, v2 ? "memory.events" : "memory.oom_control");
    counter->events = v2 ? EPOLLPRI : EPOLLIN;
    counter->count_fd = file ? open(file, O_RDONLY | O_CLOEXEC) : -1;
    if (counter->count_fd >= 0 && v2)
        counter->event_fd = counter->count_fd;
    else if (counter->count_fd < 0 || subscribe_v1(counter, path) < 0)
        return hw_fail_errno(err, "cannot watch the sandbox's memory");
    return 0;
}

/* False once the cgroup has gone. */
static bool look(hw_oom_counter *counter)
{
    char text[512];
    ssize_t size = pread(counter->count_fd, text, sizeof text - 1, 0);
    if (size <= 0)
        return false;
    text[size] = '\0';
    counter->has_killed |= hw_cgroup_field(text, KEY) > 0;
    return true;
}

static void take_signals(hw_oom_counter *counter)
{
    eventfd_t signals = 0;
    if (eventfd_read(counter->event_fd, &signals) == 0)
        counter->signals += signals;
}

bool hw_oom_counter_attend(hw_oom_counter *counter)
{
    if (!is_v1(counter))
        return look(counter);
    take_signals(counter);
    hw_deadline deadline = hw_deadline_in(KILL_DELAY_MS, -1);
    bool exists;
    while ((exists = look(counter)) && !counter->has_killed && hw_deadline_check(deadline) == 0)
        (void)hw_poll(NULL, 0, hw_deadline_in(KILL_LOOK_MS, -1));
    return exists;
}

bool hw_oom_counter_has_killed(hw_oom_counter *counter, bool was_killed)
{
    if (counter->has_killed || look(counter) || !was_killed)
        return counter->has_killed;
    /* The runtime has removed the cgroup before we could look. */
    if (is_v1(counter))
        take_signals(counter);
    counter->has_killed =
        (!is_v1(counter) || counter->signals > 1) && kills_on_host() > counter->host_kills;
    return counter->has_killed;
}

void hw_oom_counter_clear(hw_oom_counter *counter)
{
    if (counter->event_fd == counter->count_fd)
        counter->event_fd = -1;
    hw_fd_close(&counter->event_fd);
    hw_fd_close(&counter->count_fd);
}
