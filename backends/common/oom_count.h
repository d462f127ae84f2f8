/* The kernel's count of a cgroup's out-of-memory kills. It goes with the cgroup. */
#pragma once

#include <poll.h>
#include <stdbool.h>

typedef struct hw_oom_count {
    int fd;
    int v1_event_fd; /* counts each shortage of memory, and the cgroup's removal; -1 under v2 */
} hw_oom_count;

#define HW_OOM_COUNT_CLOSED ((hw_oom_count){ -1, -1 })

/* `folder_fd` is the memory cgroup's. 0 or a negative errno; it needs closing in either case. */
int hw_oom_count_open(hw_oom_count *count, int folder_fd);
void hw_oom_count_close(hw_oom_count *count);

/* What becomes ready when memory is short, which is before any kill. */
struct pollfd hw_oom_count_notice(const hw_oom_count *count);
/* The number of kills; negative once the cgroup has gone. Thread-safe. */
long hw_oom_count_read(const hw_oom_count *count);
