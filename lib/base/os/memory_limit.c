#include "base/os/memory_limit.h"

#include <string.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/os/file.h"

#define LARGEST_FILE 65536

/* In a container the mount may start below the path's top, so each ancestor is tried, root too. */
static size_t tightest(const char *mount, char *group, const char *file, size_t limit)
{
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        HW_AUTO_FREE char *path = hw_format("%s%s/%s", mount, group, file);
        HW_AUTO_BUF hw_buf text = { 0 };
        if (!path || hw_file_read(path, LARGEST_FILE, &text, NULL) < 0)
            continue;
        size_t bytes = strtoull(hw_buf_text(&text), NULL, 10); /* 0 for "max" */
        limit = bytes ? MIN(limit, bytes) : limit;
    }
    return limit;
}

size_t hw_memory_limit(void)
{
    size_t limit = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    HW_AUTO_BUF hw_buf groups = { 0 };
    (void)hw_file_read("/proc/self/cgroup", LARGEST_FILE, &groups, NULL);
    for (char *rest = groups.data, *line; (line = strsep(&rest, "\n"));) {
        char *version1 = strstr(line, ":memory:");
        if (version1)
            limit = tightest("/sys/fs/cgroup/memory", version1 + strlen(":memory:"),
                             "memory.limit_in_bytes", limit);
        else if (strncmp(line, "0::", strlen("0::")) == 0)
            limit = tightest("/sys/fs/cgroup", line + strlen("0::"), "memory.max", limit);
    }
    return limit;
}
