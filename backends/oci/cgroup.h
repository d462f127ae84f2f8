/*
 * A container's cgroup. Its runtime makes it and sets the limits, and drops without a word those
 * that it cannot set, so we read each one back.
 */
#pragma once

#include "backends/common/hardening.h"
#include "backends/common/oom_count.h"

#define HW_CPU_PERIOD_US 100000

/* Where this user's containers get theirs. */
typedef struct hw_cgroup_parent {
    bool is_v2;
    bool by_systemd; /* as scopes of the user's own service manager */
    char *path;      /* in the hierarchy, with no slash at its end; "" for the top */
} hw_cgroup_parent;

/* Fails, with the cure, if this user can make none. `out->path` is the caller's to free. */
int hw_cgroup_find_parent(hw_cgroup_parent *out, hw_error *err);
/* The path in the hierarchy that the container `name` will have. NULL when out of memory. */
char *hw_cgroup_path(const hw_cgroup_parent *parent, const char *name);

/* Fails, with the cure, unless the process is in that cgroup, and every limit is set there. */
int hw_cgroup_verify(const char *path, pid_t pid, const hw_hardening *wanted, hw_error *err);
int hw_cgroup_cpu_time(const char *path, int64_t *out_ns);

/* Sends SIGKILL to every process that is in it now. */
void hw_cgroup_kill(const char *path);
/* Kills what is in it, and removes it. One that is not there is a success. */
int hw_cgroup_remove(const char *path, hw_deadline deadline, hw_error *err);

/* ---- Kills for memory ---- */

typedef struct hw_cgroup_oom {
    hw_oom_count count;
    uint64_t v1_events;
    int64_t host_kills; /* on the whole machine, before the container started */
    bool has_killed;
} hw_cgroup_oom;

/* Before the container starts. */
hw_cgroup_oom hw_cgroup_oom_new(void);
/* Once its cgroup exists. */
int hw_cgroup_oom_open(hw_cgroup_oom *oom, const char *path, hw_error *err);
/* When the count's notice is ready. False once that should be polled no more. */
bool hw_cgroup_oom_attend(hw_cgroup_oom *oom);
/* `was_killed`: the container has ended as by SIGKILL, and its cgroup has gone with it. */
bool hw_cgroup_oom_has_killed(hw_cgroup_oom *oom, bool was_killed);

/* ---- For these files alone ---- */

bool hw_cgroup_is_v2(void);
/* `controller` counts only under cgroup v1. NULL when out of memory. */
char *hw_cgroup_file(const char *controller, const char *path, const char *name);
/* The number that follows `key` at the start of a line, or -1. */
int64_t hw_cgroup_field(const char *text, const char *key);
