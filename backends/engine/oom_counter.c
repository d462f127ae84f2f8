/*
 * The kernel's own count of a container's out-of-memory kills. It is gone with the cgroup, soon
 * after the last process, and cgroup v2 may delay a notification by 10 ms: that is how containerd
 * misses a kill. But the limit is reached before anything is killed, so from that notification on
 * the count is read every millisecond.
 */
#include <stdio.h>
#include <string.h>

#include "backends/engine/internal.h"
#include "base/os/file.h"

#define CGROUPS "/sys/fs/cgroup"
#define KILLS_FIELD "\noom_kill "
#define MAX_LISTING 65536
#define READ_INTERVAL_MS 1
#define READS_PER_NOTIFICATION 200

struct hw_oom_counter {
    const hw_engine *engine;
    hw_oom_watch *watch;
    pthread_t thread;
    int stop_fd;
    atomic_int counts_fd; /* -1 until the thread has found it */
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
    char text[512];
    int fd = self->counts_fd;
    ssize_t size = fd < 0 || self->watch->killed ? -1 : pread(fd, text, sizeof text - 1, 0);
    if (size < 0)
        return false;
    text[size] = '\0';
    const char *field = strstr(text, KILLS_FIELD);
    if (!field || strtol(field + strlen(KILLS_FIELD), NULL, 10) == 0)
        return true;
    self->watch->killed = true;
    hw_flag_raise(self->watch->wake_fd);
    return false;
}

/* Under cgroup v1 the file cannot be polled, and an eventfd is registered instead. */
static int subscribe_v1(int folder_fd, int counts_fd, int *out_fd)
{
    HW_AUTO_FD int control_fd = openat(folder_fd, "cgroup.event_control", O_WRONLY | O_CLOEXEC);
    if (control_fd < 0 || hw_flag_new(out_fd, NULL) < 0)
        return -EIO;
    return dprintf(control_fd, "%d %d", *out_fd, counts_fd) < 0 ? -EIO : 0;
}

static int open_counts(hw_oom_counter *self, int *v1_fd)
{
    HW_AUTO_FD int folder_fd = open_cgroup(self);
    if (folder_fd < 0)
        return -ENOENT;
    self->counts_fd = openat(folder_fd, "memory.events", O_RDONLY | O_CLOEXEC);
    if (self->counts_fd >= 0)
        return 0;
    self->counts_fd = openat(folder_fd, "memory.oom_control", O_RDONLY | O_CLOEXEC);
    return self->counts_fd < 0 ? -ENOENT : subscribe_v1(folder_fd, self->counts_fd, v1_fd);
}

static void *follow_count(void *argument)
{
    hw_oom_counter *self = argument;
    HW_AUTO_FD int v1_fd = -1;
    if (open_counts(self, &v1_fd) < 0)
        return NULL;
    struct pollfd notice = v1_fd < 0 ? (struct pollfd){ .fd = self->counts_fd, .events = POLLPRI }
                                     : (struct pollfd){ .fd = v1_fd, .events = POLLIN };
    for (int reads_left = 0; read_count(self);) {
        int rc = hw_poll(&notice, 1,
                         reads_left > 0 ? hw_deadline_in(READ_INTERVAL_MS, self->stop_fd)
                                        : hw_deadline_never(self->stop_fd));
        if (rc < 0 && rc != -ETIMEDOUT)
            break;
        reads_left = rc == 0 ? READS_PER_NOTIFICATION : reads_left - 1;
        if (rc == 0 && v1_fd >= 0)
            hw_flag_lower(v1_fd);
    }
    return NULL;
}

hw_oom_counter *hw_oom_counter_new(const hw_engine *engine, hw_oom_watch *watch)
{
    HW_AUTO_FREE hw_oom_counter *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (hw_oom_counter){ .engine = engine, .watch = watch, .stop_fd = -1, .counts_fd = -1 };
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
    hw_fd_close(&(int){ counter->counts_fd });
    hw_fd_close(&counter->stop_fd);
    free(counter);
}
