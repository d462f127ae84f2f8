#include "backends/common/common.h"

#include <inttypes.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/os/deadline.h"
#include "base/os/file.h"

void hw_sweep_count_add(hw_sweep_count *count, int rc, const hw_error *why)
{
    count->removed += rc == 0;
    count->over |= rc == -ETIMEDOUT || rc == -ECANCELED;
    if (rc < 0 && count->rc == 0) {
        count->rc = rc;
        count->why = *why;
    }
}

int hw_sweep_count_report(const hw_sweep_count *count, int64_t *removed, hw_error *err)
{
    *removed += count->removed;
    return count->rc < 0 ? hw_fail(err, count->rc, "%s", count->why.message) : 0;
}

enum {
    HOST,
    BOOT,
    PID_NAMESPACE,
    PID,
    START_TIME,
    FIELD_COUNT
};

/* Allows for a slow start, and for clocks that differ between hosts. */
#define DEADLINE_SLACK_S 300
#define PROC_FILE_LIMIT 4096
/* From the state to the start time, in /proc/PID/stat. */
#define FIELDS_BEFORE_START_TIME 19

/* Gives 0 for a zombie, and -1 if the process cannot be seen. */
static long long start_time_of(long pid)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%ld/stat", pid);
    HW_AUTO_BUF hw_buf stat = { 0 };
    if (hw_file_read(path, PROC_FILE_LIMIT, &stat, NULL) < 0)
        return -1;
    /* The command's name may hold spaces and brackets of its own. */
    const char *field = strrchr(hw_buf_text(&stat), ')');
    if (field && strncmp(field, ") Z", 3) == 0)
        return 0;
    for (int i = 0; field && i <= FIELDS_BEFORE_START_TIME; i++)
        field = strchr(field + 1, ' ');
    return field ? strtoll(field, NULL, 10) : -1;
}

int hw_owner_self(hw_owner *out, hw_error *err)
{
    HW_AUTO_BUF hw_buf boot = { 0 };
    int rc = hw_file_read("/proc/sys/kernel/random/boot_id", PROC_FILE_LIMIT, &boot, err);
    if (rc < 0)
        return rc;
    struct utsname host;
    struct stat pid_namespace;
    long long started = start_time_of(getpid());
    if (uname(&host) < 0 || stat("/proc/self/ns/pid", &pid_namespace) < 0 || started < 0)
        return hw_fail(err, -EIO, "cannot identify this process; is /proc mounted?");
    (void)snprintf(out->text, sizeof out->text, "%.*s:%.36s:%ju:%d:%lld",
                   (int)strcspn(host.nodename, ":"), host.nodename, hw_buf_text(&boot),
                   (uintmax_t)pid_namespace.st_ino, getpid(), started);
    return 0;
}

static bool split(hw_owner *owner, const char *fields[FIELD_COUNT])
{
    char *rest = owner->text;
    for (size_t i = 0; i < FIELD_COUNT; i++)
        fields[i] = strsep(&rest, ":");
    return fields[START_TIME] && !rest;
}

hw_owner_state hw_owner_judge(const hw_owner *self, const char *label)
{
    hw_owner ours = *self;
    hw_owner theirs;
    (void)snprintf(theirs.text, sizeof theirs.text, "%s", label);
    const char *we[FIELD_COUNT];
    const char *they[FIELD_COUNT];
    if (!split(&ours, we) || !split(&theirs, they))
        return HW_OWNER_FOREIGN;
    if (strcmp(we[BOOT], they[BOOT]) != 0)
        return strcmp(we[HOST], they[HOST]) == 0 ? HW_OWNER_REBOOTED : HW_OWNER_FOREIGN;
    long pid = strtol(they[PID], NULL, 10);
    if (strcmp(we[PID_NAMESPACE], they[PID_NAMESPACE]) != 0 || pid <= 0 || pid > INT32_MAX)
        return HW_OWNER_FOREIGN;

    if (kill((pid_t)pid, 0) < 0 && errno == ESRCH)
        return HW_OWNER_DEAD;
    long long started = start_time_of(pid);
    if (started < 0) /* hidden by hidepid */
        return HW_OWNER_FOREIGN;
    return started == strtoll(they[START_TIME], NULL, 10) ? HW_OWNER_ALIVE : HW_OWNER_DEAD;
}

static void put_deadline(hw_json *labels, const char *name, int64_t ms)
{
    int64_t deadline_s = ms / 1000 + DEADLINE_SLACK_S;
    hw_json_put(labels, name, hw_json_adopt_text(hw_format("%" PRId64, deadline_s)));
}

void hw_owner_put_labels(const hw_owner *self, int64_t lifetime_ms, hw_json *labels)
{
    hw_json_put_text(labels, HW_OWNER_LABEL, self->text);
    put_deadline(labels, HW_DEADLINE_LABEL, hw_wall_ms() + lifetime_ms);
    put_deadline(labels, HW_UPTIME_DEADLINE_LABEL, hw_now_ns() / HW_NS_PER_MS + lifetime_ms);
}

static bool is_of_this_boot(const hw_owner *self, const char *label)
{
    const char *boot = strchr(self->text, ':');
    const char *theirs = strchr(label, ':');
    return boot && theirs && strncmp(boot, theirs, strcspn(boot + 1, ":") + 2) == 0;
}

/* The time of day can jump, so it decides only where the owner's own clock cannot be read. */
bool hw_owner_deadline_has_passed(const hw_owner *self, const hw_json *labels)
{
    const char *by_uptime = is_of_this_boot(self, hw_json_get_text(labels, HW_OWNER_LABEL, ""))
                                ? hw_json_get_text(labels, HW_UPTIME_DEADLINE_LABEL, NULL)
                                : NULL;
    long long deadline_s =
        strtoll(by_uptime ?: hw_json_get_text(labels, HW_DEADLINE_LABEL, ""), NULL, 10);
    int64_t now_ms = by_uptime ? hw_now_ns() / HW_NS_PER_MS : hw_wall_ms();
    return deadline_s > 0 && deadline_s < now_ms / 1000;
}
