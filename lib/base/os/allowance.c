#include "base/os/allowance.h"

#include <stddef.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/json/cost.h"
#include "base/os/file.h"

/* Less than this is not counted: the number of its holders is what bounds it. */
#define NEGLIGIBLE_BYTES ((size_t)64 << 10)
/* A run holds these until it ends, which can take long, but there are few runs at a time. */
#define NEGLIGIBLE_PER_RUN_BYTES ((size_t)2 << 20)

#define LARGEST_FILE 65536
#define ROOM_WITHIN_MS 60000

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

/* The machine's memory, or the tightest limit on this process or its cgroup, of either version. */
static size_t memory_limit(void)
{
    size_t limit = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    struct rlimit data;
    if (getrlimit(RLIMIT_DATA, &data) == 0)
        limit = MIN(limit, data.rlim_cur);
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

/* Global, because memory is the whole process's. */
static struct {
    pthread_mutex_t mutex;
    hw_cond released;
    size_t available; /* to the process; 0 until it is needed */
    size_t size, used;
    bool has_outsider[HW_MEMORY_USE_COUNT];
} all = { .mutex = PTHREAD_MUTEX_INITIALIZER };

/* The threads that held shares have not come along. */
static void start_afresh(void)
{
    all = (__typeof__(all)){ PTHREAD_MUTEX_INITIALIZER, .size = all.size };
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(NULL, NULL, start_afresh);
}

void hw_allowance_set(size_t bytes)
{
    HW_LOCK(&all.mutex);
    all.size = bytes;
    hw_cond_broadcast(&all.released);
}

/* With the mutex held, as for the next two. */
static void measure(void)
{
    if (all.available == 0)
        all.available = memory_limit();
    if (all.size == 0)
        all.size = all.available / 4;
}

static bool grow_inside(hw_share *share, size_t bytes)
{
    if (share->is_outside || all.used - share->bytes + bytes > all.size)
        return false;
    all.used += bytes - share->bytes;
    share->bytes = bytes;
    return true;
}

static bool grow_outside(hw_share *share, size_t bytes)
{
    if (!share->is_outside) {
        if (all.has_outsider[share->use])
            return false;
        all.used -= share->bytes;
        all.has_outsider[share->use] = share->is_outside = true;
        hw_cond_broadcast(&all.released);
    }
    share->bytes = bytes;
    return true;
}

static bool needs_nothing(const hw_share *share, size_t bytes)
{
    if (!share || bytes <= share->bytes)
        return true;
    return bytes < (share->use == HW_MEMORY_OUTPUT ? NEGLIGIBLE_PER_RUN_BYTES : NEGLIGIBLE_BYTES);
}

bool hw_share_try(hw_share *share, size_t bytes)
{
    if (needs_nothing(share, bytes))
        return true;
    HW_LOCK(&all.mutex);
    measure();
    return grow_inside(share, bytes);
}

int hw_share_await(hw_share *share, size_t bytes, hw_deadline deadline, hw_error *err)
{
    if (needs_nothing(share, bytes))
        return 0;
    HW_LOCK(&all.mutex);
    measure();
    if (bytes > MAX(all.size, all.available / 2))
        return hw_fail(err, -ENOMEM,
                       "it needs %zuMiB of memory, which is over max_memory, and over half of the "
                       "host's memory for Hatchway",
                       bytes >> 20);
    while (!grow_inside(share, bytes) && !grow_outside(share, bytes)) {
        int rc = hw_cond_wait(&all.released, &all.mutex, deadline);
        if (rc < 0)
            return hw_fail(err, rc, "other work holds all the memory that max_memory allows");
    }
    return 0;
}

bool hw_share_keep_for_review(hw_share *share)
{
    if (!share || !share->is_outside || share->use == HW_MEMORY_REVIEW)
        return true;
    HW_LOCK(&all.mutex);
    hw_share kept = { .use = HW_MEMORY_REVIEW };
    if (!grow_inside(&kept, share->bytes) && !grow_outside(&kept, share->bytes))
        return false;
    all.has_outsider[share->use] = false;
    *share = kept;
    hw_cond_broadcast(&all.released);
    return true;
}

void hw_share_release(hw_share *share)
{
    if (!share || share->bytes == 0)
        return;
    HW_LOCK(&all.mutex);
    if (share->is_outside)
        all.has_outsider[share->use] = false;
    else
        all.used -= MIN(share->bytes, all.used);
    *share = (hw_share){ .use = share->use };
    hw_cond_broadcast(&all.released);
}

void hw_share_move(hw_share *to, hw_share *from)
{
    if (!to)
        return;
    hw_share_release(to);
    *to = *from;
    *from = (hw_share){ .use = from->use };
}

int hw_share_parse_json(const char *text, size_t size, size_t trees, hw_share *share, hw_json **out,
                        hw_error *err)
{
    share->use = HW_MEMORY_TREE;
    int rc = hw_share_await(share, trees * (size + hw_json_overhead(text, size)),
                            hw_deadline_in(ROOM_WITHIN_MS, -1), err);
    return rc < 0 ? hw_wrap(err, -ENOMEM, "the JSON cannot be held")
                  : hw_json_parse(text, size, NULL, out, err);
}
