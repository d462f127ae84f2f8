#include "backends/common/oom_count.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/os/deadline.h"
#include "base/os/file.h"

#define KILLS_FIELD "\noom_kill "

int hw_oom_count_open(hw_oom_count *count, int folder_fd)
{
    count->fd = openat(folder_fd, "memory.events", O_RDONLY | O_CLOEXEC);
    if (count->fd >= 0 || errno != ENOENT)
        return count->fd < 0 ? -errno : 0;
    /* Under cgroup v1 the file cannot be polled, and an eventfd is registered instead. */
    count->fd = openat(folder_fd, "memory.oom_control", O_RDONLY | O_CLOEXEC);
    HW_AUTO_FD int control_fd =
        count->fd < 0 ? -1 : openat(folder_fd, "cgroup.event_control", O_WRONLY | O_CLOEXEC);
    int rc = control_fd < 0 ? -errno : hw_flag_new(&count->v1_event_fd, NULL);
    char order[32];
    int size = snprintf(order, sizeof order, "%d %d", count->v1_event_fd, count->fd);
    return rc < 0 ? rc : hw_fd_write_all(control_fd, order, (size_t)size);
}

void hw_oom_count_close(hw_oom_count *count)
{
    hw_fd_close(&count->fd);
    hw_fd_close(&count->v1_event_fd);
}

struct pollfd hw_oom_count_notice(const hw_oom_count *count)
{
    return count->v1_event_fd < 0 ? (struct pollfd){ .fd = count->fd, .events = POLLPRI }
                                  : (struct pollfd){ .fd = count->v1_event_fd, .events = POLLIN };
}

long hw_oom_count_read(const hw_oom_count *count)
{
    char text[512];
    ssize_t size = pread(count->fd, text, sizeof text - 1, 0);
    if (size <= 0)
        return -1;
    text[size] = '\0';
    const char *field = strstr(text, KILLS_FIELD);
    return field ? strtol(field + strlen(KILLS_FIELD), NULL, 10) : 0;
}
