/* What every container gets, in no runtime's terms. Each backend renders all of it. */
#pragma once

#include "backends/backend.h"

#define HW_GUEST_HOSTNAME "sandbox"
#define HW_GUEST_WORKSPACE "/workspace"
#define HW_GUEST_INPUT HW_GUEST_WORKSPACE "/input"
/* TMPDIR. It is in the workspace, since no file can be renamed from one mount to another. */
#define HW_GUEST_TEMPORARY_NAME ".hatch-tmp"
#define HW_GUEST_TEMPORARY HW_GUEST_WORKSPACE "/" HW_GUEST_TEMPORARY_NAME
/* Not localhost's, so that looking the address up gives the name back. */
#define HW_GUEST_ADDRESS "127.0.1.1"
#define HW_GUEST_HOSTS                                                                             \
    "127.0.0.1 localhost\n::1 localhost\n" HW_GUEST_ADDRESS " " HW_GUEST_HOSTNAME "\n"

/* What can count a guest's processes and threads. */
typedef enum hw_task_counter {
    HW_TASKS_BY_CGROUP, /* on a shared kernel, where RLIMIT_NPROC counts a uid across containers */
    HW_TASKS_BY_GVISOR,
    HW_TASKS_BY_UID, /* where each container has a uid of its own */
} hw_task_counter;

/* Both the soft and the hard limit. */
typedef struct hw_rlimit {
    int resource;
    const char *name;       /* "RLIMIT_NOFILE" */
    const char *short_name; /* "nofile" */
    int64_t value;
} hw_rlimit;

/* A folder in memory, in which no device or setuid file works. */
typedef struct hw_tmpfs {
    const char *name;
    const char *path;
    int64_t bytes;
    mode_t mode;
    bool runs_programs;
    bool is_guests; /* owned by the guest's user, and not by root */
} hw_tmpfs;

typedef struct hw_hardening {
    uid_t uid;
    gid_t gid;
    bool read_only_root;
    bool no_capabilities;
    bool no_new_privileges;
    bool offline;
    const char *apparmor_profile; /* or NULL for the runtime's own choice */

    int64_t memory_bytes;
    int64_t memory_and_swap_bytes;
    int64_t millicpus;
    int64_t host_tasks; /* for the cgroup; 0 with HW_TASKS_BY_UID */
    hw_rlimit rlimits[4];
    size_t rlimit_count;
    hw_tmpfs tmpfs[4]; /* parents first */
    size_t tmpfs_count;
} hw_hardening;

/* It borrows from `config`. */
hw_hardening hw_hardening_of(const hw_sandbox_config *config, const hw_container_spec *spec,
                             hw_task_counter counter);

/* Adds it to a run's account of protections. */
void hw_hardening_report(const hw_hardening *hardening, hw_json *protections);

/* Its options for mount(8), with commas between them. NULL when out of memory. */
char *hw_tmpfs_options(const hw_tmpfs *tmpfs, uid_t guest_uid, gid_t guest_gid);
