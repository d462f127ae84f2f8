/*
 * The kernel's own count of a container's out-of-memory kills. It is gone with the cgroup, soon
 * after the last process, and cgroup v2 may delay a notification by 10 ms: that is how containerd
 * misses a kill. But the limit is reached before anything is killed, so from that notification on
 * the count is read every millisecond.
 */
#include <string.h>

#include "backends/common/oom_count.h"
#include "backends/engine/internal.h"
#include "base/os/file.h"

#define CGROUPS "/sys/fs/cgroup"
#define MAX_LISTING 65536
#define READ_INTERVAL_MS 1
#define READS_PER_NOTIFICATION 200

struct hw_oom_counter {
    const hw_engine *engine;
    hw_oom_watch *watch;
    pthread_t thread;
    int stop_fd;
    hw_oom_count count;
    atomic_bool is_found; /* by the thread, which has then set `count` */
};

char *hw_memory_cgroup_folder(const char *listing, const char *id)
{
    const char *v1 = strstr(listing, ":memory:/");
    const char *v2 = strstr(listing, "0::/");
    if (!v1 && !v2)
        return NULL;
    const char *path = strchr(v1 ? v1 : v2, '/');
    size_t size = strcspn(path, "\n");
    /* Otherwise the pid is of another machine or namespace, or the cgroup is shared. */
    if (!*id || !memmem(path, size, id, strlen(id)))
        return NULL;
    return hw_format(CGROUPS "%s%.*s", v1 ? "/memory" : "", (int)size, path);
}

static int open_cgroup(const hw_oom_counter *self)
{
    HW_AUTO_FREE char *path = hw_engine_path("/containers/", self->watch->container, "/json");
    HW_AUTO(hw_json) *container = NULL;
    if (hw_engine_call(self->engine, &(hw_engine_request){ .method = "GET", .path = path },
                       hw_engine_deadline(self->engine, self->stop_fd), &container, NULL) < 0)
        return -1;
    long long pid = hw_json_int(hw_json_get_path(container, "State.Pid"), 0);
    HW_AUTO_FREE char *name = hw_format("/proc/%lld/cgroup", pid);
    HW_AUTO_BUF hw_buf listing = { 0 };
    if (!name || hw_file_read(name, MAX_LISTING, &listing, NULL) < 0)
        return -1;
    HW_AUTO_FREE char *folder =
        hw_memory_cgroup_folder(hw_buf_text(&listing), hw_json_get_text(container, "Id", ""));
    return folder ? open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
}

/* Returns whether there is still something to learn. */
static bool read_count(hw_oom_counter *self)
{
    long kills = self->is_found && !self->watch->killed ? hw_oom_count_read(&self->count) : -1;
    if (kills <= 0)
        return kills == 0;
    self->watch->killed = true;
    hw_flag_raise(self->watch->wake_fd);
    return false;
}

static bool find_count(hw_oom_counter *self)
{
    HW_AUTO_FD int folder_fd = open_cgroup(self);
    self->is_found = folder_fd >= 0 && hw_oom_count_open(&self->count, folder_fd) == 0;
    return self->is_found;
}

static void *follow_count(void *argument)
{
    hw_oom_counter *self = argument;
    if (!find_count(self))
        return NULL;
    struct pollfd notice = hw_oom_count_notice(&self->count);
    for (int reads_left = 0; read_count(self);) {
        int rc = hw_poll(&notice, 1,
                         reads_left > 0 ? hw_deadline_in(READ_INTERVAL_MS, self->stop_fd)
                                        : hw_deadline_never(self->stop_fd));
        if (rc < 0 && rc != -ETIMEDOUT)
            break;
        reads_left = rc == 0 ? READS_PER_NOTIFICATION : reads_left - 1;
        if (rc == 0 && self->count.v1_event_fd >= 0)
            hw_flag_lower(self->count.v1_event_fd);
    }
    return NULL;
}

hw_oom_counter *hw_oom_counter_new(const hw_engine *engine, hw_oom_watch *watch)
{
    HW_AUTO_FREE hw_oom_counter *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (hw_oom_counter){
        .engine = engine, .watch = watch, .stop_fd = -1, .count = HW_OOM_COUNT_CLOSED
    };
    if (engine->endpoint.route.unix_socket && hw_flag_new(&self->stop_fd, NULL) == 0 &&
        hw_thread_start(follow_count, self, &self->thread, NULL) == 0)
        return HW_TAKE(self);
    hw_fd_close(&self->stop_fd);
    return NULL;
}

void hw_oom_counter_check(hw_oom_counter *counter)
{
    if (counter)
        (void)read_count(counter);
}

void hw_oom_counter_free(hw_oom_counter *counter)
{
    if (!counter)
        return;
    hw_flag_raise(counter->stop_fd);
    pthread_join(counter->thread, NULL);
    hw_oom_count_close(&counter->count);
    hw_fd_close(&counter->stop_fd);
    free(counter);
}
